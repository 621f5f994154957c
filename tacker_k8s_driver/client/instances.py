"""Finds VNF instances and VIMs, by name or id."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from tacker_k8s_driver.client.tacker import Tacker
from tacker_k8s_driver.client.views import Vim, VnfInstance
from tacker_k8s_driver.model.fields import each
from tacker_k8s_driver.model.problems import DriverError, check_one_instance

PATH = "/vnflcm/v1/vnf_instances"
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# Any other text would mean something to Tacker's parser of filters.
_FITS_A_FILTER = re.compile(r"[A-Za-z][-\w.]*", re.ASCII)


def path_of(instance_id: str) -> str:
    return f"{PATH}/{quote(instance_id, safe='')}"


def show(tacker: Tacker, instance_id: str) -> VnfInstance:
    return VnfInstance(tacker.call("GET", path_of(instance_id)))


def everyone(tacker: Tacker) -> list[VnfInstance]:
    return list(map(VnfInstance, tacker.pages(PATH)))


def named(tacker: Tacker, name: str) -> list[VnfInstance]:
    query = {"filter": f"(eq,vnfInstanceName,{name})"}
    listed = tacker.pages(PATH, **(query if _FITS_A_FILTER.fullmatch(name) else {}))
    # MySQL's comparison ignores case.
    return [one for one in map(VnfInstance, listed) if one.name == name]


def find(tacker: Tacker, name_or_id: str) -> VnfInstance:
    if UUID.fullmatch(name_or_id) and (
        found := tacker.find(path_of(name_or_id.lower()))
    ):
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
