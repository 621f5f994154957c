"""Typed views of what Tacker's REST API returns."""

import contextlib
import json
import re
from datetime import datetime
from functools import cached_property
from typing import Self
from urllib.parse import quote

from tacker_k8s_driver.model import metadata
from tacker_k8s_driver.model.check_result import CheckResult
from tacker_k8s_driver.model.fields import (
    Json,
    View,
    dig,
    each,
    flag,
    mapping,
    mapping_at,
    number,
    parts,
    text,
)
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package import v2

# Each layer of Tacker puts these words before the driver's.
_PREFIXES = re.compile(r"^(?:[A-Za-z ]+ failed for vnf [-0-9a-f]+, error: )+")
# A cancel and a fail replace the error with Python's text of the one before it.
_FORMER_ERROR = re.compile(
    r"None|ProblemDetails\(.*?\bdetail='(?P<detail>.*)',status=.*\)", re.DOTALL
)


def occurrence_path(api: str, occurrence_id: str) -> str:
    return f"/vnflcm/{api}/vnf_lcm_op_occs/{quote(occurrence_id, safe='')}"


class _OfEitherApi(View):
    _link = text("_links.self.href")

    @property
    def api(self) -> str:
        return "v2" if "/vnflcm/v2/" in self._link else "v1"


class VimConnection(View):
    vim_id = text("vimId")
    # Any text that the request gave, such as ETSINFV.KUBERNETES.V_1.
    vim_type = text("vimType")
    # Only v2 has it, and needs no registered VIM.
    endpoint = text("interfaceInfo.endpoint")

    def as_vim(self) -> "Vim":
        """Stand in for a VIM that the caller may not read."""
        if self.endpoint:
            is_ours = self.vim_type in v2.KUBERNETES_VIMS
            kind = "kubernetes" if is_ours else self.vim_type
            return Vim({"id": self.endpoint, "type": kind, "auth_url": self.endpoint})
        is_openstack = "openstack" in self.vim_type.lower()
        return Vim({"id": self.vim_id, "type": "openstack" if is_openstack else ""})


class Vnfc(View):
    id = text("id")
    pod = text("computeResource.resourceId")


class _ScaleInfo(View):
    aspect = text("aspectId")
    level = number("scaleLevel")


class VnfInstance(_OfEitherApi):
    id = text("id")
    vnfd_id = text("vnfdId")
    product = text("vnfProductName")
    software_version = text("vnfSoftwareVersion")
    flavour_id = text("instantiatedVnfInfo.flavourId")
    _params = mapping("instantiatedVnfInfo.additionalParams")
    _v2_metadata = mapping("instantiatedVnfInfo.metadata")
    _resources = parts(Vnfc, "instantiatedVnfInfo.vnfcResourceInfo")
    _name = text("vnfInstanceName")
    _state = text("instantiationState")
    _metadata = mapping("metadata")
    _scale_status = parts(_ScaleInfo, "instantiatedVnfInfo.scaleStatus")

    @property
    def path(self) -> str:
        return f"/vnflcm/{self.api}/vnf_instances/{quote(self.id, safe='')}"

    @property
    def is_of_tackers_v2_driver(self) -> bool:
        return self.api == "v2" and v2.PARAMS not in self._v2_metadata

    def params_given(self, first_params: Json) -> Json:
        """On v1, with "" for each null in a mapping, and none in a list."""
        if self.api == "v1":
            return self._params
        return v2.stored_params(self._v2_metadata, first_params, self.id)

    @cached_property
    def shown_params(self) -> Json:
        return self.params_given({})

    @property
    def vnfcs(self) -> list[Vnfc]:
        """Each has the id that a heal takes, which on v2 is that of its vnfcInfo."""
        listed = each(self.raw, "instantiatedVnfInfo", "vnfcInfo")
        ids = {one.get("vnfcResourceInfoId"): one.get("id") for one in listed}
        return [Vnfc(v.raw | {"id": ids.get(v.id, v.id)}) for v in self._resources]

    @property
    def name(self) -> str:
        return self._name or self.id

    @property
    def is_instantiated(self) -> bool:
        return self._state == "INSTANTIATED"

    @property
    def namespace(self) -> str:
        noted = (self._v2_metadata or self._metadata).get(metadata.NAMESPACE)
        return str(self.shown_params.get("namespace") or noted or "")

    @property
    def progress(self) -> str:
        return str(self._metadata.get(metadata.PROGRESS) or "")

    @property
    def last_check(self) -> CheckResult | None:
        return CheckResult.of(self._metadata.get(metadata.STATUS))

    @property
    def kept(self) -> list[str]:
        """The objects that its terminate has left."""
        names = self._metadata.get(metadata.KEPT)
        return str(names).split(", ") if names else []

    @property
    def can_keep_data(self) -> bool:
        """A driver that leaves no such mark ignores keep_data."""
        return bool(self._metadata.get(metadata.DRIVER))

    @property
    def levels(self) -> dict[str, int]:
        return {entry.aspect: entry.level for entry in self._scale_status}

    @property
    def vim(self) -> VimConnection:
        links = self.raw.get("vimConnectionInfo") or ()
        listed = links.values() if isinstance(links, dict) else links
        return VimConnection(next(iter(listed), None))

    def as_requested(self, request: Json) -> Self:
        """Add what Tacker shows only once an instantiate has completed."""
        info = {key: request.get(key) for key in ("flavourId", "additionalParams")}
        if self.api == "v2":
            params = info["additionalParams"] or {}
            with contextlib.suppress(DriverError):  # then the instantiate has failed
                params = v2.own_form(params, self.id)
            info["metadata"] = {v2.PARAMS: params}
        links = request.get("vimConnectionInfo")
        return type(self)(
            self.raw | {"instantiatedVnfInfo": info, "vimConnectionInfo": links}
        )


