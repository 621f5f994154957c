"""What an update wants of the cluster. ``update``, ``diff`` and ``status`` share it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tacker_k8s_driver.engine import claims, present
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.wanted import Present, Wanted
from tacker_k8s_driver.model.applied import AppliedRevision
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.operations import goal
from tacker_k8s_driver.operations.goal import State
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.package.vnfd import Levels
from tacker_k8s_driver.rules.changes import OnImmutable, Policy, Prune
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.revisions import InstanceRevision, PastUpdates
from tacker_k8s_driver.sources import applied
from tacker_k8s_driver.sources.definition import Definition
from tacker_k8s_driver.sources.stage import Stage, problems_of


class Ends(NamedTuple):
    old: State
    new: State
    problems: Sequence[Problem]


@dataclass(frozen=True)
class Move:
    old: State
    new: State
    wanted: Wanted
    # Why it must be refused, whatever the cluster says.
    problems: Sequence[Problem]

    @property
    def is_repair(self) -> bool:
        return self.new.revision.is_like(self.old.revision)


def has_unfinished_update(op: Operation, past: PastUpdates) -> bool:
    """The records tell. Only for an instance with none do its past operations."""
    is_on_record = bool(present.last_applied(op))
    return bool(op.records.pending) or (not is_on_record and bool(past.unfinished))


def is_half_done(op: Operation, past: PastUpdates) -> bool:
    return bool(op.records.pending) or (
        not present.last_applied(op) and past.is_half_done
    )


def _policy(op: Operation, update: Update, past: PastUpdates) -> Policy:
    is_strict = update.names_a_change
    return Policy(
        Scope.DRIFT,
        Prune.DROPPED,
        reruns_failed=True,
        has_unfinished_update=has_unfinished_update(op, past),
        replace_immutable=update.replaces,
        on_immutable=OnImmutable.REFUSE if is_strict else OnImmutable.LEAVE_IF_DATA,
    )


def _wanted(op: Operation, stages: Sequence[Stage], policy: Policy) -> Wanted:
    to_record = claims.sets_to_record(
        op, has_unfinished_update=policy.has_unfinished_update
    )
    return Wanted(stages, policy, rolls_pods=True, claims_to_record=to_record)


def repair_of(
    op: Operation, revision: AppliedRevision, levels: Levels, past: PastUpdates
) -> Wanted:
    """Return what a repair wants, by the record alone."""
    return _wanted(
        op, present.stages_of(op, revision, levels), _policy(op, Update(), past)
    )


def _with_chart_versions(
    op: Operation, definition: Definition, history: Sequence[InstanceRevision]
) -> list[InstanceRevision]:
    """The first revision is not stored, so only the cluster knows its charts."""
    last = history[-1]
    versions = last.chart_versions or definition.cnf().chart_versions(op.context)
    return [*history[:-1], replace(last, chart_versions=versions)]


def _what_ran(op: Operation, old: State) -> AppliedRevision:
    """An update must get away from a package that can no longer be read."""
    if revision := present.last_applied(op):
        return revision
    try:
        return present.from_package(op, old.cnf)
    except DriverError:
        return present.without_files(op)


def _rendered(
    op: Operation, update: Update, old: State, new: State, ran: AppliedRevision
) -> list[Stage]:
    levels = old.cnf.replica_policy.levels
    files = [applied.file_bodies(ran, levels), *present.tried_files(op, levels)]
    stages = new.cnf.to_update(
        op.context,
        old.cnf,
        files,
        new.revision.chart_versions,
        goes_back=update.revision is not None,
    )
    return applied.with_handling(stages, ran)


def ends(
    op: Operation,
    definition: Definition,
    history: Sequence[InstanceRevision],
    update: Update,
) -> Ends:
    """Read the packages. Call once the releases are recognized."""
    old, new = goal.states(
        definition, _with_chart_versions(op, definition, history), update
    )
    return Ends(old, new, list(goal.problems_of_move(update, old, new)))


def of(op: Operation, between: Ends, update: Update, past: PastUpdates) -> Move:
    """Call once the records are recalled."""
    old, new, problems = between
    old.cnf.learn_secrets(op.context)
    ran = _what_ran(op, old)
    stages = present.stages_of(op, ran, old.cnf.replica_policy.levels)
    before = Present(
        ran, stages, is_disturbed=is_half_done(op, past) and not op.records.pending
    )
    is_repair = new.revision.is_like(old.revision)
    record: AppliedRevision | None
    is_on_record = present.recorded(op) and op.records.applied
    if is_repair and is_on_record and not any(present.divergences(op, ran)):
        record = AppliedRevision({k: v for k, v in ran.raw.items() if k != "hasEdits"})
    else:
        stages, record = _rendered(op, update, old, new, ran), None
        if not problems_of(stages):
            named = old.revision.number + (not is_repair), new.revision.vnfd_id
            record = applied.revision_of(op.context, new.cnf, stages, *named, ran)
    wanted = _wanted(op, stages, _policy(op, update, past))
    # The way back and a repair must work, whatever a test says.
    if update.names_a_change or update.runs_tests:
        wanted = replace(
            wanted, tests_with=new.cnf.tests_with(is_asked=update.runs_tests)
        )
    return Move(old, new, replace(wanted, record=record, present=before), problems)
