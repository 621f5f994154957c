"""A whole heal: delete what holds no data, and make everything again as it was."""

from tacker_k8s_driver.engine import present, releases
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.planning import Planning
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.engine.wanted import Wanted
from tacker_k8s_driver.model.problems import raise_if_any
from tacker_k8s_driver.operations.result import Result, carry_out
from tacker_k8s_driver.rules.changes import Policy, Prune
from tacker_k8s_driver.sources.cnf import Cnf

# What stands then was kept for its data, and is left as it is.
_POLICY = Policy(is_fresh=True, reruns_failed=True)


def _wanted(op: Operation, cnf: Cnf) -> Wanted:
    cnf.learn_secrets(op.context)
    releases.record_made_by_helm(op)
    present.recall(op)
    present.infer_variables(op, cnf)
    files = present.applied_files(op, cnf.replica_policy.levels)
    return Wanted(cnf.to_renew(op.context, files), _POLICY)


def take_down(op: Operation, cnf: Cnf) -> Result:
    def planning() -> Planning:
        # Raise now what would otherwise stop the heal after it has deleted.
        raise_if_any(Planning(op, _wanted(op, cnf)).plan().problems)
        rotated = cnf.rotated_secrets(op.context)
        spared = dict.fromkeys(rotated, "a password in it was rotated")
        policy = Policy(prune=Prune.RENEWABLE, spared=spared)
        return Planning(op, Wanted([], policy), ReadinessWaiter(op))

    return carry_out(op, planning)


def bring_up(op: Operation, cnf: Cnf) -> Result:
    def planning() -> Planning:
        return Planning(op, _wanted(op, cnf), ReadinessWaiter(op))

    return carry_out(op, planning, cnf.replica_policy)
