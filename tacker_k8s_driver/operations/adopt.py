"""Adopt: an instantiate that is an update from what helm or kubectl has made."""

from dataclasses import replace

from tacker_k8s_driver.engine import adoption, claims, present, releases
from tacker_k8s_driver.engine.executor.steps import Executor
from tacker_k8s_driver.engine.operation import Connect, Operation
from tacker_k8s_driver.engine.plan import Plan
from tacker_k8s_driver.engine.planning import Planning
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.engine.wanted import Present, Wanted
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.operations import instantiate, restore
from tacker_k8s_driver.operations.result import Outcome, Result, carry_out
from tacker_k8s_driver.rules.changes import ChangeSet, Policy, Prune
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.sources import applied
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.stage import problems_of


def wanted(op: Operation, cnf: Cnf) -> Wanted | None:
    """Return None if nothing is there to adopt."""
    adoption.forget_lost(op)
    for position, chart in enumerate(cnf.charts(op.context)):
        adoption.record_release(op, chart.ref, position)
    last_applied = adoption.record_files(op, cnf.deployed_files(op.context))
    if not adoption.is_under_way(op):
        return None
    releases.recognize(op)
    present.recall(op, is_needed=True)
    ran = op.records.restore_point.revision or present.without_files(op)
    values = list(adoption.keeping_values(op))
    stages, record = cnf.to_adopt(op.context, last_applied), None
    if not problems_of(stages):
        named = op.current.number, op.current.vnfd_id
        record = applied.revision_of(op.context, cnf, stages, *named)
    is_unfinished = bool(op.records.pending)
    return Wanted(
        [*values, *stages],
        Policy(Scope.DRIFT, Prune.DROPPED, has_unfinished_update=is_unfinished),
        rolls_pods=True,
        claims_to_record=claims.sets_to_record(op, has_unfinished_update=is_unfinished),
        to_reserve=adoption.to_reserve(op),
        record=record,
        tests_with=cnf.tests_with(),
        present=Present(ran, present.stages_of(op, ran, cnf.replica_policy.levels)),
    )


def _restore(op: Operation) -> None:
    present.recall(op)
    if op.records.pending:
        restore.run(op, ReplicaPolicy(), replaces=False)


def run(connect: Connect, cnf: Cnf, *, is_retry: bool) -> Result:
    with connect() as op:
        if not (goal := wanted(op, cnf)):
            for chart in cnf.charts(op.context):
                adoption.record_kept_values(op, chart.ref)
            return instantiate.run(op, cnf, is_retry=is_retry)
        result = carry_out(
            op, lambda: Planning(op, goal, ReadinessWaiter(op)), cnf.replica_policy
        )
        if result.outcome is Outcome.CANCELLED or not op.records.pending:
            return result
    said = "what ran before was restored"
    try:
        with connect() as op:
            cnf.learn_secrets(op.context)
            _restore(op)
    except DriverError as error:
        said = f"what ran before could not be restored: {error.problems[0]}"
    return replace(result, problems=[Problem(said), *result.problems])


def give_back(op: Operation) -> None:
    """For the rollback of an adoption, which may delete nothing that was there."""
    adoption.forget_lost(op)
    _restore(op)
    nothing = Planning(op, Wanted([], Policy()), ReadinessWaiter(op))
    Executor(op, nothing, Plan(ChangeSet([]), [adoption.giving_back(op)])).run()
