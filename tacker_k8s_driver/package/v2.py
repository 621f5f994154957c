"""The keys of Tacker's own v2 drivers, in requests and in an instance's metadata.

An instance keeps its parameters in the driver's own form, among the metadata of its
``instantiatedVnfInfo``. That is stored, so the format may only grow.
"""

from collections.abc import Mapping
from typing import Any

from tacker_k8s_driver.model.fields import Json, each
from tacker_k8s_driver.model.problems import raise_if_any
from tacker_k8s_driver.package.checks import Checks
from tacker_k8s_driver.package.request import (
    FILES,
    RELEASE_NAME,
    RELEASES,
    VALUE_NAMES,
)

KUBERNETES_VIMS = ("ETSINFV.KUBERNETES.V_1", "ETSINFV.HELM.V_3", "kubernetes")
PARAMS = "tacker-k8s-driver/params"
# Beside it, for an instance that one of Tacker's own drivers has made.
TAKEN_OVER = "tacker-k8s-driver/taken-over"
CHART_PATH, CHART_PARAMETERS = "helm_chart_path", "helm_parameters"
# For a change_vnfpkg that names no files, since Tacker insists on a list.
NO_FILES_NAMED = ["auto"]
_DEFAULT_NAMESPACE = "default"


def release_name(instance_id: str) -> str:
    return f"vnf{instance_id.replace('-', '')}"


def release_entry(params: Mapping[str, Any], name: str) -> Json:
    """Return what Tacker's Helm keys say of a release. Empty if there are none."""
    checks = Checks()
    at = f"additionalParams.{CHART_PARAMETERS}"
    settings = checks.mapping(params.get(CHART_PARAMETERS), at)
    for key, value in settings.items():
        if isinstance(value, dict | list):
            checks.refuse(f"{at}.{key}", "must be one value, as for helm's --set")
    path = params.get(CHART_PATH)
    if path is not None and not (path and isinstance(path, str)):
        checks.refuse(f"additionalParams.{CHART_PATH}", "must be a chart's path")
    raise_if_any(checks.problems)
    entry: Json = {"helmchartfile_path": path} if path else {}
    if settings:
        entry["helmparameter"] = [
            f"{key}={'null' if value is None else value}"
            for key, value in settings.items()
        ]
    return entry and {RELEASE_NAME: name, **entry}


def without_chart_keys(params: Mapping[str, Any]) -> Json:
    return {k: v for k, v in params.items() if k not in (CHART_PATH, CHART_PARAMETERS)}


def own_form(params: Mapping[str, Any], instance_id: str) -> Json:
    """Return an instantiate's parameters, with Tacker's Helm keys translated."""
    if params.get(CHART_PATH) is None:
        return dict(params)
    entry = release_entry(params, release_name(instance_id))
    own = without_chart_keys(params)
    own["namespace"] = own.get("namespace") or _DEFAULT_NAMESPACE
    if own["namespace"] != _DEFAULT_NAMESPACE:
        own.setdefault("create_namespace", True)
    own.setdefault(VALUE_NAMES, {})
    return own | {"use_helm": True, RELEASES: [*each(own, RELEASES), entry]}


def stored_params(metadata: Json, first_params: Json, instance_id: str) -> Json:
    """Return an instance's parameters, its revisions among them.

    ``first_params`` are those of its instantiate request. They count only for an
    instance of Tacker's drivers. Tacker's keys outrank ours, since its drivers and
    management scripts change only those.
    """
    if PARAMS not in metadata:
        named = ("namespace", FILES, CHART_PATH, VALUE_NAMES)
        params = {key: metadata[key] for key in named if key in metadata}
        if CHART_PATH not in params:
            return params
        settings = first_params.get(CHART_PARAMETERS) or {}
        params[CHART_PARAMETERS] = {key: str(value) for key, value in settings.items()}
        params = own_form(params, instance_id)
        params.pop("create_namespace", None)  # it is there, and is nobody's
        return params
    params = dict(metadata[PARAMS])
    if isinstance(params.get(FILES), list) and FILES in metadata:
        params[FILES] = metadata[FILES]
    if CHART_PATH in metadata and RELEASES in params:
        params[RELEASES] = [
            entry | {"helmchartfile_path": metadata[CHART_PATH]}
            if entry.get(RELEASE_NAME) == metadata.get("release_name")
            and "helmchartfile_path" in entry
            else entry
            for entry in each(params, RELEASES)
        ]
    return params
