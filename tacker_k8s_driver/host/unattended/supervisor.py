"""Runs each operation under a lease, and takes up those of a conductor that died."""

import contextlib
import threading
import uuid
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from tacker import context as contexts
from tacker.common import coordination

from tacker_k8s_driver.host import leases
from tacker_k8s_driver.host.instance import LOG
from tacker_k8s_driver.host.leases import Interrupted, Lease
from tacker_k8s_driver.host.store import utc_now
from tacker_k8s_driver.host.unattended import check_rows, metrics, peers, threads
from tacker_k8s_driver.host.unattended.apis import RUNNING, STOPPED, Api, OperationRow
from tacker_k8s_driver.host.unattended.expiry import Expiry, Orphan
from tacker_k8s_driver.model.fields import Json

_MOST_DEATHS = 3
# With no lease, an older one may have been stranded and long since worked around.
_OLDEST_UNLEASED = timedelta(hours=1)
_SECONDS_BETWEEN_PROBES = 60
# An automatic repair keeps people's requests out, so it does not wait long.
_SECONDS_TO_REPAIR = 30
_REQUESTER = "requester"


def _requester_of(context: Any) -> Json:
    """Whoever takes the operation up gets these rights, and no token."""
    keys = ("user_id", "tenant_id", "is_admin", "roles")
    return {_REQUESTER: {key: getattr(context, key) for key in keys}}


def _is_locked(instance_id: str) -> bool:
    lock = coordination.COORDINATOR.get_lock(instance_id)
    if is_free := lock.acquire(blocking=False):
        lock.release()
    return not is_free


class Supervisor:
    def __init__(self) -> None:
        self._held = leases.HeldLeases()
        self._has_stock_peer = False
        self.stopping = threading.Event()

    def start(self, apis: list[Api]) -> None:
        leases.guard_database()
        often = leases.SECONDS_BETWEEN_RENEWALS
        threads.repeat("The renewal of leases", self._held.renew, often)
        search, until = partial(self._take_up_orphans, Expiry(apis)), self.stopping
        threads.repeat("The search for orphans", search, often, until)
        threads.repeat(
            "The probe of the queue", self._probe, _SECONDS_BETWEEN_PROBES, until
        )

    def stop(self) -> None:
        """What runs goes on until the process ends."""
        if not self.stopping.is_set():
            self.stopping.set()
            threads.start("The notice of a restart", self._held.excuse_death)

    def _probe(self, context: Any) -> None:
        self._has_stock_peer = peers.has_stock_conductor(context)
        if self._has_stock_peer:
            LOG.error(
                "A stock tacker-conductor shares the message queue. It runs a share of "
                "the v2 operations with Tacker's own drivers, and no operation is "
                "resumed while it is there. Start tacker-k8s-conductor in its place."
            )

    def _under(
        self,
        lease: Lease,
        context: Any,
        api: Api,
        instance_id: str,
        work: Callable[[], object],
    ) -> None:
        """``work`` may leave a transaction of ``context`` open, with rows locked."""
        own = contexts.get_admin_context()
        try:
            with self._held.holding(lease), contextlib.closing(own.session):
                with contextlib.closing(context.session):
                    work()
                if lease.repaired:
                    self._settle(own, api, lease)
        except Interrupted as reason:
            LOG.warning("Operation %s is left: %s", lease.operation_id, reason)
        finally:
            if not lease.is_lost:
                check_rows.note_operation(own, api, instance_id)

    def _settle(self, context: Any, api: Api, lease: Lease) -> None:
        """In FAILED_TEMP a repair would block the instance until somebody came."""
        for one in api.operations(context, id=[lease.operation_id]):
            error = "" if one.state == "COMPLETED" else f"it ended {one.state}"
            if one.state == "FAILED_TEMP":
                error = api.mark_failed(context, one.id) or error
            check_rows.note_repair(context, one.instance_id, lease.repaired, error)
            metrics.REPAIRS.labels("failed" if error else "completed").inc()

    def run_requested(
        self,
        context: Any,
        api: Api,
        operation: OperationRow,
        work: Callable[[], object],
        *,
        is_retry: bool,
        notes: Json | None = None,
    ) -> None:
        """Run what came by the queue, unless a conductor has not waited for that."""
        notes, lease = _requester_of(context) | (notes or {}), None
        if is_retry and operation.state == "FAILED_TEMP":
            lease = leases.take_again(context, operation.id, notes)
        elif not is_retry and operation.state in RUNNING:
            lease = leases.take_first(context, operation.id, notes)
        if lease:
            self._under(lease, context, api, operation.instance_id, work)
        else:
            LOG.info("Operation %s has been taken already", operation.id)

    def repair(
        self, context: Any, api: Api, instance_id: str, names: Sequence[str]
    ) -> None:
        operation_id = str(uuid.uuid4())
        params = {"update": {"only": list(names)}, "ready_timeout": _SECONDS_TO_REPAIR}
        request = {"cause": "drift", "additionalParams": params}
        lease = leases.take_first(context, operation_id, {}, repaired=names)
        if lease and api.ask_for_heal(context, instance_id, operation_id, request):
            work = partial(api.run, context, lease)
            self._under(lease, context, api, instance_id, work)

    def _take_up_orphans(self, expiry: Expiry, context: Any) -> None:
        # A stock conductor shows no sign of life, and its lock may be on another host.
        for orphan in () if self._has_stock_peer else expiry.orphans(context):
            name = f"The resumption of {orphan.operation.id}"
            threads.start(name, partial(self._take_up, expiry, orphan))

    def _take_up(self, expiry: Expiry, orphan: Orphan, context: Any) -> None:
        api, operation, reason = orphan.api, orphan.operation, ""
        if orphan.lease:
            lease = leases.take_expired(context, orphan.lease)
        else:
            others = api.operations(context, instance_id=[operation.instance_id])
            if utc_now() - operation.started > _OLDEST_UNLEASED:
                if any(one.started > operation.started for one in others):
                    expiry.ignored.add(operation.id)
                    return
                reason = f"{STOPPED}, too long ago to go on with it"
            if _is_locked(operation.instance_id):
                return
            has_begun = operation.state != "STARTING"
            lease = leases.take_first(context, operation.id, {}, has_written=has_begun)
        if not lease:
            return
        if lease.deaths >= _MOST_DEATHS:
            reason = f"{_MOST_DEATHS} conductors have stopped while they had it"
        lease.is_taken_up = operation.state != "STARTING"
        work = partial(self._go_on, context, api, lease, reason)
        self._under(lease, context, api, operation.instance_id, work)

    def _go_on(self, context: Any, api: Api, lease: Lease, reason: str) -> None:
        """``reason`` is why it must fail instead."""
        if not api.operations(context, id=[lease.operation_id], state=RUNNING):
            return
        if reason:
            LOG.warning("Operation %s is given up: %s", lease.operation_id, reason)
            metrics.GIVEN_UP.inc()
            api.give_up(context, lease.operation_id, reason)
            return
        LOG.warning("Operation %s is resumed, since %s", lease.operation_id, STOPPED)
        metrics.RESUMED.inc()
        if requester := lease.notes.get(_REQUESTER):
            context = contexts.Context(**requester, overwrite=False)
        with contextlib.closing(context.session):
            api.run(context, lease)
