"""The update that a request of the v2 API asks for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tacker_k8s_driver.model.fields import Json, each
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package import invocation, v2, values_files
from tacker_k8s_driver.package import update as update_keys
from tacker_k8s_driver.package.edits import Edits
from tacker_k8s_driver.package.request import FILES, RELEASE_NAME, RELEASES
from tacker_k8s_driver.package.update import Update

# The states of an op-occ that has left nothing in the cluster.
WITHOUT_EFFECT = ("STARTING", "ROLLED_BACK")
_TACKERS_OWN = (
    "upgrade_type",
    "vdu_params",
    "lcm-operation-coordinate-new-vnf",
    "lcm-operation-coordinate-old-vnf",
)
_OF_THE_UPDATE = ("on_failure", "replace")


def with_release(edits: Edits, entry: Json) -> Edits:
    releases = [*each(edits.request, RELEASES)]
    same = [one for one in releases if one.get(RELEASE_NAME) == entry[RELEASE_NAME]]
    merged = values_files.overlaid(entry, same[0]) if same else entry
    others = [one for one in releases if one not in same]
    return replace(edits, request=edits.request | {RELEASES: [*others, merged]})


def of_change(vnfd_id: str, given: Mapping[str, Any], release: str) -> Update:
    """``release`` is the one that Tacker's Helm keys concern."""
    body = given.get(update_keys.KEY)
    if isinstance(body, dict) or body is None:
        options = {key: given[key] for key in _OF_THE_UPDATE if key in given}
        body = options | (body or {}) | {"vnfdId": vnfd_id}
    update = Update.parse(body)
    left_out = (*_TACKERS_OWN, *_OF_THE_UPDATE, update_keys.KEY, invocation.KEY)
    params = {
        key: value
        for key, value in v2.without_chart_keys(given).items()
        if key not in left_out and (key, value) != (FILES, v2.NO_FILES_NAMED)
    }
    try:
        entry = v2.release_entry(given, release)
    except DriverError as error:
        return replace(update, problems=[*update.problems, *error.problems])
    if v2.CHART_PATH in given:
        params["use_helm"] = True
    return replace(
        update,
        params=values_files.overlaid(params, update.params),
        edits=with_release(update.edits, entry) if entry else update.edits,
    )


def of_request(operation: str, request: Json, release: str) -> Update | None:
    """It leaves out configurable properties, whose effect depends on the instance."""
    params, vnfd_id = request.get("additionalParams") or {}, request.get("vnfdId")
    if operation == "HEAL":
        return Update.of_heal({"additionalParams": params})
    if operation == "CHANGE_VNFPKG":
        return of_change(str(vnfd_id), params, release)
    return Update(vnfd_id) if operation == "MODIFY_INFO" and vnfd_id else None
