"""The op-occ of the running operation: its error point, parameters and cancel."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import sqlalchemy as sa

from tacker_k8s_driver.host import database
from tacker_k8s_driver.host.database import OCCURRENCES
from tacker_k8s_driver.model.problems import Cancelled

_BEGUN = ("PROCESSING", "ROLLING_BACK")
UNFINISHED = ("STARTING", *_BEGUN, "FAILED_TEMP")


@dataclass(frozen=True)
class Occurrence:
    context: Any
    id: str
    operation: str
    state: str
    error_point: int
    entered: datetime
    request: Any
    # As JSON within JSON, which is how Tacker stores it.
    stored_error: Any

    @classmethod
    def all_of(cls, context: Any, instance_id: str, *states: str) -> list[Self]:
        """Return an instance's op-occs, or those in some states, the oldest first."""
        columns = OCCURRENCES.c
        query = sa.select(
            columns.id,
            columns.operation,
            columns.operation_state,
            columns.error_point,
            columns.state_entered_time,
            columns.operation_params,
            columns.error,
            columns.start_time,
        ).where(columns.vnf_instance_id == instance_id, columns.deleted == 0)
        if states:
            query = query.where(columns.operation_state.in_(states))
        found = database.read(context, query)
        return [
            cls(context, *row[:-1]) for row in sorted(found, key=lambda row: row[-1])
        ]

    @classmethod
    def blocking(cls, context: Any, instance_id: str, *states: str) -> list[Self]:
        """A modify takes no lock, and so may run beside the operation."""
        found = cls.all_of(context, instance_id, *states)
        return [one for one in found if one.operation != "MODIFY_INFO"]

    @classmethod
    def running(cls, context: Any, instance_id: str) -> Self:
        if not (found := cls.blocking(context, instance_id, *_BEGUN)):
            raise Cancelled
        return found[-1]

    @property
    def body(self) -> dict[str, Any]:
        """The request as it was sent, unknown keys included."""
        is_text = isinstance(self.request, str)
        return dict(json.loads(self.request) if is_text else self.request)

    @property
    def error(self) -> str:
        return str(json.loads(self.stored_error or "{}").get("detail") or "")

    @property
    def additional_params(self) -> dict[str, Any]:
        body = self.body
        return dict(body.get("additionalParams") or body.get("additional_params") or {})

    def is_cancelled(self) -> bool:
        """Waits out an outage, so that no operation ends while Tacker cannot write."""
        query = sa.select(OCCURRENCES.c.operation_state).where(
            OCCURRENCES.c.id == self.id
        )
        states = [row.operation_state for row in database.read(self.context, query)]
        database.drop_dead_connection(self.context)
        return states != [self.state]

    def update(self, **columns: Any) -> None:
        """Tacker's own ``save()`` always writes the state, and could undo a cancel."""
        statement = sa.update(OCCURRENCES).where(OCCURRENCES.c.id == self.id)
        database.execute(self.context, statement.values(columns))
