"""A scale, for which Tacker calls once for each step. The first goes all the way."""

import contextlib
from typing import Any

from tacker_k8s_driver.host import vnfc_info
from tacker_k8s_driver.host.v1.call import Call, refresh
from tacker_k8s_driver.host.v1.error_points import ErrorPoint
from tacker_k8s_driver.host.v1.instance import V1Instance, load
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations import scale
from tacker_k8s_driver.operations.scale import Attempt

# Where a scale leaves the Pods that it ended with, as plain data.
_SCALED = "kubernetes_cnf_scaled"
# Tacker's count of the level before, and the one to reach.
BEFORE, AFTER = "scale_level", "after_scale_level"


def _attempt(call: Call) -> Attempt:
    if call.is_rolling_back:
        return Attempt.ROLLBACK
    return Attempt.RETRY if call.may_have_written else Attempt.FIRST


def _check_still_at(instance: V1Instance, aspect: str, vnf_dict: Any) -> None:
    """Tacker counted the level when it accepted the request, and without its lock."""
    if (level := instance.levels.get(aspect)) != vnf_dict[BEFORE]:
        vnf_dict[BEFORE] = level or 0  # its failure handler stores this
        raise DriverError(
            f"another operation has changed the aspect {aspect} since this one was "
            "accepted, and nothing was changed; retry it"
        )


def run(
    context: Any, instance_id: str, vnf_dict: Any, aspect: str, access_info: Any
) -> None:
    if _SCALED in vnf_dict:
        return
    with Call.on(context, load(context, instance_id), access_info, vnf_dict) as call:
        instance, attempt, level = call.instance, _attempt(call), vnf_dict[AFTER]
        # Until something is written, a rollback has no cause to call the driver.
        is_first = attempt is Attempt.FIRST
        call.reach(ErrorPoint.BEFORE_CLUSTER if is_first else ErrorPoint.AT_CLUSTER)
        if attempt is not Attempt.ROLLBACK:
            _check_still_at(instance, aspect, vnf_dict)
        cnf = instance.cnf({aspect: level})
        with call.operation("ready_timeout") as op:
            op.before_first_write = lambda: call.reach(ErrorPoint.AT_CLUSTER)
            result = scale.run(op, cnf, aspect, attempt, instance.vnfcs).check()
        call.log.info("Aspect %s is at level %d", aspect, level)
    vnf_dict[_SCALED] = result.pods, result.replica_policy


def update_vnfcs(context: Any, vnf: Any, vnf_dict: Any) -> None:
    """Asks no cluster: if this raised in Tacker's failure handler, nothing would free
    the op-occ. After a failure the VNFCs stay with the level, unchanged."""
    with contextlib.suppress(DriverError):
        refresh(context, vnf)
    if _SCALED in vnf_dict:
        vnfc_info.update(vnf, *vnf_dict[_SCALED])
