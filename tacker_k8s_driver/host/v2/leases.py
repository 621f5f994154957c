"""Shows other conductors that an operation is alive, and finds those that are not.

A lease is a counter, so the hosts' clocks need not agree.
"""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from tacker_k8s_driver.host import database
from tacker_k8s_driver.host.database import V2_OCCURRENCES
from tacker_k8s_driver.host.v2.tables import LEASES

SECONDS_BETWEEN_RENEWALS = 4
# Several renewals in a row may be late on a busy host.
_SECONDS_TO_EXPIRE = 30
RUNNING = ("STARTING", "PROCESSING", "ROLLING_BACK")
_RENEWAL = sa.update(LEASES).values(renewals=LEASES.c.renewals + 1)


def has_written(context: Any, operation_id: str) -> bool:
    """Say whether any try of an operation may have changed the cluster."""
    query = sa.select(LEASES.c.has_written).where(LEASES.c.operation_id == operation_id)
    return all(row.has_written for row in database.read(context, query))


def note_write(context: Any, operation_id: str) -> None:
    statement = sa.update(LEASES).where(LEASES.c.operation_id == operation_id)
    database.write(context, lambda s: s.execute(statement.values(has_written=True)))


def _states(context: Any, condition: Any) -> dict[str, str]:
    columns = V2_OCCURRENCES.c
    query = sa.select(columns.id, columns.operationState).where(condition)
    with database.reading(context) as session:
        return {row.id: row.operationState for row in session.execute(query)}


class Leases:
    """Those that one conductor holds. Any thread may use it."""

    def __init__(self) -> None:
        self._held: Counter[str] = Counter()
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def holding(
        self, context: Any, operation_id: str, *, is_new: bool
    ) -> Iterator[None]:
        def take(session: Session) -> None:
            this = LEASES.c.operation_id == operation_id
            if session.scalar(sa.select(LEASES.c.operation_id).where(this)):
                session.execute(_RENEWAL.where(this))
            else:  # unless it is new, a stock conductor has begun it
                row = operation_id, 0, not is_new
                session.execute(sa.insert(LEASES).values(row))

        database.write(context, take)
        with self._lock:
            self._held += Counter([operation_id])
        try:
            yield
        finally:
            with self._lock:
                self._held -= Counter([operation_id])

    def renew(self, context: Any) -> None:
        with self._lock:
            ids = sorted(self._held)
        if ids:
            with database.writing(context) as session:
                session.execute(_RENEWAL.where(LEASES.c.operation_id.in_(ids)))


class Expiry:
    """Watches the running operations of all conductors."""

    def __init__(self, context: Any) -> None:
        # Only these are judged with no lease. A later one may just wait in the queue.
        self._from_before = set(
            _states(context, V2_OCCURRENCES.c.operationState.in_(RUNNING))
        )
        self._seen: dict[str, tuple[int | None, float]] = {}

    def restart(self) -> None:
        """Call after an outage of the database, in which nobody could renew."""
        self._seen.clear()

    def expired(self, context: Any) -> list[str]:
        """Also drops the leases of the operations that have ended."""
        with database.reading(context) as session:
            query = sa.select(LEASES.c.operation_id, LEASES.c.renewals)
            renewals = {row[0]: row[1] for row in session.execute(query)}
        ids = renewals.keys() | self._from_before
        states = _states(context, V2_OCCURRENCES.c.id.in_(ids)) if ids else {}
        running = {one for one, state in states.items() if state in RUNNING}
        self._from_before &= running
        if ended := [
            one for one in renewals if states.get(one) not in (*RUNNING, "FAILED_TEMP")
        ]:
            with database.writing(context) as session:
                session.execute(
                    sa.delete(LEASES).where(LEASES.c.operation_id.in_(ended))
                )
        now, before = time.monotonic(), self._seen
        self._seen = {
            one: before[one]
            if one in before and before[one][0] == renewals.get(one)
            else (renewals.get(one), now)
            for one in running
        }
        return [
            one
            for one, (_, since) in self._seen.items()
            if now - since > _SECONDS_TO_EXPIRE
        ]
