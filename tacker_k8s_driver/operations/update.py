"""Update: another package, other parameters, an earlier revision, or a repair."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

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
from tacker_k8s_driver.operations.instance import ErrorPoint, VnfInstance
from tacker_k8s_driver.package.request import chart_sources
from tacker_k8s_driver.package.update import REFUSED, RESTORED, Update
from tacker_k8s_driver.rules import comparison, revisions, spelling
from tacker_k8s_driver.rules.changes import Action, ChangeSet, Leave, Policy, Prune
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.revisions import InstanceRevision
from tacker_k8s_driver.rules.vnfcs import PodSnapshot
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.definition import Definition

_AT = "additionalParams.update"


@dataclass(frozen=True)
class State:
    """A revision, with its CNF at the scale levels that it is to have."""

    revision: InstanceRevision
    cnf: Cnf


def target_revision(
    definition: Definition, update: Update, history: Sequence[InstanceRevision]
) -> InstanceRevision:
    present = history[-1]
    if update.revision:
        if not (found := [r for r in history if r.number == update.revision]):
            kept = f"{history[0].number} to {present.number}"
            reason = f"is not kept; the revisions are {kept}"
            raise DriverError(Problem(reason, subject=f"{_AT}.revision"))
        return found[0]
    vnfd_id = update.vnfd_id or present.vnfd_id
    params = definition.params_for_move(present.params, vnfd_id)
    return replace(
        present, vnfd_id=vnfd_id, params=comparison.patched(params, update.params)
    )


def _with_pinned_charts(old: State, new: State) -> State:
    """A repository's chart stays at its version until the request names another."""
    before, after = (chart_sources(state.cnf.request) for state in (old, new))
    versions = {
        name: version
        for name, version in old.revision.chart_versions.items()
        if before.get(name) == after.get(name)
    }
    return replace(new, revision=replace(new.revision, chart_versions=versions))


def misfits(update: Update, old: State, new: State) -> Iterator[Problem]:
    # A null removes a key, which may be a misspelt one.
    given = {key: value for key, value in update.params.items() if value is not None}
    yield from spelling.misspelt_keys({"additionalParams": given})
    if revisions.KEY in update.params:
        yield Problem("is the driver's own", subject=f"{_AT}.params.{revisions.KEY}")
    same_request = old.cnf.request.namespace == new.cnf.request.namespace
    if old.cnf.namespace not in new.cnf.namespaces and (
        new.cnf.contents.manifests or not same_request
    ):
        reason = f"cannot change, from {old.cnf.namespace} to {new.cnf.namespace}"
        yield Problem(reason, subject="the namespace")
    yield from new.cnf.replica_policy.misfits(old.cnf.replica_policy.levels)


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


def states(
    definition: Definition, history: Sequence[InstanceRevision], update: Update
) -> tuple[State, State]:
    """Return the present state, and the one that an update asks for."""
    present = State(history[-1], definition.cnf())
    revision = target_revision(definition, update, history)
    if (revision.vnfd_id, revision.params) == (
        present.revision.vnfd_id,
        present.revision.params,
    ):
        return present, State(revision, present.cnf)
    goal = State(revision, definition.cnf_of(revision))
    return present, goal if update.revision else _with_pinned_charts(present, goal)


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
            problems += misfits(update, present, goal)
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
