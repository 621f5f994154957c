"""Keeps an instance's inventory in ``vnf_resources``, many rows to a transaction."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from tacker_k8s_driver.host import database, rows
from tacker_k8s_driver.host.database import RESOURCES
from tacker_k8s_driver.host.rows import Healing
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.package.request import release_names
from tacker_k8s_driver.rules import namespaces
from tacker_k8s_driver.rules.ownership import Provenance, Record, Role


def utc_now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def built_in_namespace(instance: Any) -> str:
    """Return the one namespace into which the built-in driver put everything."""
    info = instance.instantiated_vnf_info
    requested = ((info and info.additional_params) or {}).get("namespace")
    # Its instance_id outranks the metadata, which it may lose and a modify may change.
    listed = rows.namespace_in_instance_id((info and info.instance_id) or "")
    noted = (instance.vnf_metadata or {}).get("namespace")
    return str(requested or listed or noted or namespaces.DEFAULT)


def _is_built_in(record: Record) -> bool:
    return record.provenance is Provenance.BUILT_IN_DRIVER


class ResourceStore:
    """``healing`` is the mark of the rows that were loaded, and of all new ones."""

    def __init__(self, context: Any, instance: Any) -> None:
        self._context, self._instance = context, instance
        self.healing = Healing.NO
        # The built-in driver writes a row again on every retry.
        self._row_ids: dict[Key, list[str]] = defaultdict(list)

    def load(self) -> list[Record]:
        columns, namespace = RESOURCES.c, built_in_namespace(self._instance)
        query = sa.select(RESOURCES).where(
            columns.vnf_instance_id == self._instance.id,
            (columns.deleted == 0) | columns.resource_status.contains(rows.KEPT_MARK),
        )
        records: dict[Key, Record] = {}
        for row in database.read(self._context, query):
            if decoded := rows.from_columns(row._asdict(), namespace):
                record, healing = decoded
                self._row_ids[record.ref.key].append(row.id)
                if not _is_built_in(record) or record.ref.key not in records:
                    records[record.ref.key] = record
                if healing and self.healing is not Healing.REPLACE:
                    self.healing = healing
        if any(map(_is_built_in, records.values())):
            # The built-in driver keeps no row for a release.
            info = self._instance.instantiated_vnf_info
            for name in release_names((info and info.additional_params) or {}):
                ref = kinds.RELEASE.within(namespace, name)
                records.setdefault(ref.key, rows.of_built_in_driver(ref, Role.RELEASE))
        return list(records.values())

    def mark(self, records: Sequence[Record], healing: Healing) -> None:
        is_news, self.healing = healing is not self.healing, healing
        if records and is_news:
            self.write(records)

    def write(self, records: Sequence[Record]) -> None:
        """Replace rows by deleting and inserting, which both work in bulk."""
        ids = {record.ref.key: str(uuid.uuid4()) for record in records}
        common = {
            "vnf_instance_id": self._instance.id,
            "tenant_id": self._instance.tenant_id,
            "created_at": utc_now(),
            "deleted": 0,
        }
        new = [
            common | {"id": ids[r.ref.key]} | rows.to_columns(r, self.healing)
            for r in records
        ]
        first_row = sa.select(RESOURCES.c.id).where(RESOURCES.c.id == new[0]["id"])

        def replace_rows(session: Session) -> None:
            if not session.scalar(first_row):  # or only a commit's reply was lost
                session.execute(sa.insert(RESOURCES), new)
                self._on_rows(session, sa.delete(RESOURCES), records)

        database.write(self._context, replace_rows)
        self._row_ids |= {key: [row_id] for key, row_id in ids.items()}

    def forget(self, records: Sequence[Record]) -> None:
        gone = {"deleted": 1, "deleted_at": utc_now(), "resource_status": ""}
        statement = sa.update(RESOURCES).values(gone)
        database.write(self._context, lambda s: self._on_rows(s, statement, records))
        for record in records:
            self._row_ids.pop(record.ref.key, None)

    def _on_rows(self, session: Any, statement: Any, records: Sequence[Record]) -> None:
        ids = sorted(
            i for record in records for i in self._row_ids.get(record.ref.key, ())
        )
        for some in database.in_batches(ids):
            session.execute(statement.where(RESOURCES.c.id.in_(some)))
