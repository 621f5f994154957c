"""The engine's one way in for what should exist: diff, apply, wait, prune."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from tacker_k8s_driver.engine import diff
from tacker_k8s_driver.engine.apply import Applier
from tacker_k8s_driver.engine.diff import Preflight
from tacker_k8s_driver.engine.hooks import HookRunner
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.prune import DeleteHooks, Pruner
from tacker_k8s_driver.engine.releases import Rollout
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import resources_defined_in
from tacker_k8s_driver.model.objects import Crd, KubeObject
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.changes import Change, ChangeSet, Desired, Policy, Prune
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.ownership import Role
from tacker_k8s_driver.rules.rollout import Expectation
from tacker_k8s_driver.sources.stage import (
    NewRevision,
    Stage,
    manifests_of,
    problems_of,
    without_repeats,
)

# Says what to ask of an object that has been applied; None is not to wait for it.
Expect = Callable[[Change], Expectation | None]
_ROLLED_OUT = Expectation(rolled=True)


def _in_use(stages: Iterable[Stage]) -> list[Desired]:
    return [desired for stage in stages for step in stage.steps() for desired in step]


class Convergence:
    """Brings the cluster to some stages, within what a policy allows."""

    def __init__(
        self,
        op: Operation,
        stages: Sequence[Stage],
        policy: Policy,
        waiter: ReadinessWaiter | None = None,
    ) -> None:
        self._op, self.stages, self.policy = op, list(stages), policy
        self.waiter = waiter or ReadinessWaiter(op)
        self._rollouts: list[Rollout] = []

    @property
    def refs(self) -> list[Ref]:
        """The objects that the server stores, in the order of their creation."""
        refs = (manifest.ref for manifest in manifests_of(self.stages))
        return [ref for ref in refs if ref.group_kind not in kinds.UNSTORED]

    def diff(
        self,
        live: Mapping[Key, KubeObject] | None = None,
        *,
        trusts_forecasts: bool = False,
    ) -> ChangeSet:
        """Return the change set, with all that forbids it. ``live`` saves reads.

        Only a change set that is not to be applied may prune by a forecast.
        """
        return self._diff(
            self.stages, self._prunes(trusts_forecasts=trusts_forecasts), live
        )

    def _prunes(self, *, trusts_forecasts: bool = False) -> list[Change]:
        unforeseen = {
            ownership.release_name(stage.release)
            for stage in self.stages
            if stage.release
            if stage.doubts or (stage.render_again and not trusts_forecasts)
        }
        changes = diff.prunes(self._op, _in_use(self.stages), self.policy)
        return [c for c in changes if c.record and c.record.release not in unforeseen]

    def _diff(
        self,
        stages: Sequence[Stage],
        pruned: Sequence[Change],
        live: Mapping[Key, KubeObject] | None = None,
    ) -> ChangeSet:
        op = self._op
        problems = problems_of(stages)
        steps = [step for stage in stages for step in stage.steps()]
        steps += [stage.later_hooks() for stage in stages]
        op.describe = lambda: f"checking {sum(map(len, steps))} objects"
        is_partial = bool(problems) or any(stage.doubts for stage in stages)
        result = Preflight(op, self.policy, live).run(
            steps, pruned, is_partial=is_partial
        )
        result.refusals[:0] = problems
        return result

    def _follow(self, stages: Sequence[Stage]) -> None:
        for desired in _in_use(stages):
            view = desired.manifest.view
            is_passed_over = self.policy.scope is Scope.CHANGES and desired.is_as_before
            if is_passed_over or desired.role is Role.HOOK:
                continue
            # A namespaced account may not watch CRDs, and need not if they stand.
            if not isinstance(view, Crd) and self._op.cluster.discovery.serves(
                view.ref
            ):
                self.waiter.prepare(view)

    def check(self, live: Mapping[Key, KubeObject] | None = None) -> ChangeSet:
        """Return the change set, or raise with all that can be known before a write."""
        self._follow(self.stages)
        change_set = self.diff(live)
        raise_if_any(change_set.problems)
        self.waiter.informer.wait_for_sync()
        self.waiter.cache.begin_attempt()
        return change_set

    def apply(
        self,
        change_set: ChangeSet,
        expect: Expect = lambda _: _ROLLED_OUT,
        *,
        hooks_may_fail: bool = False,
    ) -> None:
        """Apply what ``check`` returned, and wait until all of it is ready."""
        op = self._op
        for left in change_set.left_as_they_are():
            op.log.warning("%s stays as it is: %s", left.ref, left.reason)
        self.waiter.announce(change.ref for change in change_set.to_await())
        pruned = [change for change in change_set.changes if not change.desired]
        if self.policy.is_fresh:
            self._prune(pruned)
        elif in_the_way := change_set.in_the_way():
            Pruner(op, self.policy).run(in_the_way)
        try:
            for position in range(len(self.stages)):
                self._apply_stage(position, change_set, expect, hooks_may_fail)
            self.waiter.until_ready()
            self._prune(self._prunes())
        except DriverError as error:
            for rollout in self._rollouts:
                rollout.fail(error)
            raise
        for rollout in self._rollouts:
            rollout.succeed()

    def _prune(self, changes: list[Change]) -> None:
        op, policy = self._op, self.policy
        dropped = []
        if policy.prune is not Prune.NOTHING and policy.within is None:
            desired = {stage.release for stage in self.stages}
            dropped = [
                r for r in op.inventory.having(Role.RELEASE) if r.ref not in desired
            ]
        if changes or dropped:
            hooks = DeleteHooks.SKIPPED if policy.is_fresh else DeleteHooks.TRIED
            Pruner(op, policy, hooks).run(changes, dropped)

    def _render_again(self, position: int, render: Callable[[], Stage]) -> ChangeSet:
        self.waiter.until_crds_are_established()
        earlier = [desired.manifest for desired in _in_use(self.stages[:position])]
        self._op.cluster.discovery.wait_until_served(resources_defined_in(earlier))
        self.stages[position] = render()
        self.stages[: position + 1] = without_repeats(self.stages[: position + 1])
        self._follow([self.stages[position]])
        change_set = self._diff([self.stages[position]], ())
        raise_if_any(change_set.problems)
        self.waiter.informer.wait_for_sync()
        return change_set

    def _apply_stage(
        self, position: int, change_set: ChangeSet, expect: Expect, hooks_may_fail: bool
    ) -> None:
        op, waiter = self._op, self.waiter
        if render := self.stages[position].render_again:
            change_set = self._render_again(position, render)
        stage = self.stages[position]

        def applied(change: Change, obj: KubeObject) -> None:
            if expected := expect(change):
                waiter.add(change, obj, expected)

        def run_hooks(rollout: Rollout, revision: NewRevision, moment: str) -> None:
            runner = HookRunner(
                op, waiter, revision, rollout.release, lambda ref: ref not in self.refs
            )
            try:
                if hooks_may_fail:
                    runner.try_to_run(moment)
                else:
                    runner.run(moment)
            finally:
                rollout.release = runner.release

        if revision := stage.revision:
            rollout = Rollout(op, revision)
            rollout.begin(position)
            self._rollouts.append(rollout)
            run_hooks(rollout, revision, "pre")
        Applier(op, waiter, self.policy).apply(
            change_set.changes_for(stage.objects), applied
        )
        if revision:
            run_hooks(rollout, revision, "post")
