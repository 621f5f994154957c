"""When each instance is due for a check, and which conductor makes it.

The times are the hosts' own. A clock that is ahead only takes more of the checks.
"""

import contextlib
import random
import time
import uuid
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from tacker_k8s_driver import conf
from tacker_k8s_driver.host import database, instance_metadata
from tacker_k8s_driver.host.tables import CHECKS
from tacker_k8s_driver.host.unattended.apis import Api
from tacker_k8s_driver.host.unattended.troubles import CheckHistory
from tacker_k8s_driver.model import metadata

_SECONDS_AFTER_OPERATION = 5


def _of(instance_id: str) -> Any:
    return CHECKS.c.vnf_instance_id == instance_id


def _add(context: Any, api: Api, instance_id: str, due: float) -> None:
    statement = sa.insert(CHECKS).values(
        vnf_instance_id=instance_id,
        api=api.name,
        due=due,
        holder="",
        was_operated=False,
        watch={},
    )
    with contextlib.suppress(database.Duplicate):
        database.execute(context, statement)


def enrol(context: Any, api: Api) -> None:
    """Spread the instances that no operation of ours has brought in over one round."""
    known = {r[0] for r in database.read(context, sa.select(CHECKS.c.vnf_instance_id))}
    for instance_id in set(api.instantiated(context)) - known:
        wait = random.uniform(0, conf.load().check_interval)
        _add(context, api, instance_id, time.time() + wait)


def note_operation(context: Any, api: Api, instance_id: str) -> None:
    """What was found before no longer holds, nor what a check under way will find."""
    interval = conf.load().check_interval
    due = time.time() + min(interval, _SECONDS_AFTER_OPERATION)
    statement = sa.update(CHECKS).where(_of(instance_id))

    def outdate(session: Session) -> None:
        if interval:
            session.execute(statement.values(due=due, holder="", was_operated=True))
        instance_metadata.store(
            session, api.metadata, instance_id, metadata.STATUS, None
        )

    if interval:
        _add(context, api, instance_id, due)
    database.write(context, outdate)


def note_repair(context: Any, instance_id: str, names: list[str], error: str) -> None:
    query = sa.select(CHECKS.c.watch).where(_of(instance_id)).with_for_update()
    with database.writing(context) as session:
        history = CheckHistory.of(session.scalar(query) or {})
        stored = history.after_repair(names, time.time(), error).to_stored()
        statement = sa.update(CHECKS).where(_of(instance_id))
        session.execute(statement.values(watch=stored, holder=""))


def claim(context: Any, count: int, seconds: float) -> list[Any]:
    """Return rows that were due. No other conductor takes them for that long."""
    now, holder, columns = time.time(), uuid.uuid4().hex, CHECKS.c
    # A row is also due if check_interval has been shortened since.
    horizon = now + 2 * max(seconds, conf.load().check_interval)
    is_due = (columns.due <= now) | (columns.due > horizon)
    query = sa.select(columns.vnf_instance_id).where(is_due).order_by(columns.due)
    if not (ids := [row[0] for row in database.read(context, query.limit(count))]):
        return []
    these = columns.vnf_instance_id.in_(ids)
    statement = sa.update(CHECKS).where(these, is_due)
    taken = statement.values(holder=holder, due=now + seconds)
    database.execute(context, taken)
    own = sa.select(CHECKS).where(these, columns.holder == holder)
    return database.read(context, own)


def _still_claimed(row: Any) -> Any:
    return _of(row.vnf_instance_id) & (CHECKS.c.holder == row.holder)


def finish(session: Session, row: Any, **values: Any) -> bool:
    """Say whether the claim has held. If not, nothing is stored."""
    statement = sa.update(CHECKS).where(_still_claimed(row)).values(**values)
    return bool(session.connection().execute(statement).rowcount)


def drop(context: Any, row: Any) -> None:
    statement = sa.delete(CHECKS).where(_still_claimed(row))
    database.execute(context, statement)


def forget(context: Any, instance_id: str) -> None:
    """A check that is under way then stores nothing."""
    statement = sa.delete(CHECKS).where(_of(instance_id))
    database.execute(context, statement)
