"""Tacker's v2 endpoint, with our driver behind it and a lease on each operation."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from tacker.sol_refactored.conductor import conductor_v2

from tacker_k8s_driver.host.unattended.apis import OperationRow
from tacker_k8s_driver.host.unattended.supervisor import Supervisor
from tacker_k8s_driver.host.v2.api import V2Api, once_unlocked
from tacker_k8s_driver.host.v2.driver import Driver


class Endpoint(conductor_v2.ConductorV2):  # type: ignore[misc]
    """Its public methods can be called through the message queue."""

    def __init__(self, supervisor: Supervisor) -> None:
        super().__init__()
        self.vnflcm_driver = Driver(self)
        self._id, self._supervisor = str(uuid.uuid4()), supervisor

    def is_tacker_k8s_conductor(self, _context: Any) -> str:
        return self._id

    def _change_lcm_op_state(self) -> None:
        """Tacker would now fail the running operations of every conductor."""

    def _leased(
        self, method: Callable[..., None], context: Any, lcmocc: Any, *, is_retry: bool
    ) -> None:
        operation = OperationRow(
            lcmocc.id, lcmocc.vnfInstanceId, lcmocc.operationState, lcmocc.startTime
        )
        work = partial(once_unlocked, partial(method, context, lcmocc))
        self._supervisor.run_requested(
            context, V2Api(self), operation, work, is_retry=is_retry
        )

    def start_lcm_op_internal(self, context: Any, lcmocc: Any) -> None:
        self._leased(super().start_lcm_op_internal, context, lcmocc, is_retry=False)

    def _modify_vnfinfo(self, context: Any, lcmocc: Any) -> None:
        self._leased(super()._modify_vnfinfo, context, lcmocc, is_retry=False)

    def _retry_lcm_op(self, context: Any, lcmocc: Any) -> None:
        self._leased(super()._retry_lcm_op, context, lcmocc, is_retry=True)

    def _rollback_lcm_op(self, context: Any, lcmocc: Any) -> None:
        self._leased(super()._rollback_lcm_op, context, lcmocc, is_retry=True)
