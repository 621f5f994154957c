"""What a dead conductor or a failed instantiate leaves, that no API call mends."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from oslo_config import cfg
from sqlalchemy.orm import Session
from tacker.common import coordination

from tacker_k8s_driver.host import database, instance_metadata
from tacker_k8s_driver.host.database import INSTANCES, LEGACY_VNFS
from tacker_k8s_driver.host.instance import Instance
from tacker_k8s_driver.host.occurrences import UNFINISHED, Occurrence
from tacker_k8s_driver.host.store import utc_now
from tacker_k8s_driver.host.v1.error_points import ErrorPoint
from tacker_k8s_driver.host.v1.instance import V1Instance
from tacker_k8s_driver.model.metadata import PROGRESS
from tacker_k8s_driver.model.problems import DriverError


@dataclass(frozen=True)
class Step:
    description: str
    take: Callable[[], None]


@contextlib.contextmanager
def locked(instance_id: str) -> Iterator[None]:
    """Hold the lock that a conductor holds for as long as it works on the instance."""
    coordination.COORDINATOR.start()
    try:
        lock = coordination.COORDINATOR.get_lock(instance_id)
        if not lock.acquire(blocking=False):
            raise DriverError(
                "a conductor is working on this instance; use the API's cancel"
            )
        try:
            yield
        finally:
            lock.release()
    finally:
        coordination.COORDINATOR.stop()


def safe_error_point(occurrence: Occurrence) -> int:
    """Return the lowest from which both retry and rollback do all that they should."""
    # Below 4 these two have written nothing, or must do their deleting again.
    lowest = ErrorPoint.AT_CLUSTER
    if occurrence.operation in ("HEAL", "SCALE"):
        lowest = ErrorPoint.BEFORE_CLUSTER
    return max(occurrence.error_point, lowest.value)


def set_legacy_status(context: Any, instance_id: str, status: str) -> None:
    statement = sa.update(LEGACY_VNFS).where(LEGACY_VNFS.c.id == instance_id)
    database.execute(context, statement.values(status=status))


def free(context: Any, instance_id: str) -> None:
    """Take from a v1 instance what says that an operation runs."""

    def clear(session: Session) -> None:
        this, column = INSTANCES.c.id == instance_id, INSTANCES.c.vnf_metadata
        session.execute(sa.update(INSTANCES).where(this).values(task_state=None))
        instance_metadata.store(session, column, instance_id, PROGRESS, None)

    database.write(context, clear)


def _fail(instance: V1Instance, occurrence: Occurrence) -> Step:
    waited = (utc_now() - occurrence.entered).total_seconds()
    if waited < (least := cfg.CONF.vnf_lcm.operation_timeout):
        raise DriverError(
            f"its operation has been {occurrence.state} for only {waited:.0f} s, and a "
            f"conductor may yet take it; try again after {least} s"
        )
    # Nothing was granted or done in STARTING, so there is nothing to retry.
    began = occurrence.state != "STARTING"
    state = "FAILED_TEMP" if began else "ROLLED_BACK"

    def take() -> None:
        with database.writing(instance.context):
            point = safe_error_point(occurrence) if began else occurrence.error_point
            occurrence.update(
                operation_state=state, state_entered_time=utc_now(), error_point=point
            )
            free(instance.context, instance.id)
            if began:
                set_legacy_status(instance.context, instance.id, "ERROR")

    then = "it can be retried or rolled back" if began else "it can be requested again"
    what = f"{occurrence.operation} {occurrence.id}"
    return Step(f"move {what} from {occurrence.state} to {state}, so that {then}", take)


def _raise_error_point(occurrence: Occurrence) -> Step:
    point = safe_error_point(occurrence)
    return Step(
        f"raise the error point of {occurrence.operation} {occurrence.id} from "
        f"{occurrence.error_point} to {point}, "
        "so that retry and rollback reach the driver",
        lambda: occurrence.update(error_point=point),
    )


def steps(instance: Instance) -> list[Step]:
    """Only tacker-k8s-conductor runs v2 operations, and it resumes them."""
    if not isinstance(instance, V1Instance):
        return []
    found = []
    for occurrence in Occurrence.blocking(instance.context, instance.id, *UNFINISHED):
        unreachable = occurrence.error_point == 0 or bool(instance.inventory)
        if occurrence.state != "FAILED_TEMP":
            found.append(_fail(instance, occurrence))
        elif unreachable and occurrence.error_point < safe_error_point(occurrence):
            found.append(_raise_error_point(occurrence))
    return found
