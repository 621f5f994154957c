"""Tacker's conductor, with our v2 endpoint, and a lease on each v1 operation."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tacker.conductor import conductor_server
from tacker.sol_refactored.conductor import conductor_rpc_v2
from tacker.sol_refactored.objects.base import TackerObjectSerializer

from tacker_k8s_driver import conf
from tacker_k8s_driver.host import garbage, known_tackers, leases, tables
from tacker_k8s_driver.host.unattended import metrics, threads
from tacker_k8s_driver.host.unattended.apis import Api
from tacker_k8s_driver.host.unattended.checks import Checks
from tacker_k8s_driver.host.unattended.supervisor import Supervisor
from tacker_k8s_driver.host.v1 import resumption
from tacker_k8s_driver.host.v1.api import V1Api
from tacker_k8s_driver.host.v2 import store
from tacker_k8s_driver.host.v2.api import V2Api
from tacker_k8s_driver.host.v2.endpoint import Endpoint

_SECONDS_BETWEEN_SWEEPS = 3600


class Conductor(conductor_server.Conductor):  # type: ignore[misc]
    """Its public methods can be called through the message queue, by keyword."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        known_tackers.check(is_allowed=conf.load().allow_unknown_tacker)
        tables.check_present()
        super().__init__(*arguments, **options)
        self._supervisor, self._api = Supervisor(), V1Api(self)

    def initialize_service_hook(self, service: Any) -> None:
        """Only one endpoint may be made, since each starts the synchronization."""
        endpoint = Endpoint(self._supervisor)
        for topic in (
            conductor_rpc_v2.TOPIC_CONDUCTOR_V2,
            conductor_rpc_v2.TOPIC_PROMETHEUS_PLUGIN,
        ):
            service.conn.create_consumer(
                topic, [endpoint], serializer=TackerObjectSerializer()
            )
        apis: list[Api] = [self._api, V2Api(endpoint)]
        self._supervisor.start(apis)
        Checks(apis, self._supervisor).start()
        threads.repeat(
            "The sweep of inventories",
            store.forget_deleted_instances,
            _SECONDS_BETWEEN_SWEEPS,
        )
        metrics.serve()
        garbage.spare_what_is_imported()

    def stop(self) -> None:
        self._supervisor.stop()
        super().stop()

    def _leased(self, method: Callable[..., None], context: Any, **call: Any) -> None:
        row = call.get("vnf_dict") or call["vnf_info"]
        operation_id = call.get("vnf_lcm_op_occs_id") or row["vnf_lcm_op_occ"].id
        for operation in self._api.operations(context, id=[operation_id]):
            self._supervisor.run_requested(
                context,
                self._api,
                operation,
                partial(method, context, **call),
                # That of a rollback has no such key.
                is_retry=row.get("before_error_point") != 0,
                notes=resumption.notes_on(row),
            )

    def instantiate(self, context: Any, **call: Any) -> None:
        self._leased(super().instantiate, context, **call)

    def terminate(self, context: Any, **call: Any) -> None:
        self._leased(super().terminate, context, **call)

    def heal(self, context: Any, **call: Any) -> None:
        self._leased(super().heal, context, **call)

    def scale(self, context: Any, **call: Any) -> None:
        self._leased(super().scale, context, **call)

    def rollback(self, context: Any, **call: Any) -> None:
        self._leased(super().rollback, context, **call)

    def change_ext_conn(self, context: Any, **call: Any) -> None:
        self._leased(super().change_ext_conn, context, **call)

    def _send_lcm_op_occ_notification(self, *arguments: Any, **options: Any) -> None:
        if (lease := leases.CURRENT.get()) and lease.repaired:
            options["is_automatic_invocation"] = True
        super()._send_lcm_op_occ_notification(*arguments, **options)
