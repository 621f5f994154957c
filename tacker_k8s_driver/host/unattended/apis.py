"""What the unattended work needs of each of Tacker's two APIs."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Protocol

import sqlalchemy as sa

from tacker_k8s_driver.host.instance import Instance
from tacker_k8s_driver.host.leases import Lease
from tacker_k8s_driver.host.unattended.troubles import Trouble
from tacker_k8s_driver.model.fields import Json

RUNNING = ("STARTING", "PROCESSING", "ROLLING_BACK")
STOPPED = "the conductor that had this operation has stopped"


class OperationRow(NamedTuple):
    """The columns of an op-occ that both APIs have."""

    id: str
    instance_id: str
    state: str
    started: datetime


class Api(Protocol):
    name: str
    # The column of an instance's ``metadata``.
    metadata: Any

    def operations(self, context: Any, **among: Collection[str]) -> list[OperationRow]:
        """Return the op-occs that have one of the given values in each field."""

    def run(self, context: Any, lease: Lease) -> None:
        """Carry a running op-occ to its end, from wherever it stands."""

    def give_up(self, context: Any, operation_id: str, reason: str) -> None:
        """Fail a running op-occ, so that it can be retried or asked for again."""

    def mark_failed(self, context: Any, operation_id: str) -> str:
        """Do as the API's ``fail`` does, and return the op-occ's error."""

    def ask_for_heal(
        self, context: Any, instance_id: str, operation_id: str, request: Json
    ) -> bool:
        """Make an automatic op-occ in STARTING, unless the instance is busy."""

    def instantiated(self, context: Any) -> list[str]:
        """Return the ids of the instances that may be the driver's."""

    def instance(self, context: Any, instance_id: str) -> Instance | None:
        """Return None unless it is instantiated, and the driver's."""

    def set_alarms(
        self, context: Any, instance_id: str, lasting: Sequence[Trouble]
    ) -> None:
        """Raise one for each of these that has none, and clear the others."""


def select_operations(
    columns: Sequence[Any], among: Mapping[str, Collection[str]]
) -> sa.Select[Any]:
    """``columns`` has a table's column for each field of an ``OperationRow``."""
    by_field = dict(zip(OperationRow._fields, columns, strict=True))
    return sa.select(*columns).where(*(by_field[f].in_(among[f]) for f in among))
