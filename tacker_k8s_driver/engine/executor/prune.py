"""Deletes so that operators outlive their resources, and leaves what is kept."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from tacker_k8s_driver.engine import preflight
from tacker_k8s_driver.engine.executor import apply, sharing
from tacker_k8s_driver.engine.executor.delete import Deleter
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.wanted import Wanted
from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.kube.writer import Writer
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import Claim, KubeObject
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.rules import deletion
from tacker_k8s_driver.rules.changes import Action, Change, Observed, Policy, Prune
from tacker_k8s_driver.rules.differ import Differ
from tacker_k8s_driver.rules.occupants import Makers
from tacker_k8s_driver.rules.ownership import KEPT_BY, Record, Role

# What tells whether a workload may be an operator.
_RIGHTS = kinds.ROLE_BINDINGS | kinds.table(
    core="ServiceAccount",
    rbac="Role ClusterRole",
    apiextensions="CustomResourceDefinition",
)


class Pruner:
    """``kept`` gathers what is left to a later instance."""

    def __init__(self, op: Operation, writer: Writer, wanted: Wanted) -> None:
        self._op, self._writer, self._wanted = op, writer, wanted
        self._deleter = self._new_deleter()
        self.kept: list[Ref] = []

    def _new_deleter(self) -> Deleter:
        wanted = self._wanted
        return Deleter(
            self._op,
            self._writer,
            wanted.deletion.grace,
            keep_claims=wanted.policy.prune is not Prune.EVERYTHING,
            spared_sets=wanted.kept.stateful_sets,
        )

    def wait(self) -> None:
        self._deleter.wait()

    def forget_gone(self, absent: Sequence[Change] = ()) -> None:
        for change in (c for c in absent if c.live):
            self._op.log.warning(
                "%s is not this instance's and is left alone", change.ref
            )
        self._op.inventory.forget(map(_record, absent))
        self._deleter.forget_the_gone()
        # An object that is made later may have the name of one that it has deleted.
        self._deleter = self._new_deleter()

    def delete_with_hook_objects(
        self, releases: Collection[str], changes: Sequence[Change]
    ) -> None:
        op, observed = self._op, Observed()
        hooks = {
            r.ref.key for r in op.inventory.having(Role.HOOK) if r.release in releases
        }
        spared = self._wanted.policy.spared
        policy = Policy(prune=Prune.EVERYTHING, within=hooks, spared=spared)
        inventory = preflight.read_undesired(op, [], policy, observed)
        again = Differ(op.owner, inventory, observed, policy).prunes([])
        own = [change for change in again if not kinds.is_shared(change.ref)]
        self.disown([change for change in own if change.action is Action.KEEP])
        rest = [change for change in changes if change.ref.key not in hooks]
        self.delete(rest + [c for c in own if c.action is Action.PRUNE], [])

    def delete(self, changes: list[Change], earlier: list[Change]) -> None:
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
                kind = resource.ref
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

    def disown(self, changes: Sequence[Change]) -> None:
        op, due = self._op, [c for c in changes if c.ref not in self.kept]
        for change in due:
            op.log.info("%s stays, because %s", change.ref, change.reason)
            op.progress(change.ref, f"kept, because {change.reason}")
        # A set's claims have no label, and the next instance must know them too.
        marked = {
            c.ref: c.live
            for c in due
            if c.live
            and (
                op.owner.has_labelled(c.live)
                or isinstance(c.live, Claim)
                or c.ref.key in self._wanted.policy.spared
            )
        }
        op.require(
            lambda c: apply.disown(op, self._writer, marked[c.ref]),
            [c for c in due if c.ref in marked],
        )
        op.inventory.forget(map(_record, due))
        self.kept += [change.ref for change in due if change.live]

    def orphan(self, objects: Sequence[KubeObject]) -> None:
        def let_go(obj: KubeObject) -> None:
            marks = {
                "ownerReferences": None,
                "annotations": {KEPT_BY: self._op.owner.id},
            }
            self._writer.patch(obj.ref, {"metadata": {"uid": obj.uid, **marks}})

        self._op.cluster.gather(let_go, objects)
        self.kept += [obj.ref for obj in objects]

    def leave_secrets(self, secrets: Sequence[Manifest]) -> None:
        def create(secret: Manifest) -> None:
            marked = secret.with_marks("annotations", {KEPT_BY: self._op.owner.id})
            try:
                self._writer.create(marked.body)
            except ApiError as error:
                if error.status != 409:  # an earlier try has made it
                    raise

        self._op.require(create, secrets)
        self.kept += [secret.ref for secret in secrets]

    def leave_shared(self, makers: Makers) -> None:
        op = self._op
        served = op.still_served(r for r in op.inventory if kinds.is_shared(r.ref))
        # Resources that the CNF made as it ran go with its Namespace, and free the CRD.
        for kind in (kinds.SERVICE_ACCOUNT, kinds.NAMESPACE, kinds.CRD):
            if not (of_kind := [r for r in served if kinds.is_a(r.ref, kind)]):
                continue
            for record in of_kind:
                try:
                    lingering = sharing.leave(
                        op, self._writer, record, makers, self.kept
                    )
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
