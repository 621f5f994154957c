"""Update: another package, other parameters, an earlier revision, or a repair."""

from collections.abc import Sequence
from dataclasses import replace

from tacker_k8s_driver.engine import claims, releases, renewal, restarts
from tacker_k8s_driver.engine.claims import Retention
from tacker_k8s_driver.engine.converge import Convergence
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import (
    Cancelled,
    DriverError,
    Problem,
    raise_if_any,
)
from tacker_k8s_driver.operations.goal import State, problems_of_move, states
from tacker_k8s_driver.operations.instance import ErrorPoint, VnfInstance
from tacker_k8s_driver.package.update import REFUSED, RESTORED, Update
from tacker_k8s_driver.rules.changes import Action, ChangeSet, Leave, Policy, Prune
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.revisions import InstanceRevision
from tacker_k8s_driver.rules.vnfcs import PodSnapshot
from tacker_k8s_driver.sources.definition import Definition


class Move:
    """One convergence to a revision, checked and then applied."""

    def __init__(
        self,
        op: Operation,
        applied: Sequence[State],
        goal: State,
        policy: Policy,
        *,
        goes_back: bool,
    ) -> None:
        """``applied`` has the present revision, and then any that was tried since."""
        cnfs, versions = [state.cnf for state in applied], goal.revision.chart_versions
        stages = goal.cnf.to_update(op.context, cnfs, versions, goes_back=goes_back)
        stages, self.live = restarts.with_restarts(
            op, stages, is_unsure=policy.is_unsure
        )
        self._op, self._retention = op, Retention(op, self.live, is_scale=False)
        self.convergence = Convergence(op, self._retention.suspended_in(stages), policy)

    def check(self) -> ChangeSet:
        return self.convergence.check(self.live)

    def apply(
        self, change_set: ChangeSet, *, hooks_may_fail: bool = False
    ) -> PodSnapshot:
        op, waiter = self._op, self.convergence.waiter
        if not self.convergence.policy.is_unsure:
            changed = change_set.of(Action.UPDATE)
            claims.take_stock(op, waiter.cache, [c.live for c in changed if c.live])
        try:
            self.convergence.apply(change_set, hooks_may_fail=hooks_may_fail)
        finally:
            claims.record_made(op, waiter.cache)
        self._retention.resume()
        return replace(waiter.snapshot(), is_whole=True)


def _restore(
    instance: VnfInstance, present: State, tried: State, policy: Policy
) -> Problem:
    """Return what to tell of the way back, whatever came of it."""
    policy = replace(policy, leave=Leave.ANYTHING, is_unsure=True)
    what = f"the previous revision, {present.revision.number},"
    try:
        with instance.operation("ready_timeout") as op:
            releases.take_over(op)
            move = Move(op, [present, tried], present, policy, goes_back=True)
            change_set = move.check()
            snapshot = move.apply(change_set, hooks_may_fail=True)
    except Cancelled:
        raise
    except DriverError as error:
        return Problem(f"{what} could not be restored: {error.problems[0]}")
    instance.set_vnfcs(snapshot, present.cnf.replica_policy, keep_chosen=True)
    left = ", ".join(str(change.ref) for change in change_set.left_as_they_are())
    but = f", but for what cannot be changed back: {left}" if left else ""
    return Problem(f"{what} {RESTORED}{but}")


def with_chart_versions(
    op: Operation, definition: Definition, history: Sequence[InstanceRevision]
) -> list[InstanceRevision]:
    """The first revision is not stored, so only the cluster knows its charts."""
    present = history[-1]
    versions = present.chart_versions or definition.cnf().chart_versions(op.context)
    return [*history[:-1], replace(present, chart_versions=versions)]


def policy_of(update: Update, *, is_unsure: bool) -> Policy:
    return Policy(
        Scope.DRIFT,
        Prune.DROPPED,
        reruns_failed=True,
        replace_immutable=update.replaces,
        leave=Leave.NOTHING if update.vnfd_id or update.params else Leave.DATA,
        is_unsure=is_unsure,
    )


def run(instance: VnfInstance, update: Update) -> list[Ref]:
    history, problems = instance.revisions, list(update.problems)
    policy = policy_of(update, is_unsure=instance.may_be_half_updated)
    # An earlier try of this operation may have got as far as storing its revision.
    is_stored = history[-1].operation_id == instance.operation_id
    with instance.operation("ready_timeout") as op:
        try:
            releases.take_over(op)
            definition = instance.definition
            history = with_chart_versions(op, definition, history)
            present, goal = states(
                definition, history, Update() if is_stored else update
            )
            problems += problems_of_move(update, present, goal)
            goes_back = update.revision is not None
            move = Move(op, [present], goal, policy, goes_back=goes_back)
            change_set = move.check()
        except Cancelled:
            raise
        except DriverError as error:
            problems += error.problems
        raise_if_any(problems and [Problem(REFUSED), *problems])
        try:
            snapshot = move.apply(change_set)
            if goal.cnf is not present.cnf:
                releases.note_charts(op)
            revision = replace(
                goal.revision, chart_versions=goal.cnf.chart_versions(op.context)
            )
            failure = None
        except Cancelled:
            raise
        except DriverError as error:
            failure = error
    if failure:
        is_repair = goal.revision.is_like(present.revision)
        outcome = Problem(
            "what was changed stays; retry, or mark it failed and update again"
        )
        if update.restores and not is_repair:
            outcome = _restore(instance, present, goal, policy)
        raise DriverError(outcome, *failure.problems)
    instance.set_vnfcs(snapshot, goal.cnf.replica_policy)
    instance.set_levels(goal.cnf.replica_policy.levels)
    if not revision.is_like(present.revision):
        history.append(replace(revision, number=present.revision.number + 1, time=""))
        instance.commit(history)
    instance.log.info("It is at revision %d", history[-1].number)
    return move.convergence.refs


def begin_as_whole_heal(instance: VnfInstance) -> None:
    """Tacker asks to delete, and then destroys every row. Nothing is deleted."""
    instance.reach(ErrorPoint.BEFORE_CLUSTER)
    renewal.keep_all(instance.inventory)


def run_as_whole_heal(instance: VnfInstance, update: Update) -> list[Ref]:
    instance.reach(ErrorPoint.AT_CLUSTER)
    renewal.resume(instance.inventory)
    return run(instance, update)


def run_as_vnfc_heal(instance: VnfInstance, update: Update) -> None:
    instance.reach(ErrorPoint.BEFORE_CLUSTER)
    instance.set_instance_id(run(instance, update))
