"""Update: another package, other parameters, an earlier revision, or a repair."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

from tacker_k8s_driver.engine import present, releases
from tacker_k8s_driver.engine.executor.steps import Executor
from tacker_k8s_driver.engine.operation import Connect, Operation
from tacker_k8s_driver.engine.planning import Planning
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.model.problems import (
    Cancelled,
    DriverError,
    Problem,
    raise_if_any,
)
from tacker_k8s_driver.operations import move, repair, restore, soak
from tacker_k8s_driver.operations.move import Move
from tacker_k8s_driver.operations.result import Outcome, Result
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.rules.revisions import InstanceRevision, PastUpdates
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.definition import Definition


class Revisions(Protocol):
    """Where the VNF manager keeps an instance's revisions."""

    @property
    def history(self) -> list[InstanceRevision]:
        """Those that are kept, the present one last."""

    @property
    def past_updates(self) -> PastUpdates: ...

    @property
    def is_committed(self) -> bool:
        """Say whether an earlier try of this operation has stored its revision."""

    def reserve(self, history: Sequence[InstanceRevision]) -> None:
        """Raise if the last of them could not be committed, and hold its package."""

    def commit(self, history: Sequence[InstanceRevision], result: Result) -> None:
        """Store them and the result, in one transaction."""

    def close_once_stored(self, rest: ExitStack) -> None:
        """Leave it when the commit holds, or with the error by which it does not."""


@dataclass(frozen=True)
class UpdateResult(Result):
    # Why the previous revision could not be restored, if that was tried.
    restore_problems: Sequence[Problem] = ()
    # It changed nothing itself, and an earlier update is still half done.
    was_refused: bool = False
    # What runs, once it has completed.
    cnf: Cnf | None = None


def _history_after(planned: Move, revisions: Revisions) -> list[InstanceRevision]:
    old, new = planned.old.revision, planned.new.revision
    return [*revisions.history[:-1], old, replace(new, number=old.number + 1, time="")]


def _move(
    op: Operation, definition: Definition, revisions: Revisions, update: Update
) -> Move:
    """Connections open while the packages are read, and discovery beside the record."""
    refs = (record.ref for record in op.inventory if not record.is_reference)
    collections = {ref.within(ref.namespace) for ref in refs}
    asked = Update() if revisions.is_committed else update
    # Each is listed, and few objects change. Readiness needs about as many lists.
    op.cluster.connection.expect_requests(2 * len(collections))
    releases.record_made_by_helm(op)
    try:
        ends = move.ends(op, definition, revisions.history, asked)
    except DriverError:
        present.recall(op, is_needed=True)  # to tell whether an update is half done
        raise
    present.recall(
        op, is_needed=True, meanwhile=lambda: op.cluster.discovery.load(collections)
    )
    return move.of(op, ends, asked, revisions.past_updates)


def _plan(
    op: Operation, definition: Definition, revisions: Revisions, update: Update
) -> tuple[Move, Planning, Executor]:
    """Raise with all that can be known before a write."""
    problems = list(update.problems)
    try:
        planned = _move(op, definition, revisions, update)
        problems += planned.problems
        planning = Planning(op, planned.wanted, ReadinessWaiter(op))
        plan = planning.checked_plan()
        if not (problems or planned.is_repair):
            revisions.reserve(_history_after(planned, revisions))
    except DriverError as error:
        problems += error.problems
    raise_if_any(problems)
    return planned, planning, Executor(op, planning, plan)


def _commit(
    op: Operation,
    planned: Move,
    planning: Planning,
    executor: Executor,
    revisions: Revisions,
) -> Result:
    cnf, pods = planned.new.cnf, replace(planning.waiter.snapshot(), is_whole=True)
    result = UpdateResult(
        Outcome.COMPLETED, (), planning.refs, pods, cnf.replica_policy, cnf=cnf
    )
    if planned.is_repair:
        executor.finish()
        return result
    releases.note_charts(op)
    *earlier, new = _history_after(planned, revisions)
    op.deadline.stop_if_cancelled(ask_now=True)
    new = replace(new, chart_versions=cnf.chart_versions(op.context))
    revisions.commit([*earlier, new], result)
    return result


