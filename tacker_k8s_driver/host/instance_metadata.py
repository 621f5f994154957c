"""Changes one key of an instance's ``metadata``, whose others a modify may write."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from tacker_k8s_driver.model.fields import Json


def load(session: Session, column: Any, instance_id: str) -> Json:
    """``column`` holds the metadata. The row stays locked for the transaction."""
    query = sa.select(column).where(column.table.c.id == instance_id)
    return session.scalar(query.with_for_update()) or {}


def store(
    session: Session, column: Any, instance_id: str, key: str, text: str | None
) -> None:
    """None removes the key."""
    this, old = column.table.c.id == instance_id, load(session, column, instance_id)
    new = {other: value for other, value in old.items() if other != key}
    new |= {key: text} if text else {}
    if new != old:
        session.execute(sa.update(column.table).where(this).values({column: new}))
