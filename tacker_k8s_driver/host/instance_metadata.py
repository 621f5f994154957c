"""Changes one key of an instance's ``metadata``, whose others a modify may write."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session


def store(
    session: Session, column: Any, instance_id: str, key: str, text: str | None
) -> None:
    """``column`` holds the metadata. None removes the key."""
    this = column.table.c.id == instance_id
    old = session.scalar(sa.select(column).where(this).with_for_update()) or {}
    new = {other: value for other, value in old.items() if other != key}
    new |= {key: text} if text else {}
    if new != old:
        session.execute(sa.update(column.table).where(this).values({column: new}))
