"""Deletes what a change set prunes: release by release, last first, with its hooks."""

from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property

from tacker_k8s_driver.engine import apply, diff, releases, sharing
from tacker_k8s_driver.engine.delete import Deleter
from tacker_k8s_driver.engine.hooks import HookRunner
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.helm import records
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.model.problems import Cancelled, DriverError, Problem
from tacker_k8s_driver.rules import deletion, ownership
from tacker_k8s_driver.rules.changes import Action, Change, Policy, Prune
from tacker_k8s_driver.rules.ownership import Record, Role
from tacker_k8s_driver.sources.rendering import Rendering
from tacker_k8s_driver.sources.stage import NewRevision

# What tells whether a workload may be an operator.
_RIGHTS = kinds.ROLE_BINDINGS | kinds.table(
    core="ServiceAccount",
    rbac="Role ClusterRole",
    apiextensions="CustomResourceDefinition",
)


class DeleteHooks(Enum):
    """What becomes of the pre-delete and post-delete hooks of a release."""

    SKIPPED = auto()
    # One that cannot run is logged, and the deletion goes on.
    TRIED = auto()
    REQUIRED = auto()


class Pruner:
    """``grace`` is for Pods; None leaves each its own."""

    def __init__(
        self,
        op: Operation,
        policy: Policy,
        hooks: DeleteHooks = DeleteHooks.SKIPPED,
        grace: int | None = None,
    ) -> None:
        self._op, self._hooks = op, hooks
        self._is_final = policy.prune is Prune.EVERYTHING
        self._deleter = Deleter(op, grace, keep_claims=not self._is_final)

    def prepare(self) -> None:
        """Start to follow dependents while the change set is still being made."""
        self._deleter.prepare(r.ref for r in self._op.still_served(self._op.inventory))

    @cached_property
    def _waiter(self) -> ReadinessWaiter:
        return ReadinessWaiter(self._op)

    def run(self, changes: Sequence[Change], dropped: Sequence[Record] = ()) -> None:
        """``dropped`` has the records of the releases that go with their objects."""
        op = self._op
        absent = [c for c in changes if c.action is Action.UNCHANGED]
        for change in (c for c in absent if c.live):
            op.log.warning("%s is not this instance's and is left alone", change.ref)
        op.inventory.forget(change.record for change in absent if change.record)
        own = [c for c in changes if not kinds.is_shared(c.ref)]
        try:
            self._delete_own([c for c in own if c.action is Action.PRUNE], dropped)
            if self._is_final:
                self._leave_kept([c for c in own if c.action is Action.KEEP])
            for release in dropped:
                releases.forget(op, release)
            if self._is_final:
                self._leave_shared([r for r in op.inventory if kinds.is_shared(r.ref)])
        finally:
            self._deleter.forget_the_gone()

    def _delete_own(self, changes: list[Change], dropped: Sequence[Record]) -> None:
        op, deleter = self._op, self._deleter
        last_first = sorted(dropped, key=lambda record: record.order or 0, reverse=True)
        names = {ownership.release_name(record.ref) for record in dropped}
        by_release: dict[str, list[Change]] = defaultdict(list)
        for change in (c for c in changes if c.record):
            record = _record(change)
            is_part = record.release in names and record.role is not Role.HOOK
            by_release[record.release if is_part else ""].append(change)
        has_run_hooks = False
        for release in last_first:
            own = by_release.pop(ownership.release_name(release.ref), [])
            uninstall = self._uninstall(release.ref, has_objects=bool(own))
            if uninstall and uninstall.hooks_at("pre"):
                deleter.wait()  # for the later releases, which may use this one
                self._run_hooks(uninstall, "pre")
            self._delete(own, by_release[""])
            if uninstall and uninstall.hooks_at("post"):
                deleter.wait()
                self._run_hooks(uninstall, "post")
            has_run_hooks |= uninstall is not None
        rest = by_release[""]
        if has_run_hooks:  # they have made objects of their own, and replaced others
            hooks = {
                r.ref.key for r in op.inventory.having(Role.HOOK) if r.release in names
            }
            again = diff.prunes(op, [], Policy(prune=Prune.EVERYTHING, within=hooks))
            rest = [c for c in rest if c.ref.key not in hooks]
            own = [c for c in again if not kinds.is_shared(c.ref)]
            rest += [c for c in own if c.action is Action.PRUNE]
            self._leave_kept([c for c in own if c.action is Action.KEEP])
        self._delete(rest, [])
        deleter.wait()

    def _delete(self, changes: list[Change], earlier: list[Change]) -> None:
        """Resources among the ``earlier`` objects may need an operator among these."""
        if not changes:
            return
        deleter = self._deleter
        resources = [c for c in changes + earlier if c.live and kinds.is_custom(c.ref)]
        self._follow_children([change.ref for change in resources])
        marked = deleter.mark_for_deletion([(_record(c), c.live) for c in changes])
        finalized = [c for c in resources if c.live and self._is_finalized(c.live)]
        own = {change.ref.key for change in changes}
        operators = self._possible_operators(finalized, changes + earlier)
        if first := [c for c in finalized if operators[c.ref.group] & own]:
            # A finalizer may wait for Pods, so all but the operators go with them.
            staying = {key for keys in operators.values() for key in keys}
            first += [
                c
                for c in changes + earlier
                if c.ref.group_kind in kinds.RUN_PODS and c.ref.key not in staying
            ]
            keys = {change.ref.key for change in first}
            due = [record for record in marked if record.ref.key in keys]
            if others := [(_record(c), c.live) for c in first if c.ref.key not in own]:
                due += deleter.mark_for_deletion(others)
            deleter.delete_backwards(due)
            deleter.wait()
        deleter.delete_backwards(marked)
        # The operator of these may be among what is deleted next.
        if any(change.ref.key in own for change in finalized):
            deleter.wait()

    def _follow_children(self, resources: list[Ref]) -> None:
        """An operator may give a resource children of any kind of its own."""
        crds = [r.ref.name for r in self._op.inventory if kinds.is_a(r.ref, kinds.CRD)]
        groups = {ref.group for ref in resources} | {n.partition(".")[2] for n in crds}
        for group in groups if resources else ():
            for resource in self._op.cluster.discovery.kinds_in_group(group):
                kind = Ref(resource.api_version, resource.kind)
                for namespace in {ref.namespace for ref in resources}:
                    if "list" in resource.verbs and (
                        resource.namespaced or not namespace
                    ):
                        self._deleter.follow(kind.within(namespace), required=False)

    def _is_finalized(self, obj: KubeObject) -> bool:
        children = self._op.deletion_informer.cache.children(obj.uid)
        return bool(obj.finalizers) or any(map(self._is_finalized, children))

    def _possible_operators(
        self, resources: list[Change], changes: list[Change]
    ) -> dict[str, set[Key]]:
        """Return the workloads that each API group's resources may need."""
        if not resources:
            return {}
        op = self._op
        rights = op.still_served(r for r in op.inventory if r.ref.group_kind in _RIGHTS)
        live = op.read(rights) | {change.ref.key: change.live for change in changes}
        package = {key: obj for key, obj in live.items() if obj}
        by_group = defaultdict(list)
        for change in resources:
            by_group[change.ref.group].append(change.ref)
        return {
            group: deletion.possible_operators(refs, package)
            for group, refs in by_group.items()
        }

    def _uninstall(self, ref: Ref, *, has_objects: bool) -> NewRevision | None:
        """Return the revision whose delete hooks are due, if any is."""
        history = releases.own_history(self._op, ref)
        if self._hooks is DeleteHooks.SKIPPED or not history:
            return None
        revision = records.last_deployed(history) or history[-1]
        if not has_objects and not revision.was_deployed:
            return None  # nothing was installed for them to undo
        rendering = Rendering.of(self._op.context, ref, revision.release)
        hooks = rendering.marked_hooks(self._op.owner)
        uninstall = NewRevision(ref, revision.release, hooks, "delete", "")
        return (
            uninstall
            if uninstall.hooks_at("pre") + uninstall.hooks_at("post")
            else None
        )

    def _run_hooks(self, uninstall: NewRevision, moment: str) -> None:
        op, ref = self._op, uninstall.ref
        stored = next(
            r for r in op.context.history(ref) if r.number == uninstall.release.number
        )
        # An earlier try has run them, and may have deleted what they need.
        if moment == "pre" and stored.status == records.UNINSTALLING:
            return
        runner = HookRunner(op, self._waiter, uninstall, stored.release)
        if self._hooks is DeleteHooks.TRIED:
            runner.try_to_run(moment)
        else:
            try:
                runner.run(moment)
            except Cancelled:
                raise
            except DriverError as error:
                way_out = (
                    f"a FORCEFUL terminate goes on without its {moment}-delete hook"
                )
                raise DriverError(
                    *error.problems, Problem(way_out, subject=str(ref))
                ) from None
        releases.store(op, ref, runner.release, records.UNINSTALLING)

    def _leave_kept(self, changes: list[Change]) -> None:
        op = self._op
        for change in changes:
            op.log.info("%s stays, because %s", change.ref, change.reason)
            op.progress(change.ref, f"kept, because {change.reason}")
        labelled = {
            c.ref: c.live for c in changes if c.live and op.owner.has_labelled(c.live)
        }
        op.require(
            lambda c: apply.disown(op, labelled[c.ref]),
            [c for c in changes if c.ref in labelled],
        )
        op.inventory.forget(_record(change) for change in changes)

    def _leave_shared(self, shared: list[Record]) -> None:
        op, served = self._op, self._op.still_served(shared)
        # Resources that the CNF made as it ran go with its Namespace, and free the CRD.
        for kind in (kinds.SERVICE_ACCOUNT, kinds.NAMESPACE, kinds.CRD):
            if not (of_kind := [r for r in served if kinds.is_a(r.ref, kind)]):
                continue
            for record in of_kind:
                try:
                    lingering = sharing.leave(op, record)
                except DriverError as error:
                    op.deadline.stop_if_cancelled(ask_now=True)
                    raise DriverError(
                        op.problem(record, f"not deleted: {error}")
                    ) from None
                if lingering:
                    self._deleter.expect_to_go(record, lingering)
            self._deleter.wait()


def _record(change: Change) -> Record:
    assert change.record  # only a recorded object is pruned
    return change.record


def everything(op: Operation, hooks: DeleteHooks, grace: int | None = None) -> None:
    """Delete all that the instance has, and empty its inventory."""
    policy = Policy(prune=Prune.EVERYTHING)
    releases.take_over(op)
    pruner = Pruner(op, policy, hooks, grace)
    pruner.prepare()
    pruner.run(diff.prunes(op, [], policy), op.inventory.having(Role.RELEASE))
    op.inventory.forget(op.inventory)
