"""Gives each operation to one conductor, and stops a conductor that has lost it.

A lease is a counter, so the hosts' clocks need not agree.
"""

import contextlib
import contextvars
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from tacker.db import api

from tacker_k8s_driver.deadline import TICK_SECONDS
from tacker_k8s_driver.host import database
from tacker_k8s_driver.host.tables import LEASES
from tacker_k8s_driver.model.fields import Json

SECONDS_BETWEEN_RENEWALS = 4
# Several renewals in a row may be late on a busy host.
SECONDS_TO_EXPIRE = 30
# Its holder stops writing well before another conductor could begin.
_SECONDS_VALID = 20


class Interrupted(BaseException):
    """Passes Tacker's ``except Exception``, and leaves the op-occ to be taken up."""


class Lease:
    """``row`` is as it was stored, and ``asked_at`` a time from before that."""

    def __init__(self, row: Any, asked_at: float) -> None:
        self.operation_id, self.holder = row.operation_id, row.holder
        self.deaths: int = row.deaths
        self.repaired: list[str] = row.repaired
        self.notes: Json = row.notes
        # It was begun by another conductor, or by this one before a restart.
        self.is_taken_up = self.is_lost = False
        self.confirmed_at = asked_at

    def check(self) -> None:
        """Return only while no other conductor can have it. For any thread."""
        while not self.is_lost:
            if time.monotonic() - self.confirmed_at < _SECONDS_VALID:
                return
            time.sleep(TICK_SECONDS)
        raise Interrupted("another conductor has taken the operation up")


# That of the operation which this thread runs. The stock conductor has none.
CURRENT: contextvars.ContextVar[Lease | None] = contextvars.ContextVar(
    "lease", default=None
)


def _before_statement(_connection: Any, statement: Any, *_: Any) -> None:
    if getattr(statement, "is_dml", False) and (lease := CURRENT.get()):
        if database.is_outage(sys.exception()):
            # Tacker is about to record as a failure what a second try gets past.
            raise Interrupted("Tacker's database was not available")
        lease.check()


def guard_database() -> None:
    """Have every write of an operation, Tacker's own too, check its lease."""
    sa.event.listen(api.get_engine(), "before_execute", _before_statement)


def _of(operation_id: str) -> Any:
    return LEASES.c.operation_id == operation_id


def has_written(context: Any, operation_id: str) -> bool:
    """Say whether any try of an operation may have changed the cluster."""
    query = sa.select(LEASES.c.has_written).where(_of(operation_id))
    return all(row.has_written for row in database.read(context, query))


def note_write(context: Any, operation_id: str) -> None:
    statement = sa.update(LEASES).where(_of(operation_id)).values(has_written=True)
    database.execute(context, statement)


def _take(context: Any, operation_id: str, statement: Any) -> Lease | None:
    holder, asked_at = uuid.uuid4().hex, time.monotonic()
    with contextlib.suppress(database.Duplicate):
        database.execute(context, statement.values(holder=holder))
    # The count of rows would not tell, after a commit whose reply was lost.
    own = sa.select(LEASES).where(_of(operation_id), LEASES.c.holder == holder)
    return next((Lease(row, asked_at) for row in database.read(context, own)), None)


def take_first(
    context: Any,
    operation_id: str,
    notes: Json,
    *,
    has_written: bool = False,
    repaired: Sequence[str] = (),
) -> Lease | None:
    """Return None if a conductor has had the operation before."""
    statement = sa.insert(LEASES).values(
        operation_id=operation_id,
        renewals=0,
        deaths=0,
        has_written=has_written,
        repaired=list(repaired),
        notes=notes,
    )
    return _take(context, operation_id, statement)


def take_again(context: Any, operation_id: str, notes: Json) -> Lease | None:
    """For a retry or a rollback, which ends any try that is still under way."""
    statement = sa.update(LEASES).where(_of(operation_id)).values(deaths=0, notes=notes)
    # With no row, a stock conductor has made the try before.
    return _take(context, operation_id, statement) or take_first(
        context, operation_id, notes, has_written=True
    )


def take_expired(context: Any, seen: Any) -> Lease | None:
    """Return None if the row is no longer as it was ``seen``."""
    statement = sa.update(LEASES).where(
        _of(seen.operation_id),
        LEASES.c.holder == seen.holder,
        LEASES.c.renewals == seen.renewals,
    )
    return _take(
        context, seen.operation_id, statement.values(deaths=LEASES.c.deaths + 1)
    )


class HeldLeases:
    """Those of one conductor. Any thread may use it."""

    def __init__(self) -> None:
        self._held: set[Lease] = set()
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def holding(self, lease: Lease) -> Iterator[None]:
        with self._lock:
            self._held.add(lease)
        token = CURRENT.set(lease)
        try:
            yield
        finally:
            CURRENT.reset(token)
            with self._lock:
                self._held.discard(lease)

    def _change(self, context: Any, **values: Any) -> None:
        with self._lock:
            held, asked_at = list(self._held), time.monotonic()
        if not held:
            return
        own = (
            LEASES.c.operation_id.in_(sorted(lease.operation_id for lease in held)),
            LEASES.c.holder.in_([lease.holder for lease in held]),
        )
        with database.writing(context) as session:
            statement = sa.update(LEASES).values(renewals=LEASES.c.renewals + 1)
            session.execute(statement.where(*own).values(**values))
            holders = set(session.scalars(sa.select(LEASES.c.holder).where(*own)))
        for lease in held:
            lease.is_lost |= lease.holder not in holders
            lease.confirmed_at = asked_at

    def renew(self, context: Any) -> None:
        self._change(context)

    def excuse_death(self, context: Any) -> None:
        """A restart that somebody asked for says nothing against an operation."""
        self._change(context, deaths=LEASES.c.deaths - 1)