class Occurrence(_OfEitherApi):
    """A VNF LCM operation occurrence."""

    id = text("id")
    instance_id = text("vnfInstanceId")
    operation = text("operation")
    state = text("operationState")
    started = text("startTime")
    is_automatic = flag("isAutomaticInvocation")
    _entered = text("stateEnteredTime")
    _detail = text("error.detail")

    @property
    def path(self) -> str:
        return occurrence_path(self.api, self.id)

    @property
    def entered(self) -> datetime:
        return datetime.fromisoformat(self._entered)

    @property
    def is_running(self) -> bool:
        return self.state in ("STARTING", "PROCESSING", "ROLLING_BACK")

    @property
    def error(self) -> str:
        """A retry that succeeds keeps the old text, and so does a cancel."""
        if self.state == "COMPLETED" or self.is_cancel_unconfirmed:
            return ""
        detail = self._detail
        while former := _FORMER_ERROR.fullmatch(detail):
            detail = former["detail"] or ""
        return _PREFIXES.sub("", detail)

    @property
    def is_cancel_unconfirmed(self) -> bool:
        """A live conductor writes FAILED_TEMP again, when the driver has stopped."""
        is_former = _FORMER_ERROR.fullmatch(self._detail) is not None
        return self.state == "FAILED_TEMP" and is_former

    @cached_property
    def request(self) -> Json:
        """A list gives it as text. That of a modify is not even JSON."""
        given = self.raw.get("operationParams")
        if isinstance(given, str) and self.operation != "MODIFY_INFO":
            given = json.loads(given)
        return given if isinstance(given, dict) else {}

    @property
    def params(self) -> Json:
        return mapping_at(self.request, "additionalParams")

    @property
    def updated_params(self) -> Json:
        """What an update merges into the instance's additionalParams."""
        return mapping_at(self.params, "update", "params")

    @property
    def is_automatic_repair(self) -> bool:
        """It takes a few seconds, and settles its own failure."""
        return self.is_automatic and bool(dig(self.params, "update", "only"))

    @property
    def is_whole_heal(self) -> bool:
        is_narrower = self.request.get("vnfcInstanceId") or "update" in self.params
        return self.operation == "HEAL" and not is_narrower

    @property
    def deletes_data(self) -> bool:
        keeps_data = str(self.params.get("keep_data")).lower() == "true"
        return self.operation == "TERMINATE" and not keeps_data

    @property
    def can_roll_back(self) -> bool:
        if self.api == "v2" and self.operation in ("CHANGE_VNFPKG", "MODIFY_INFO"):
            return True
        is_scale_out = self.request.get("type") == "SCALE_OUT"
        return self.operation == "INSTANTIATE" or is_scale_out


class _Artifact(View):
    path = text("artifactPath")
    hash = text("checksum.hash")


class PackageInfo(View):
    id = text("id")
    vnfd_id = text("vnfdId")
    onboarding_state = text("onboardingState")
    operational_state = text("operationalState")
    artifacts = parts(_Artifact, "additionalArtifacts")


class Vim(View):
    id = text("id")
    name = text("name")
    type = text("type")
    url = text("auth_url")
    is_default = flag("is_default")
