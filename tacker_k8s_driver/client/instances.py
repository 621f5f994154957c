"""Finds VNF instances and VIMs, by name or id."""

import re
from collections.abc import Sequence

from tacker_k8s_driver.client.tacker import Refused, Tacker
from tacker_k8s_driver.client.views import Vim, VnfInstance
from tacker_k8s_driver.model.fields import Json, each
from tacker_k8s_driver.model.problems import DriverError, check_one_instance

APIS = ("v1", "v2")
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# Any other text would mean something to Tacker's parser of filters.
_FITS_A_FILTER = re.compile(r"[A-Za-z][-\w.]*", re.ASCII)


def create(
    tacker: Tacker, api: str, name: str, vnfd_id: str, metadata: Json | None = None
) -> VnfInstance:
    body: Json = {"vnfdId": vnfd_id, "vnfInstanceName": name}
    body |= {"metadata": metadata} if metadata else {}
    return VnfInstance(tacker.call("POST", f"/vnflcm/{api}/vnf_instances", body))


def show(tacker: Tacker, instance: VnfInstance) -> VnfInstance:
    """Return it as it is now."""
    return VnfInstance(tacker.call("GET", instance.path))


def everyone(tacker: Tacker) -> list[VnfInstance]:
    return list(map(VnfInstance, tacker.pages_of_both("vnf_instances")))


def named(tacker: Tacker, name: str) -> list[VnfInstance]:
    query = {"filter": f"(eq,vnfInstanceName,{name})"}
    listed = tacker.pages_of_both(
        "vnf_instances", **(query if _FITS_A_FILTER.fullmatch(name) else {})
    )
    # MySQL's comparison ignores case.
    return [one for one in map(VnfInstance, listed) if one.name == name]


def _with_id(tacker: Tacker, api: str, instance_id: str) -> Json | None:
    try:
        return tacker.find(f"/vnflcm/{api}/vnf_instances/{instance_id}")
    except Refused as refusal:
        if (api, refusal.status) != ("v2", 403):  # a policy may close all of v2
            raise
        return None


def find(tacker: Tacker, name_or_id: str) -> VnfInstance:
    for api in APIS if UUID.fullmatch(name_or_id) else ():
        if found := _with_id(tacker, api, name_or_id.lower()):
            return VnfInstance(found)
    matches = named(tacker, name_or_id)
    check_one_instance(name_or_id, [one.id for one in matches])
    return matches[0]


def instantiated(tacker: Tacker, name_or_id: str) -> VnfInstance:
    instance = find(tacker, name_or_id)
    if not instance.is_instantiated:
        raise DriverError(f"{instance.name} is not instantiated")
    return instance


def vims(tacker: Tacker) -> list[Vim]:
    return list(map(Vim, each(tacker.call("GET", "/v1.0/vims"), "vims")))


def default_vim(known: Sequence[Vim]) -> Vim:
    """It is empty if there are several, as an admin sees each project's."""
    defaults = [vim for vim in known if vim.is_default]
    return defaults[0] if len(defaults) == 1 else Vim(None)


def kubernetes_vim(known: Sequence[Vim], name_or_id: str) -> Vim:
    usable = [vim for vim in known if vim.type == "kubernetes"]
    matches = [vim for vim in usable if vim.id == name_or_id]
    matches = matches or [vim for vim in usable if vim.name == name_or_id]
    if len(matches) > 1:
        ids = ", ".join(vim.id for vim in matches)
        raise DriverError(f"several VIMs are named {name_or_id}; give one of {ids}")
    if not matches:
        names = ", ".join(sorted(vim.name or vim.id for vim in usable)) or "none"
        raise DriverError(
            f"there is no Kubernetes VIM {name_or_id}; there are: {names}"
        )
    return matches[0]
