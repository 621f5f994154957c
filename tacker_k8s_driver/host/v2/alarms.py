"""A SOL 003 alarm for each trouble that lasts, in Tacker's fault management."""

import contextlib
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from tacker import context as contexts
from tacker.sol_refactored import objects
from tacker.sol_refactored.common import exceptions, fm_alarm_utils

from tacker_k8s_driver.host import database
from tacker_k8s_driver.host.database import ALARMS
from tacker_k8s_driver.host.unattended.troubles import CLUSTER, UNREADABLE, Trouble

# It tells our alarms from those of Tacker's Prometheus plugin.
FAULT_TYPE = "tacker-k8s-driver"


def _id(instance_id: str, trouble: Trouble) -> str:
    """The same on every conductor, so that no trouble gets a second alarm."""
    name = f"{instance_id}/{trouble.subject}/{trouble.state}/{trouble.since:.0f}"
    return str(uuid.uuid5(uuid.NAMESPACE_URL, name))


def _raised(instance_id: str, trouble: Trouble, url: str) -> Any:
    is_of_service = trouble.state not in ("changed", "replaced")
    # One that is replaced is probably empty.
    is_of_service |= trouble.subject.startswith("PersistentVolume")
    is_of_link = (trouble.subject, trouble.state) == (CLUSTER, UNREADABLE)
    alarm = objects.AlarmV1(
        id=_id(instance_id, trouble),
        managedObjectId=instance_id,
        alarmRaisedTime=datetime.now(UTC),
        eventTime=datetime.fromtimestamp(trouble.since, UTC),
        ackState="UNACKNOWLEDGED",
        perceivedSeverity="MAJOR" if is_of_service else "WARNING",
        eventType="COMMUNICATIONS_ALARM" if is_of_link else "PROCESSING_ERROR_ALARM",
        faultType=FAULT_TYPE,
        # Its column has 255 characters.
        probableCause=f"{trouble.subject[:200]} is {trouble.state}",
        faultDetails=list(filter(None, (trouble.subject, trouble.detail))),
        isRootCause=False,
    )
    alarm._links = fm_alarm_utils.make_alarm_links(alarm, url)
    return alarm


def _cleared(context: Any, alarm_id: str) -> Any:
    alarm = fm_alarm_utils.get_alarm(context, alarm_id)
    alarm.alarmClearedTime = alarm.alarmChangedTime = datetime.now(UTC)
    alarm.perceivedSeverity = "CLEARED"
    return alarm


def reconcile(
    context: Any, endpoint: Any, instance_id: str, lasting: Sequence[Trouble]
) -> None:
    query = sa.select(ALARMS.c.id).where(
        ALARMS.c.managedObjectId == instance_id,
        ALARMS.c.faultType == FAULT_TYPE,
        ALARMS.c.alarmClearedTime.is_(None),
    )
    standing = {row.id for row in database.read(context, query)}
    wanted = {_id(instance_id, trouble): trouble for trouble in lasting}
    changed = [_cleared(context, one) for one in standing - wanted.keys()]
    changed += [
        _raised(instance_id, trouble, endpoint.endpoint)
        for one, trouble in wanted.items()
        if one not in standing
    ]
    for alarm in changed:
        # Tacker begins a transaction on the context, which must have none.
        own = contexts.get_admin_context()
        # It has stored the alarm of a deleted instance, and can tell nobody.
        with (
            contextlib.closing(own.session),
            contextlib.suppress(exceptions.VnfInstanceNotFound),
        ):
            endpoint.store_alarm_info(own, alarm)
