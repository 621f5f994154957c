"""Finds instances in Tacker's database, for a command on Tacker's host."""

from functools import cached_property
from typing import Any, NamedTuple

import sqlalchemy as sa
from oslo_utils import uuidutils
from tacker import objects
from tacker.db.nfvo.nfvo_db import Vim

from tacker_k8s_driver.host import database
from tacker_k8s_driver.host.database import INSTANCES
from tacker_k8s_driver.host.occurrences import UNFINISHED, Occurrence
from tacker_k8s_driver.host.v1 import vims
from tacker_k8s_driver.host.v1.instance import V1Instance
from tacker_k8s_driver.host.v2 import catalog as v2_catalog
from tacker_k8s_driver.host.v2.catalog import FoundInstance
from tacker_k8s_driver.model.problems import check_one_instance
from tacker_k8s_driver.package import v2


class RegisteredVim(NamedTuple):
    """Columns of Tacker's table of VIMs."""

    id: str = ""
    name: str = ""
    type: str = ""
    tenant_id: str = ""
    is_default: bool = False


class Entry(NamedTuple):
    """An instance of either API, with what Tacker's record says of it."""

    instance: V1Instance | FoundInstance
    api: str
    name: str
    product: str
    software_version: str
    flavour_id: str
    is_instantiated: bool
    vim: RegisteredVim
    # The type and the state of an unfinished operation.
    operation: tuple[str, str] | None


class Catalog:
    def __init__(self, context: Any) -> None:
        self._context = context

    def _ids(self, *conditions: Any) -> list[str]:
        query = sa.select(INSTANCES.c.id).where(INSTANCES.c.deleted == 0, *conditions)
        with database.reading(self._context) as session:
            return list(session.scalars(query))

    def _of_v1(self, instance_id: str) -> Entry:
        vnf = objects.VnfInstance.get_by_id(self._context, instance_id)
        instance = V1Instance(self._context, vnf)
        unfinished = self._unfinished(instance)
        return Entry(
            instance,
            "v1",
            instance.name,
            vnf.vnf_product_name,
            vnf.vnf_software_version,
            instance.info.flavour_id if instance.info else "",
            vnf.instantiation_state == "INSTANTIATED",
            self._vim_of(instance, unfinished),
            (unfinished.operation, unfinished.state) if unfinished else None,
        )

    def _of_v2(self, instance: FoundInstance) -> Entry:
        inst, link, vim = instance.inst, instance.vim, RegisteredVim()
        if link is not None:
            # Its own copy of the VIM counts, whatever is registered by now.
            url = (link.get("interfaceInfo") or {}).get("endpoint") or ""
            kind = "kubernetes" if link.vimType in v2.KUBERNETES_VIMS else link.vimType
            known = (one for one in self._vims if one.id == link.get("vimId"))
            vim = next(known, RegisteredVim(url))._replace(type=kind)
        defaults = [one.id for one in self._vims if one.is_default]
        if len(defaults) == 1:  # a v2 instance does not say whose it is
            instance.default_vim_id = defaults[0]
        return Entry(
            instance,
            "v2",
            instance.name,
            inst.vnfProductName,
            inst.vnfSoftwareVersion,
            instance.info.get("flavourId", ""),
            instance.is_instantiated,
            vim,
            instance.unfinished,
        )

    def entry(self, name_or_id: str) -> Entry:
        by_id = uuidutils.is_uuid_like(name_or_id)
        column = INSTANCES.c.id if by_id else INSTANCES.c.vnf_instance_name
        ids = self._ids(column == name_or_id)
        wanted = {"id" if by_id else "vnfInstanceName": name_or_id}
        of_v2 = list(v2_catalog.find(self._context, **wanted))
        check_one_instance(name_or_id, [*ids, *(one.id for one in of_v2)])
        return self._of_v1(ids[0]) if ids else self._of_v2(of_v2[0])

    def cnfs(self) -> list[Entry]:
        """Return those of every project that are on Kubernetes, or on no VIM yet."""
        found = [
            *map(self._of_v1, self._ids()),
            *map(self._of_v2, v2_catalog.find(self._context)),
        ]
        return [one for one in found if one.vim.type in ("", "kubernetes")]

    @cached_property
    def _vims(self) -> list[RegisteredVim]:
        columns = Vim.__table__.c
        query = sa.select(*(columns[name] for name in RegisteredVim._fields))
        # A deleted VIM stays in the table, and may once have been the default.
        query = query.order_by(columns.created_at.desc())
        return [RegisteredVim(*row) for row in database.read(self._context, query)]

    def _vim_of(
        self, instance: V1Instance, unfinished: Occurrence | None
    ) -> RegisteredVim:
        """Tacker acts on the registered VIM, whatever type the request claimed."""
        vnf = instance.vnf
        is_instantiated = vnf.instantiation_state == "INSTANTIATED"
        # A new instance is linked to the default VIM, whatever it will run on.
        if not (is_instantiated or unfinished):
            return RegisteredVim()
        if vim_id := vims.vim_id_of(vnf, None if is_instantiated else unfinished):
            matches = (vim for vim in self._vims if vim.id == vim_id)
        else:
            matches = (
                vim
                for vim in self._vims
                if vim.is_default and vim.tenant_id == vnf.tenant_id
            )
        return next(matches, RegisteredVim(vim_id or ""))

    def _unfinished(self, instance: V1Instance) -> Occurrence | None:
        found = Occurrence.blocking(self._context, instance.id, *UNFINISHED)
        return found[-1] if found else None
