"""Finds out what the planner needs to know, and has it make the plan. No write."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tacker_k8s_driver.engine import (
    chart_tests,
    claims,
    preflight,
    releases,
    restarts,
    still_needed,
)
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.plan import Plan
from tacker_k8s_driver.engine.planner import make_plan
from tacker_k8s_driver.engine.preflight import Preflight
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.engine.wanted import Found, Wanted
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import resources_defined_in
from tacker_k8s_driver.model.objects import Crd, KubeObject
from tacker_k8s_driver.model.problems import raise_if_any
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import Change, Observed, Prune
from tacker_k8s_driver.rules.differ import Differ
from tacker_k8s_driver.rules.ownership import Role
from tacker_k8s_driver.rules.restarts import Restarts
from tacker_k8s_driver.sources.stage import (
    Stage,
    in_use,
    manifests_of,
    problems_of,
    without_repeats,
)


class Planning:
    """``live`` has what was just read. A plan to be shown needs no ``waiter``."""

    def __init__(
        self,
        op: Operation,
        wanted: Wanted,
        waiter: ReadinessWaiter | None = None,
        live: Mapping[Key, KubeObject | None] | None = None,
    ) -> None:
        self._op, self.wanted, self._waiter = op, wanted, waiter
        self._rendered = list(wanted.stages)
        self._admitted: set[Key] = set()
        self.observed = Observed(dict(live or {}), has_record=bool(op.records.applied))

    @property
    def waiter(self) -> ReadinessWaiter:
        assert self._waiter
        return self._waiter

    @property
    def refs(self) -> list[Ref]:
        """The objects that the server stores, in the order of their creation."""
        refs = (manifest.ref for manifest in manifests_of(self.wanted.stages))
        return [ref for ref in refs if ref.group_kind not in kinds.UNSTORED]

    def plan(self) -> Plan:
        return self._plan(0, len(self._rendered))

    def checked_plan(self) -> Plan:
        """Raise with all that can be known before a write."""
        plan = self.plan()
        raise_if_any(plan.problems)
        self.waiter.informer.wait_for_sync()
        self.waiter.cache.begin_attempt()
        return plan

    def plan_again(self, position: int) -> Plan:
        """Return the rest of the plan, now that the stages before that one stand."""
        stages, render = self._rendered, self._rendered[position].render_again
        assert render
        earlier = [desired.manifest for desired in in_use(stages[:position])]
        self._op.cluster.discovery.wait_until_served(resources_defined_in(earlier))
        outdated = in_use([stages[position]])
        stages[position] = render()
        stages[: position + 1] = without_repeats(stages[: position + 1])
        for desired in (*outdated, *in_use([stages[position]])):
            self.observed.forget(desired.ref.key)
        plan = self._plan(position, position + 1)
        raise_if_any(plan.problems)
        self.waiter.informer.wait_for_sync()
        return plan

    def _marked(self, start: int, end: int) -> list[Stage]:
        """Return the stages with what depends on the live objects."""
        op, wanted, stages = self._op, self.wanted, self._rendered
        live = self.observed.live
        if wanted.policy.is_fresh or wanted.policy.prune is not Prune.DROPPED:
            return stages
        if not wanted.rescale:
            unread = [
                replace(s, objects=[d for d in s.objects if d.ref.key not in live])
                for s in stages[start:end]
            ]
            live.update(restarts.read_live(op, unread))
        if wanted.rolls_pods:
            ours = {key: obj for key, obj in live.items() if obj and op.owns(obj)}
            self._admitted |= restarts.as_admitted(
                op, stages[start:end], wanted.policy, ours
            )
            is_unfinished = wanted.policy.has_unfinished_update
            rule = Restarts(op.owner.id, ours, is_unfinished, self._admitted)
            stages = restarts.with_restarts(stages, rule)
        return claims.with_retention_suspended(
            stages, live, op.inventory.by_key, is_scale=bool(wanted.rescale)
        )

    def _follow(self, waiter: ReadinessWaiter, stages: Sequence[Stage]) -> None:
        for desired in in_use(stages):
            view = desired.manifest.view
            if self.wanted.policy.passes_over(desired) or desired.role is Role.HOOK:
                continue
            # A namespaced account may not watch CRDs, and need not if they stand.
            if not isinstance(view, Crd) and self._op.cluster.discovery.serves(
                view.ref
            ):
                waiter.prepare(view)

    def _sparing_what_is_needed(self, pruned: Sequence[Change]) -> Wanted:
        op, wanted, policy = self._op, self.wanted, self.wanted.policy
        is_update = policy.prune is Prune.DROPPED and not policy.is_fresh
        if wanted.rescale or not is_update or not any(map(still_needed.may_be, pruned)):
            return wanted
        differ = Differ(op.owner, op.inventory.by_key, self.observed, policy)
        changes = [*map(differ.change, in_use(wanted.stages)), *pruned]
        spared = {**policy.spared, **still_needed.among(op, changes)}
        return replace(wanted, policy=replace(policy, spared=spared))

    def _plan(self, start: int, end: int) -> Plan:
        """Look at the stages from ``start`` up to ``end``; the later ones are known."""
        op, waiter, observed = self._op, self._waiter, self.observed
        if waiter:
            self._follow(waiter, self._rendered[start:end])
        wanted = self.wanted = replace(self.wanted, stages=self._marked(start, end))
        desired, stages = in_use(wanted.stages), wanted.stages[start:end]
        inventory = preflight.read_undesired(op, desired, wanted.policy, observed)
        pruned = Differ(op.owner, inventory, observed, wanted.policy).prunes(desired)
        steps = [step for stage in stages for step in stage.steps()]
        steps += [stage.later_hooks() for stage in stages]
        op.describe = lambda: f"checking {sum(map(len, steps))} objects"
        is_partial = bool(problems_of(stages)) or any(
            stage.warnings for stage in stages
        )
        check = Preflight(op, wanted.policy, observed)
        refusals = check.run(steps, pruned, is_partial=is_partial)
        if not refusals or not waiter:
            wanted = self.wanted = self._sparing_what_is_needed(pruned)
        if waiter and wanted.present and not refusals:
            # The restore point tells which objects are ready now.
            for change in pruned:
                if change.live and not isinstance(change.live, Crd):
                    waiter.prepare(change.live)
            waiter.informer.wait_for_sync()
        found = Found(
            op.owner,
            inventory,
            observed,
            refusals,
            releases.own_histories(op),
            releases.uninstalls(op, wanted),
            op.records,
            op.current.namespace,
            waiter.cache if waiter else ObjectCache(),
            chart_tests.due(op, wanted),
        )
        return make_plan(wanted, found, start)