@contextmanager
def _finishing(op: Operation, executor: Executor) -> Iterator[None]:
    """Drop the way back, unless the VNF manager fails to store the new revision."""
    yield
    op.deadline.leave_at_least(op.settings.request_timeout)
    try:
        executor.finish()
    except DriverError as error:
        op.log.warning("The next update or repair will finish tidying up: %s", error)


def _restore(
    connect: Connect, planned: Move, update: Update, failed: UpdateResult
) -> Result:
    try:
        with connect() as op:
            present.recall(op, is_needed=True)
            planned.new.cnf.learn_secrets(op.context)
            if not op.records.pending:
                raise DriverError("the record of what ran before is gone")
            policy = planned.old.cnf.replica_policy
            restored = restore.run(op, policy, replaces=update.replaces)
    except DriverError as error:
        return replace(failed, restore_problems=error.problems)
    return replace(restored, problems=failed.problems)


def _run(
    connect: Connect, definition: Definition, revisions: Revisions, update: Update
) -> Result:
    with ExitStack() as connection:
        op = connection.enter_context(connect())
        try:
            planned, planning, executor = _plan(op, definition, revisions, update)
        except DriverError as error:
            is_half_done = move.is_half_done(op, revisions.past_updates)
            outcome = Outcome.HALF_DONE if is_half_done else Outcome.REFUSED
            return UpdateResult(outcome, error.problems, was_refused=True)
        was_half_done = move.is_half_done(op, revisions.past_updates)
        try:
            executor.run()
            result = _commit(op, planned, planning, executor, revisions)
        except DriverError as error:
            failed = UpdateResult(Outcome.HALF_DONE, error.problems)
        else:
            if not planned.is_repair:
                connection.enter_context(_finishing(op, executor))
                revisions.close_once_stored(connection.pop_all())
            return result
        if not (executor.has_written or op.records.pending):
            outcome = Outcome.HALF_DONE if was_half_done else Outcome.REFUSED
            return replace(failed, outcome=outcome, was_refused=True)
    return _restore(connect, planned, update, failed) if update.restores else failed


def _repair_only(connect: Connect, cnf: Cnf, names: Sequence[str]) -> Result:
    with connect() as op:
        return UpdateResult(**vars(repair.run(op, cnf, names)), cnf=cnf)


def _soak(connect: Connect, cnf: Cnf, seconds: int) -> Result:
    with connect() as op:
        return UpdateResult(**vars(soak.run(op, cnf.replica_policy, seconds)), cnf=cnf)


def run(
    connect: Connect, definition: Definition, revisions: Revisions, update: Update
) -> Result:
    try:
        if update.only and not (update.problems or update.names_a_change):
            return _repair_only(connect, definition.cnf(), update.only)
        if update.soak and not update.problems:
            return _soak(connect, definition.cnf(), update.soak)
        return _run(connect, definition, revisions, update)
    except Cancelled:
        return Result(Outcome.CANCELLED)


def undo(
    connect: Connect,
    definition: Definition,
    revisions: Revisions,
    update: Update,
    *,
    may_have_drifted: bool = False,
) -> Result:
    """Return to the present revision, from wherever a failed update has stopped.

    It may even have finished, if the VNF manager failed before it stored that.
    """
    result = Result(Outcome.RESTORED)
    with connect() as op:
        present.recall(op, is_needed=True)
        if op.records.pending:
            cnf = definition.cnf()
            cnf.learn_secrets(op.context)
            result = restore.run(op, cnf.replica_policy, replaces=update.replaces)
        if present.recorded(op) and not may_have_drifted:
            return result
    as_it_is = Update(restores=False, replaces=update.replaces)
    repaired = run(connect, definition, revisions, as_it_is).check()
    return replace(repaired, outcome=Outcome.RESTORED)
