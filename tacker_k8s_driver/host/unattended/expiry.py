"""Finds the operations that no conductor runs any more."""

import time
from typing import Any, NamedTuple

import sqlalchemy as sa

from tacker_k8s_driver.host import database
from tacker_k8s_driver.host.leases import SECONDS_TO_EXPIRE
from tacker_k8s_driver.host.occurrences import UNFINISHED
from tacker_k8s_driver.host.tables import LEASES
from tacker_k8s_driver.host.unattended.apis import RUNNING, Api, OperationRow

# Tacker has no index on an op-occ's state.
_SECONDS_BETWEEN_SEARCHES = 12


class Orphan(NamedTuple):
    api: Api
    operation: OperationRow
    # Its row, or None if its message was lost or a stock conductor has begun it.
    lease: Any


class Expiry:
    """Watches the operations of all conductors."""

    def __init__(self, apis: list[Api]) -> None:
        self._apis = apis
        # By op-occ, its last sign of life and when that was first seen.
        self._seen: dict[str, tuple[object, float]] = {}
        self._running: set[str] = set()
        self.ignored: set[str] = set()
        self._search_at = self._looked_at = 0.0

    def _find(self, context: Any, **among: Any) -> list[tuple[Api, OperationRow]]:
        return [
            (api, one) for api in self._apis for one in api.operations(context, **among)
        ]

    def _silent(self, leases: dict[str, Any]) -> set[str]:
        now, before = time.monotonic(), self._seen
        # After an outage of the database, nobody has had a chance to renew.
        if now - self._looked_at > SECONDS_TO_EXPIRE / 2:
            before = {}
        signs: dict[str, object] = dict.fromkeys(self._running - self.ignored)
        signs |= {one: (row.holder, row.renewals) for one, row in leases.items()}
        self._looked_at, self._seen = now, {}
        for one, sign in signs.items():
            is_same = one in before and before[one][0] == sign
            self._seen[one] = before[one] if is_same else (sign, now)
        return {
            one for one, (_, at) in self._seen.items() if now - at > SECONDS_TO_EXPIRE
        }

    def orphans(self, context: Any) -> list[Orphan]:
        """Also drops the leases of the operations that have ended."""
        if time.monotonic() >= self._search_at:
            self._running = {one.id for _, one in self._find(context, state=RUNNING)}
            self._search_at = time.monotonic() + _SECONDS_BETWEEN_SEARCHES
        leases = {r.operation_id: r for r in database.read(context, sa.select(LEASES))}
        if not (silent := self._silent(leases)):
            return []
        unfinished = self._find(context, id=silent, state=UNFINISHED)
        if ended := silent - {one.id for _, one in unfinished}:
            gone = sa.delete(LEASES).where(LEASES.c.operation_id.in_(sorted(ended)))
            database.execute(context, gone)
        return [
            Orphan(api, one, leases.get(one.id))
            for api, one in unfinished
            if one.state in RUNNING or (one.id in leases and leases[one.id].repaired)
        ]
