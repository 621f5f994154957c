"""Keeps a line on the running operation in the instance's ``metadata``."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from tacker_k8s_driver.host import database
from tacker_k8s_driver.host.database import DatabaseError
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.metadata import PROGRESS

_SECONDS_BETWEEN_WRITES = 2
_LONGEST_LINE = 250


def store(session: Session, column: Any, instance_id: str, line: str | None) -> None:
    """``column`` holds the metadata. A modify may write other keys at any time."""
    this = column.table.c.id == instance_id
    old = session.scalar(sa.select(column).where(this).with_for_update()) or {}
    new = {key: value for key, value in old.items() if key != PROGRESS}
    new |= {PROGRESS: line} if line else {}
    if new != old:
        session.execute(sa.update(column.table).where(this).values({column: new}))


class ProgressLine:
    """A line that cannot be written never fails the operation."""

    def __init__(
        self, context: Any, column: Any, instance_id: str, metadata: Json | None
    ) -> None:
        self._context, self._place = context, (column, instance_id)
        # A conductor that was killed has left its line.
        self._shown: str | None = (metadata or {}).get(PROGRESS)
        self._due = time.monotonic() + _SECONDS_BETWEEN_WRITES

    def update(self, describe: Callable[[], str]) -> None:
        if time.monotonic() < self._due:
            return
        line = " ".join(describe().split())
        if len(line) > _LONGEST_LINE:
            line = f"{line[:_LONGEST_LINE]}..."
        if line and line != self._shown:
            self._shown = line
            with (
                contextlib.suppress(DatabaseError),
                database.writing(self._context) as session,
            ):
                store(session, *self._place, line)
        self._due = time.monotonic() + _SECONDS_BETWEEN_WRITES

    def clear(self) -> None:
        if self._shown is not None:
            with contextlib.suppress(DatabaseError):
                database.write(
                    self._context,
                    lambda session: store(session, *self._place, None),
                )
            self._shown = None
