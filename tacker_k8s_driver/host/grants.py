"""Tells an NFVO what a scale will add or remove, for its grant."""

import uuid
from typing import Any

from tacker import objects

from tacker_k8s_driver.host.v1.instance import V1Instance


def describe_for_grant(vnf: Any, vnf_dict: Any, request: Any) -> None:
    def compute(vdu_id: str, **fields: Any) -> Any:
        return objects.ResourceDefinition(
            type="COMPUTE", vdu_id=vdu_id, resource_template_id=vdu_id, **fields
        )

    added, removed = [], []
    instance = V1Instance(vnf.obj_context, vnf)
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
