"""Keeps a line on the running operation in the instance's ``metadata``."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

from tacker_k8s_driver.host import database, instance_metadata
from tacker_k8s_driver.host.database import DatabaseError
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.metadata import PROGRESS

_SECONDS_BETWEEN_WRITES = 2
_LONGEST_LINE = 250


class ProgressLine:
    """A line that cannot be written never fails the operation."""

    def __init__(
        self, context: Any, column: Any, instance_id: str, metadata: Json | None
    ) -> None:
        self._context, self._place = context, (column, instance_id, PROGRESS)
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
                instance_metadata.store(session, *self._place, line)
        self._due = time.monotonic() + _SECONDS_BETWEEN_WRITES

    def clear(self) -> None:
        if self._shown is not None:
            with contextlib.suppress(DatabaseError):
                database.write(
                    self._context,
                    lambda session: instance_metadata.store(
                        session, *self._place, None
                    ),
                )
            self._shown = None
