"""Finds instances in Tacker's database, for a command on Tacker's host."""

from functools import cached_property
from typing import Any

import sqlalchemy as sa
from oslo_utils import uuidutils
from tacker import objects
from tacker.db.nfvo.nfvo_db import Vim

from tacker_k8s_driver.host import database
from tacker_k8s_driver.host.database import INSTANCES
from tacker_k8s_driver.host.instance import Instance
from tacker_k8s_driver.host.occurrences import UNFINISHED, Occurrence
from tacker_k8s_driver.model.problems import check_one_instance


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

        def is_cnf(vnf: Any) -> bool:
            types = {link.vim_type for link in vnf.vim_connection_info or ()}
            return vnf.instantiation_state != "INSTANTIATED" or "kubernetes" in types

        return [one for one in map(self._load, self._ids()) if is_cnf(one.vnf)]

    @cached_property
    def vim_names(self) -> dict[str, str]:
        columns = Vim.__table__.c
        return dict(database.read(self._context, sa.select(columns.id, columns.name)))

    def unfinished_operation(self, instance: Instance) -> tuple[str, str] | None:
        found = Occurrence.all_of(self._context, instance.vnf.id, *UNFINISHED)
        found = [one for one in found if one.operation != "MODIFY_INFO"]
        return (found[-1].operation, found[-1].state) if found else None
