"""The one function that makes a plan, from what is wanted and what was found.

It is pure: it asks no cluster, and its input and its result are plain data.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tacker_k8s_driver.engine import claims, removal, restore_point
from tacker_k8s_driver.engine.plan import (
    AwaitReady,
    BeginRelease,
    DeleteStuckPods,
    DeleteSurplusClaims,
    FinishRelease,
    ForgetRelease,
    Plan,
    PlanAgain,
    PlanStep,
    RecordClaims,
    ReplacePods,
    Reserve,
    ResumeRetention,
    RunHooks,
    RunTests,
    SetReleaseStatus,
    StorePendingRecord,
    StoreRecord,
    Write,
)
from tacker_k8s_driver.engine.wanted import Found, Present, Wanted
from tacker_k8s_driver.helm import records
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.applied import AppliedRevision, with_text_keys
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.objects import Claim, StatefulSet
from tacker_k8s_driver.rules import deletion, ownership
from tacker_k8s_driver.rules.changes import Action, Change, ChangeSet, Handling, Prune
from tacker_k8s_driver.rules.differ import Differ
from tacker_k8s_driver.rules.rollout import Expectation
from tacker_k8s_driver.sources import applied
from tacker_k8s_driver.sources.stage import Stage, in_use, manifests_of, problems_of

_ROLLED_OUT = Expectation(rolled=True)


def _change_set(wanted: Wanted, found: Found, stages: Sequence[Stage]) -> ChangeSet:
    differ = Differ(found.owner, found.inventory, found.observed, wanted.policy)
    desired = [*in_use(stages), *(hook for s in stages for hook in s.later_hooks())]
    unknown = {
        ownership.release_name(s.release)
        for s in wanted.stages
        if s.release and s.warnings
    }
    prunes = [
        change
        for change in differ.prunes(in_use(wanted.stages))
        if change.record and change.record.release not in unknown
    ]
    refusals = [*problems_of(stages), *found.refusals]
    return ChangeSet([*map(differ.change, desired), *prunes], refusals)


def _expectation(wanted: Wanted, change: Change) -> Expectation:
    if not (rescale := wanted.rescale):
        return _ROLLED_OUT
    count = rescale.counts.get(change.ref.key)
    is_rolled = any(path.startswith("spec.template") for path in change.fields)
    return Expectation(rescale.spared, count, rolled=count is None or is_rolled)


def _write(wanted: Wanted, changes: Sequence[Change]) -> Iterator[PlanStep]:
    expectations = {
        change.ref.key: _expectation(wanted, change)
        for change in changes
        if change.desired and Handling.NOT_AWAITED not in change.desired.handling
    }
    if changes:
        yield Write(changes, expectations)
    if rolled := {
        change.ref.key
        for change in changes
        if isinstance(change.live, StatefulSet)
        if expectations.get(change.ref.key, _ROLLED_OUT).rolled
    }:
        yield DeleteStuckPods(rolled)


def _settling_releases(wanted: Wanted, found: Found) -> Iterator[PlanStep]:
    concerned = {stage.release for stage in wanted.stages}
    concerned |= {record.ref for record in removal.dropped_releases(wanted, found)}
    for ref, history in found.histories.items():
        if ref not in concerned:
            continue
        for revision in (r for r in history if r.is_pending):
            # Whoever began it was stopped, and it would bar every later revision.
            interrupted = revision.release.with_info(description="Interrupted")
            yield SetReleaseStatus(ref, interrupted, records.FAILED)
        # A rollout may have stopped just short of this, and no other may follow.
        for old in [r for r in history if r.status == records.DEPLOYED][:-1]:
            yield SetReleaseStatus(ref, old.release, records.SUPERSEDED)


class _Planner:
    def __init__(self, wanted: Wanted, found: Found, start: int) -> None:
        self._wanted, self._found, self._start = wanted, found, start
        self.change_set = _change_set(wanted, found, wanted.stages[start:])
        self._prunes = [c for c in self.change_set.changes if not c.desired]
        self._written_early: set[Key] = set()

    def _prune_early(self, changes: Sequence[Change]) -> Iterator[PlanStep]:
        """What a forecast lacks may be in the rendering that is yet to come."""
        unforeseen = {
            ownership.release_name(stage.release)
            for stage in self._wanted.stages[self._start :]
            if stage.release and stage.render_again
        }
        due = [c for c in changes if c.record and c.record.release not in unforeseen]
        keys = {change.ref.key for change in due}
        self._prunes = [c for c in self._prunes if c.ref.key not in keys]
        is_fresh = self._wanted.policy.is_fresh
        dropped = (
            removal.dropped_releases(self._wanted, self._found) if is_fresh else []
        )
        return removal.steps(self._wanted, self._found, due, dropped)

    def _write_early(self, changes: Sequence[Change]) -> Iterator[PlanStep]:
        self._written_early |= {change.ref.key for change in changes}
        return _write(self._wanted, changes)

    def clearing_the_way(self) -> Iterator[PlanStep]:
        """What a half-done update has added or changed may refuse all other writes."""
        wanted, present = self._wanted, self._wanted.present
        if not wanted.policy.has_unfinished_update or self._start:
            return
        old = {
            m.ref.key: m.body for m in manifests_of(present.stages if present else ())
        }
        prunes = self.change_set.of(Action.PRUNE)
        yield from self._prune_early(
            [c for c in prunes if deletion.may_block(c.ref) and c.ref.key not in old]
        )
        # A webhook that this update changes must wait for the Pods that serve it.
        yield from self._write_early(
            [
                c
                for c in self.change_set.of(Action.UPDATE)
                if c.desired and deletion.may_block(c.ref)
                if not present or old.get(c.ref.key) == c.desired.manifest.body
            ]
        )

    def making_namespace(self) -> Iterator[PlanStep]:
        """A record needs its Namespace, which somebody may have deleted."""
        home = kinds.NAMESPACE.within("", self._found.namespace).key
        made = self.change_set.of(Action.CREATE, Action.REPLACE)
        is_due = self._wanted.present and not self._start
        return self._write_early([c for c in made if is_due and c.ref.key == home])

    def _stage(self, position: int, stage: Stage) -> Iterator[PlanStep]:
        wanted, revision = self._wanted, stage.revision
        if stage.render_again:
            yield PlanAgain(position)

        def hooks(moment: str) -> Iterator[PlanStep]:
            if revision and revision.hooks_at(moment):
                lasting = {manifest.ref for manifest in manifests_of(wanted.stages)}
                yield RunHooks(revision, moment, wanted.hooks_may_fail, lasting)

        if revision:
            yield BeginRelease(revision, position)
        yield from hooks("pre")
        changes = self.change_set.changes_for(stage.objects)
        yield from _write(
            wanted, [c for c in changes if c.ref.key not in self._written_early]
        )
        if revision and revision.hooks_at("post"):
            yield AwaitReady({desired.ref.key for desired in stage.objects})
        yield from hooks("post")

    def writing(self) -> Iterator[PlanStep]:
        wanted = self._wanted
        if not self._start:
            yield from _settling_releases(wanted, self._found)
            if wanted.claims_to_record:
                yield RecordClaims(wanted.claims_to_record)
            if wanted.pods_to_replace:
                yield ReplacePods(wanted.pods_to_replace)
        is_fresh = wanted.policy.is_fresh
        keys = {change.ref.key for change in self._prunes}
        keys &= self._found.observed.in_the_way.union(
            change.ref.key for change in self.change_set.in_the_way()
        )
        in_the_way = [change for change in self._prunes if change.ref.key in keys]
        yield from self._prune_early(self._prunes if is_fresh else in_the_way)
        for position, stage in list(enumerate(wanted.stages))[self._start :]:
            yield from self._stage(position, stage)

    def settling(self) -> Iterator[PlanStep]:
        wanted, found = self._wanted, self._found
        if wanted.stages or wanted.pods_to_replace:
            yield AwaitReady()
        yield from map(RunTests, found.tests)
        dropped = (
            [] if wanted.policy.is_fresh else removal.dropped_releases(wanted, found)
        )
        yield from removal.steps(wanted, found, self._prunes, dropped)
        yield from (FinishRelease(s.revision.ref) for s in wanted.stages if s.revision)
        if suspended := [
            desired.ref
            for stage in wanted.stages
            for desired in stage.objects
            if Handling.RETENTION_SUSPENDED in desired.handling
        ]:
            yield ResumeRetention(suspended)
        if rescale := wanted.rescale:
            if rescale.is_rollback:
                yield DeleteSurplusClaims(rescale.counts)
            yield RecordClaims(rescale.counts.keys())


def _with_pending_record(
    plan: Plan,
    first: int,
    record: AppliedRevision,
    present: Present,
    wanted: Wanted,
    found: Found,
) -> Plan:
    """``first`` is the number of steps that must come before even the record."""
    point = restore_point.make(present, plan.change_set, found)
    record = record.with_fields(
        retired=restore_point.retired(
            present, wanted.stages, point, plan.change_set, found
        ),
        claims=with_text_keys(claims.uids_in_use(found.cache, wanted.stages)),
    )
    stored = found.records.applied
    is_news = found.records.pending or not stored or stored.revision.raw != record.raw
    steps = [s for s in plan.steps if not isinstance(s, ForgetRelease)]
    if is_news or any(step.changes_cnf for step in plan.steps):
        steps.insert(first, StorePendingRecord(record, point))
    last = [*plan.of(ForgetRelease), StoreRecord(record, is_required=True)]
    return replace(plan, steps=steps, after_commit=last)


def _with_record(
    plan: Plan, record: AppliedRevision, wanted: Wanted, found: Found
) -> Plan:
    if wanted.policy.has_unfinished_update:
        present, point = Present(record, ()), found.records.restore_point
        left = restore_point.retired(
            present, wanted.stages, point, plan.change_set, found
        )
        record = record.with_fields(retired=left)
    # A restore must not leave its update on record as half done.
    step = StoreRecord(record, is_required=wanted.policy.has_unfinished_update)
    is_fresh = wanted.policy.is_fresh
    if is_fresh and (point := restore_point.of_taken_up(plan.change_set, found)):
        steps = [StorePendingRecord(record, point), *plan.steps]
        return replace(plan, steps=steps, after_commit=[step])
    views = (manifest.view for manifest in manifests_of(wanted.stages))
    has_claims = any(isinstance(view, Claim | StatefulSet) for view in views)
    if has_claims or not is_fresh:
        return replace(plan, after_commit=[step])
    # With no claim to note, it costs no time while the Pods start.
    place = plan.steps.index(AwaitReady())
    return replace(plan, steps=[*plan.steps[:place], step, *plan.steps[place:]])


def make_plan(wanted: Wanted, found: Found, start: int = 0) -> Plan:
    """With ``start``, the stages before that one have been written already."""
    planner = _Planner(wanted, found, start)
    if wanted.policy.prune in (Prune.EVERYTHING, Prune.RENEWABLE):
        steps = removal.of_instance(wanted, found, planner.change_set.changes)
        return Plan(planner.change_set, [*_settling_releases(wanted, found), *steps])
    reserving = [Reserve(wanted.to_reserve)] if wanted.to_reserve and not start else []
    first = [*reserving, *planner.clearing_the_way(), *planner.making_namespace()]
    plan = Plan(planner.change_set, [*first, *planner.writing(), *planner.settling()])
    if not wanted.record:
        return plan
    record = applied.with_generated_keys(wanted.record, wanted.stages)
    if not wanted.rescale:  # a scale's stages lack the rotated passwords
        record = record.with_fields(passwords=restore_point.passwords(wanted.stages))
    if present := wanted.present:
        return _with_pending_record(plan, len(first), record, present, wanted, found)
    return _with_record(plan, record, wanted, found)
