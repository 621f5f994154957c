"""Tacker's one delete call: for terminate, for rollback, and in a whole heal."""

from typing import Any

from tacker_k8s_driver.host import occurrences
from tacker_k8s_driver.host.instance import under_operation
from tacker_k8s_driver.lifecycle import terminate, whole_heal

# With 0 the server drops a Pod's object while its container may still run.
FORCEFUL_GRACE = 1


def _grace(request: Any) -> int | None:
    if request is None:
        return None
    if request.termination_type == "FORCEFUL":
        return FORCEFUL_GRACE
    # Tacker turns an absent timeout into 0.
    return int(request.graceful_termination_timeout or 0) or None


def delete(context: Any, vnf: Any, access_info: Any, request: Any) -> None:
    instance, occurrence = under_operation(context, vnf)
    if occurrence.operation == "HEAL":
        whole_heal.begin(instance.inventory)
        occurrence.update(error_point=occurrences.BEFORE_CLUSTER)
        with instance.operation(access_info, "delete_timeout") as op:
            instance.cnf().check_renewable(op)
            whole_heal.clear(op)
        return
    occurrence.update(error_point=occurrences.AT_CLUSTER)
    if instance.inventory:
        with instance.operation(access_info, "delete_timeout") as op:
            terminate.terminate(op, _grace(request))
    instance.log.info("Every object is gone")
