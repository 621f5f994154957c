"""Tacker's conductor, with our driver behind its v2 endpoint."""

import contextlib
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

from tacker import context as contexts
from tacker.conductor import conductor_server
from tacker.sol_refactored.common import coordinate, exceptions
from tacker.sol_refactored.common import lcm_op_occ_utils as occurrences
from tacker.sol_refactored.common import vnf_instance_utils as instances
from tacker.sol_refactored.conductor import conductor_rpc_v2, conductor_v2
from tacker.sol_refactored.objects.base import TackerObjectSerializer

from tacker_k8s_driver import conf
from tacker_k8s_driver.host.instance import LOG
from tacker_k8s_driver.host.v2 import known_tackers, leases, peers, store, tables
from tacker_k8s_driver.host.v2.driver import Driver
from tacker_k8s_driver.model.problems import DriverError

_SECONDS_BETWEEN_PROBES = 60
_SECONDS_BETWEEN_SWEEPS = 3600
_STOPPED = "the conductor that had this operation has stopped"


def _repeat(task: Callable[[Any], None], seconds: float) -> None:
    """Each task has a thread, so that one that waits holds up no other."""

    def loop() -> None:
        time.sleep(leases.SECONDS_BETWEEN_RENEWALS)
        while True:
            try:
                task(contexts.get_admin_context())
            except Exception as error:  # whatever the database or the queue raises
                LOG.warning("%s failed, and will be repeated: %s", task.__name__, error)
            time.sleep(seconds)

    threading.Thread(target=loop, name=task.__name__, daemon=True).start()


class Endpoint(conductor_v2.ConductorV2):  # type: ignore[misc]
    """Its public methods can be called through the message queue."""

    def __init__(self) -> None:
        super().__init__()
        self.vnflcm_driver = Driver()
        self._id, self._leases = str(uuid.uuid4()), leases.Leases()
        self._expiry = leases.Expiry(contexts.get_admin_context())
        _repeat(self._leases.renew, leases.SECONDS_BETWEEN_RENEWALS)
        _repeat(self._fail_abandoned_operations, leases.SECONDS_BETWEEN_RENEWALS)
        _repeat(self._look_for_stock_conductor, _SECONDS_BETWEEN_PROBES)
        _repeat(store.forget_deleted_instances, _SECONDS_BETWEEN_SWEEPS)

    def is_tacker_k8s_conductor(self, _context: Any) -> str:
        return self._id

    def _look_for_stock_conductor(self, context: Any) -> None:
        if peers.has_stock_conductor(context):
            LOG.error(
                "A stock tacker-conductor shares the message queue, and runs a share "
                "of the v2 operations with Tacker's own drivers. Stop it, and start "
                "tacker-k8s-conductor in its place."
            )

    def _change_lcm_op_state(self) -> None:
        """Tacker would now fail the running operations of every conductor."""

    def _fail_abandoned_operations(self, context: Any) -> None:
        try:
            expired = self._expiry.expired(context)
        except DriverError:
            self._expiry.restart()
            raise
        for operation_id in expired:
            lcmocc = occurrences.get_lcmocc(context, operation_id)
            # A stock conductor takes no lease, but it holds the lock.
            with contextlib.suppress(exceptions.OtherOperationInProgress):
                self._fail_abandoned(context, lcmocc.vnfInstanceId, operation_id)

    @coordinate.lock_vnf_instance("{instance_id}")  # type: ignore[untyped-decorator]
    def _fail_abandoned(
        self, context: Any, instance_id: str, operation_id: str
    ) -> None:
        lcmocc = occurrences.get_lcmocc(context, operation_id)
        if lcmocc.operationState not in leases.RUNNING:
            return
        # Nothing was granted or done in STARTING, so there is nothing to retry.
        state = "ROLLED_BACK" if lcmocc.operationState == "STARTING" else "FAILED_TEMP"
        LOG.warning(
            "[VNF instance %s] %s is %s: %s", instance_id, operation_id, state, _STOPPED
        )
        occurrences.update_lcmocc_status(lcmocc, state)
        self._set_lcmocc_error(lcmocc, DriverError(_STOPPED))
        lcmocc.update(context)
        inst = instances.get_inst(context, instance_id)
        self.nfvo_client.send_lcmocc_notification(context, lcmocc, inst, self.endpoint)

    def start_lcm_op_internal(self, context: Any, lcmocc: Any) -> None:
        with self._leases.holding(context, lcmocc.id, is_new=True):
            super().start_lcm_op_internal(context, lcmocc)

    def _modify_vnfinfo(self, context: Any, lcmocc: Any) -> None:
        with self._leases.holding(context, lcmocc.id, is_new=True):
            super()._modify_vnfinfo(context, lcmocc)

    def _retry_lcm_op(self, context: Any, lcmocc: Any) -> None:
        with self._leases.holding(context, lcmocc.id, is_new=False):
            super()._retry_lcm_op(context, lcmocc)

    def _rollback_lcm_op(self, context: Any, lcmocc: Any) -> None:
        with self._leases.holding(context, lcmocc.id, is_new=False):
            super()._rollback_lcm_op(context, lcmocc)


class Conductor(conductor_server.Conductor):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        known_tackers.check(is_allowed=conf.load().allow_unknown_tacker)
        tables.check_present()
        super().__init__(*arguments, **options)

    def initialize_service_hook(self, service: Any) -> None:
        """Only one endpoint may be made, since each starts the synchronization."""
        endpoints = [Endpoint()]
        for topic in (
            conductor_rpc_v2.TOPIC_CONDUCTOR_V2,
            conductor_rpc_v2.TOPIC_PROMETHEUS_PLUGIN,
        ):
            service.conn.create_consumer(
                topic, endpoints, serializer=TackerObjectSerializer()
            )
