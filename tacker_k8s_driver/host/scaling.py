"""Tacker's scale calls. ``vnf_dict`` is the one thing that they all share."""

import uuid
from typing import Any

from tacker import objects

from tacker_k8s_driver.host import occurrences, vnfc_info
from tacker_k8s_driver.host.instance import Instance, under_operation
from tacker_k8s_driver.lifecycle import scale

# The Pods that the scale ended with, as plain data.
_SNAPSHOT = "kubernetes_cnf_census"


def reach_level(
    context: Any, instance_id: str, vnf_dict: Any, aspect: str, access_info: Any
) -> None:
    """Tacker calls once for each step; the first call goes all the way."""
    if _SNAPSHOT in vnf_dict:
        return
    vnf = objects.VnfInstance.get_by_id(context, instance_id)
    instance, occurrence = under_operation(context, vnf)

    def reach(error_point: int) -> None:
        vnf_dict["current_error_point"] = error_point
        occurrence.update(error_point=error_point)

    if occurrence.state == "ROLLING_BACK":
        attempt = scale.Attempt.ROLLBACK
    elif vnf_dict["before_error_point"] < occurrences.AT_CLUSTER:
        attempt = scale.Attempt.FIRST
    else:
        attempt = scale.Attempt.RETRY
    # Until something is written, a rollback has no cause to call the driver.
    reach(
        occurrences.BEFORE_CLUSTER
        if attempt is scale.Attempt.FIRST
        else occurrences.AT_CLUSTER
    )
    cnf = instance.cnf({aspect: vnf_dict["after_scale_level"]})
    with instance.operation(access_info, "ready_timeout") as op:
        snapshot = scale.scale(
            op,
            cnf.replica_policy,
            aspect,
            vnfc_info.stored(vnf),
            attempt,
            lambda: reach(occurrences.AT_CLUSTER),
            cnf.resizer(op, aspect),
        )
    vnf_dict[_SNAPSHOT] = snapshot, cnf.replica_policy
    instance.log.info("Aspect %s is at level %d", aspect, vnf_dict["after_scale_level"])


def record_pods(vnf: Any, vnf_dict: Any) -> None:
    """Asks no cluster: if this raised in Tacker's failure handler, nothing would
    free the op-occ. After a failure the VNFCs stay with the level, unchanged."""
    if _SNAPSHOT in vnf_dict:
        vnfc_info.update(vnf, *vnf_dict[_SNAPSHOT])


def describe_for_grant(vnf: Any, vnf_dict: Any, request: Any) -> None:
    def compute(vdu_id: str, **fields: Any) -> Any:
        return objects.ResourceDefinition(
            type="COMPUTE", vdu_id=vdu_id, resource_template_id=vdu_id, **fields
        )

    added, removed = [], []
    instance = Instance(vnf.obj_context, vnf)
    for vdu in instance.flavour.scaled_by(request.aspect_id):
        count = vdu.steps[request.aspect_id] * request.number_of_steps
        if request.type == "SCALE_OUT":
            added += [compute(vdu.id, id=str(uuid.uuid4())) for _ in range(count)]
        else:
            # Kubernetes chooses which Pods go, and most often takes the newest.
            newest = [
                v for v in instance.info.vnfc_resource_info if v.vdu_id == vdu.id
            ][-count:]
            removed += [
                compute(vdu.id, id=v.id, resource=v.compute_resource) for v in newest
            ]
    vnf_dict.update(
        addResources=added, removeResources=removed, placement_constraint_list=[]
    )
