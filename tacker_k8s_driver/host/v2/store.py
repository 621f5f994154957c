"""Keeps a v2 instance's inventory in a table of our own."""

import hashlib
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from tacker_k8s_driver.host import database, rows
from tacker_k8s_driver.host.database import V2_INSTANCES
from tacker_k8s_driver.host.tables import INVENTORY
from tacker_k8s_driver.rules.ownership import Record


def _key(record: Record) -> str:
    """The names are too long for an index, and MySQL would ignore their case."""
    return hashlib.sha256("/".join(record.ref.key).encode()).hexdigest()


class InventoryStore:
    def __init__(self, context: Any, instance_id: str) -> None:
        self._context, self._instance_id = context, instance_id
        self._own = INVENTORY.c.vnf_instance_id == instance_id

    def load(self) -> list[Record]:
        found = database.read(self._context, sa.select(INVENTORY).where(self._own))
        decoded = (rows.from_columns(row._asdict(), "") for row in found)
        records = [record for record, _ in filter(None, decoded)]
        return sorted(records, key=lambda record: (record.wave, record.ref.key))

    def _delete(self, session: Session, records: Sequence[Record]) -> None:
        """MySQL locks the gap where a row is absent, and then two inserts deadlock."""
        stored = session.scalars(sa.select(INVENTORY.c.object_key).where(self._own))
        keys = sorted(set(map(_key, records)) & set(stored))
        for some in database.in_batches(keys):
            chosen = self._own, INVENTORY.c.object_key.in_(some)
            session.execute(sa.delete(INVENTORY).where(*chosen))

    def write(self, records: Sequence[Record]) -> None:
        new = [
            {"vnf_instance_id": self._instance_id, "object_key": _key(record)}
            | rows.to_columns(record)
            for record in records
        ]

        def replace_rows(session: Session) -> None:
            self._delete(session, records)
            session.execute(sa.insert(INVENTORY), new)

        database.write(self._context, replace_rows)

    def forget(self, records: Sequence[Record]) -> None:
        database.write(self._context, lambda session: self._delete(session, records))


def forget_deleted_instances(context: Any) -> None:
    """Tacker deletes an instance without a conductor, even if it has left objects."""
    listed = sa.select(INVENTORY.c.vnf_instance_id).distinct()
    ids = {row[0] for row in database.read(context, listed)}
    # No join, as the collations of the two tables may differ.
    ids -= {row[0] for row in database.read(context, sa.select(V2_INSTANCES.c.id))}
    if ids:
        gone = sa.delete(INVENTORY).where(INVENTORY.c.vnf_instance_id.in_(ids))
        database.execute(context, gone)
