"""Finds instances in Tacker's database, for a command on Tacker's host."""

from functools import cached_property
from typing import Any, NamedTuple

import sqlalchemy as sa
from oslo_utils import uuidutils
from tacker import objects
from tacker.db.nfvo.nfvo_db import Vim

from tacker_k8s_driver.host import database
from tacker_k8s_driver.host.database import INSTANCES
from tacker_k8s_driver.host.instance import Instance
from tacker_k8s_driver.host.occurrences import UNFINISHED, Occurrence
from tacker_k8s_driver.model.problems import check_one_instance


class RegisteredVim(NamedTuple):
    """Columns of Tacker's table of VIMs."""

    id: str = ""
    name: str = ""
    type: str = ""
    tenant_id: str = ""
    is_default: bool = False


class Catalog:
    def __init__(self, context: Any) -> None:
        self._context = context

    def _ids(self, *conditions: Any) -> list[str]:
        query = sa.select(INSTANCES.c.id).where(INSTANCES.c.deleted == 0, *conditions)
        with database.reading(self._context) as session:
            return list(session.scalars(query))

    def _load(self, instance_id: str) -> Instance:
        vnf = objects.VnfInstance.get_by_id(self._context, instance_id)
        return Instance(self._context, vnf)

    def instance(self, name_or_id: str) -> Instance:
        by_id = uuidutils.is_uuid_like(name_or_id)
        column = INSTANCES.c.id if by_id else INSTANCES.c.vnf_instance_name
        check_one_instance(name_or_id, ids := self._ids(column == name_or_id))
        return self._load(ids[0])

    def cnfs(self) -> list[Instance]:
        """Return those of every project that are on Kubernetes, or on no VIM yet."""
        found = ((one, self.vim_of(one)) for one in map(self._load, self._ids()))
        return [one for one, vim in found if vim.type in ("", "kubernetes")]

    @cached_property
    def _vims(self) -> list[RegisteredVim]:
        columns = Vim.__table__.c
        query = sa.select(*(columns[name] for name in RegisteredVim._fields))
        # A deleted VIM stays in the table, and may once have been the default.
        query = query.order_by(columns.created_at.desc())
        return [RegisteredVim(*row) for row in database.read(self._context, query)]

    def vim_of(self, instance: Instance) -> RegisteredVim:
        """Tacker acts on the registered VIM, whatever type the request claimed."""
        vnf = instance.vnf
        vim_id = next((link.vim_id for link in vnf.vim_connection_info or ()), None)
        if vnf.instantiation_state != "INSTANTIATED":
            # A new instance is linked to the default VIM, whatever it will run on.
            if not (unfinished := self._unfinished(instance)):
                return RegisteredVim()
            if unfinished.operation == "INSTANTIATE":
                links = unfinished.body.get("vimConnectionInfo") or [{}]
                vim_id = links[0].get("vimId")
        if vim_id:
            matches = (vim for vim in self._vims if vim.id == vim_id)
        else:
            matches = (
                vim
                for vim in self._vims
                if vim.is_default and vim.tenant_id == vnf.tenant_id
            )
        return next(matches, RegisteredVim(vim_id or ""))

    def _unfinished(self, instance: Instance) -> Occurrence | None:
        found = Occurrence.all_of(self._context, instance.vnf.id, *UNFINISHED)
        found = [one for one in found if one.operation != "MODIFY_INFO"]
        return found[-1] if found else None

    def unfinished_operation(self, instance: Instance) -> tuple[str, str] | None:
        found = self._unfinished(instance)
        return (found.operation, found.state) if found else None
