"""Makes anew the call that tacker-server sent for an op-occ, as for a retry of it."""

from typing import Any

from tacker import objects
from tacker.common import utils
from tacker.vnflcm import utils as lcm_utils

from tacker_k8s_driver.host.occurrences import Occurrence
from tacker_k8s_driver.host.v1.error_points import ErrorPoint
from tacker_k8s_driver.host.v1.scale import AFTER, BEFORE
from tacker_k8s_driver.model.fields import Json

OPERATIONS = ("INSTANTIATE", "TERMINATE", "HEAL", "SCALE")


def notes_on(legacy: Json) -> Json:
    """Tacker stores a scale's level before COMPLETED, and would add to it again."""
    return {key: legacy[key] for key in (BEFORE, AFTER) if key in legacy}


def _error_point(occurrence: Occurrence, vnf: Any) -> int:
    if occurrence.state == "STARTING":
        return ErrorPoint.BEFORE_GRANT.value
    is_down = vnf.instantiation_state != "INSTANTIATED"
    if occurrence.operation == "TERMINATE" and is_down:
        return ErrorPoint.AFTER_CLUSTER.value
    return max(occurrence.error_point, ErrorPoint.GRANTED.value)


def notification_of(conductor: Any, occurrence: Occurrence, instance_id: str) -> Json:
    return {
        "notificationType": "VnfLcmOperationOccurrenceNotification",
        "notificationStatus": "START",
        "operation": occurrence.operation,
        "operationState": occurrence.state,
        "isAutomaticInvocation": False,
        "vnfInstanceId": instance_id,
        "vnfLcmOpOccId": occurrence.id,
        "_links": {
            "vnfInstance": {"href": conductor._get_vnf_instance_href(instance_id)},
            "vnfLcmOpOcc": {"href": conductor._get_vnf_lcm_op_occs_href(occurrence.id)},
        },
    }


def _levels(request: Any, vnf: Any, notes: Json) -> Json:
    status = vnf.instantiated_vnf_info.scale_status
    level = next(s.scale_level for s in status if s.aspect_id == request.aspect_id)
    steps = request.number_of_steps * (1 if request.type == "SCALE_OUT" else -1)
    after = notes.get(AFTER, level + steps)
    return {BEFORE: level if level == after else notes.get(BEFORE, level), AFTER: after}


def _request(context: Any, occurrence: Occurrence) -> Any:
    body = utils.convert_camelcase_to_snakecase(occurrence.body)
    if occurrence.operation == "HEAL":
        return objects.HealVnfRequest(context=context, **body)
    kind = getattr(objects, f"{occurrence.operation.capitalize()}VnfRequest")
    request = kind.obj_from_primitive(body, context=context)
    if occurrence.operation == "INSTANTIATE" and request.vim_connection_info:
        links = request.vim_connection_info
        links[0].extra = lcm_utils.get_vim(context, links)["extra"]
    return request


def call_for(
    conductor: Any, context: Any, occurrence: Occurrence, vnf: Any, notes: Json
) -> tuple[str, Json]:
    """Return the name of the conductor's method, and its arguments."""
    legacy, call = conductor.vnfm_plugin.get_vnf(context, vnf.id), {"vnf_instance": vnf}
    if occurrence.state == "ROLLING_BACK" or occurrence.operation == "SCALE":
        legacy["vnf_lcm_op_occ"] = objects.VnfLcmOpOcc.get_by_id(context, occurrence.id)
        if info := vnf.instantiated_vnf_info:
            legacy["instance_id"] = info.instance_id
    if occurrence.state == "ROLLING_BACK":
        legacy["vnf_lcm_op_occ"].changed_info = None
        return "rollback", call | {
            "vnf_info": legacy,
            "operation_params": occurrence.body,
        }
    point, request = _error_point(occurrence, vnf), _request(context, occurrence)
    legacy |= {"before_error_point": point, "current_error_point": point}
    if occurrence.operation == "SCALE":
        legacy |= _levels(request, vnf, notes) | {
            "vnflcm_id": occurrence.id,
            "notification": notification_of(conductor, occurrence, vnf.id),
        }
        return "scale", call | {"vnf_info": legacy, "scale_vnf_request": request}
    method, parameter = {
        "INSTANTIATE": ("instantiate", "instantiate_vnf"),
        "TERMINATE": ("terminate", "terminate_vnf_req"),
        "HEAL": ("heal", "heal_vnf_request"),
    }[occurrence.operation]
    call |= {"vnf_dict": legacy, "vnf_lcm_op_occs_id": occurrence.id}
    return method, call | {parameter: request}
