"""Instantiate, and its retry: create what is missing, and correct what a try left."""

from dataclasses import replace

from tacker_k8s_driver.engine import present, releases
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.planning import Planning
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.engine.wanted import DeleteHooks, DeleteOptions, Wanted
from tacker_k8s_driver.operations.result import Result, carry_out
from tacker_k8s_driver.rules.changes import Policy, Prune
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.sources import applied
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.stage import problems_of

# With a failure certain, a cluster that does not answer is not waited for long.
_SECONDS_FOR_MORE_PROBLEMS = 15


def wanted(op: Operation, cnf: Cnf, *, is_retry: bool = False) -> Wanted:
    """A retry leaves what somebody has mended by hand since the failure."""
    if cnf.contents.problems:
        op.deadline.extend(min(_SECONDS_FOR_MORE_PROBLEMS - op.deadline.remaining, 0))
    if op.inventory:
        releases.record_made_by_helm(op)
        present.recall(op)
        present.infer_variables(op, cnf)
    scope = Scope.OUR_FIELDS if is_retry else Scope.DRIFT
    policy = Policy(
        scope, Prune.DROPPED, is_fresh=True, reruns_failed=True, replace_immutable=True
    )
    return Wanted(
        cnf.to_install(op.context), policy, DeleteOptions(DeleteHooks.SKIPPED)
    )


def run(
    op: Operation, cnf: Cnf, *, is_retry: bool = False, is_rehearsal: bool = False
) -> Result:
    def planning() -> Planning:
        goal, current = wanted(op, cnf, is_retry=is_retry), op.current
        if not (is_rehearsal or problems_of(goal.stages)):
            named = current.number, current.vnfd_id
            goal = replace(
                goal, record=applied.revision_of(op.context, cnf, goal.stages, *named)
            )
        goal = replace(goal, tests_with=cnf.tests_with())
        return Planning(op, goal, ReadinessWaiter(op))

    return carry_out(op, planning, cnf.replica_policy)
