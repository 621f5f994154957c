"""The v2 API, as the unattended work sees it."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa
from tacker.sol_refactored import objects
from tacker.sol_refactored.common import coordinate, exceptions
from tacker.sol_refactored.common import lcm_op_occ_utils as occurrences
from tacker.sol_refactored.common import vnf_instance_utils as instances
from tacker.sol_refactored.conductor.conductor_v2 import ConductorV2

from tacker_k8s_driver.host import database, leases
from tacker_k8s_driver.host.database import V2_INSTANCES, V2_OCCURRENCES
from tacker_k8s_driver.host.leases import Lease
from tacker_k8s_driver.host.occurrences import UNFINISHED
from tacker_k8s_driver.host.unattended import apis
from tacker_k8s_driver.host.unattended.apis import RUNNING, OperationRow
from tacker_k8s_driver.host.unattended.troubles import Trouble
from tacker_k8s_driver.host.v2 import alarms
from tacker_k8s_driver.host.v2.instance import V2Instance, is_on_kubernetes
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError

_COLUMNS = (
    V2_OCCURRENCES.c.id,
    V2_OCCURRENCES.c.vnfInstanceId,
    V2_OCCURRENCES.c.operationState,
    V2_OCCURRENCES.c.startTime,
)


def once_unlocked(work: Callable[[], object]) -> None:
    """Tacker waits ten seconds for the instance's lock, and then strands the op-occ."""
    while True:
        with contextlib.suppress(exceptions.OtherOperationInProgress):
            work()
            return
        if lease := leases.CURRENT.get():
            lease.check()


class V2Api:
    name, metadata = "v2", V2_INSTANCES.c.metadata

    def __init__(self, endpoint: Any) -> None:
        self._endpoint = endpoint

    def operations(self, context: Any, **among: Collection[str]) -> list[OperationRow]:
        query = apis.select_operations(_COLUMNS, among)
        return [OperationRow(*row) for row in database.read(context, query)]

    def run(self, context: Any, lease: Lease) -> None:
        lcmocc = occurrences.get_lcmocc(context, lease.operation_id)
        method = {
            "STARTING": ConductorV2.start_lcm_op_internal,
            "PROCESSING": ConductorV2._retry_lcm_op,
            "ROLLING_BACK": ConductorV2._rollback_lcm_op,
        }[lcmocc.operationState]
        if lcmocc.operationState != "STARTING":
            # Tacker insists on it, and stores another state before anything else.
            lcmocc.operationState = "FAILED_TEMP"
        once_unlocked(partial(method, self._endpoint, context, lcmocc))

    def _enter(self, context: Any, lcmocc: Any, state: str, *spent: Any) -> None:
        occurrences.update_lcmocc_status(lcmocc, state)
        with database.writing(context):
            lcmocc.update(context)
            for one in filter(None, spent):
                one.delete(context)
        inst = instances.get_inst(context, lcmocc.vnfInstanceId)
        endpoint = self._endpoint
        endpoint.nfvo_client.send_lcmocc_notification(
            context, lcmocc, inst, endpoint.endpoint
        )

    def give_up(self, context: Any, operation_id: str, reason: str) -> None:
        lcmocc = occurrences.get_lcmocc(context, operation_id)
        if lcmocc.operationState in RUNNING:
            self._endpoint._set_lcmocc_error(lcmocc, DriverError(reason))
            # Nothing was granted or done in STARTING, so there is nothing to retry.
            has_begun = lcmocc.operationState != "STARTING"
            self._enter(context, lcmocc, "FAILED_TEMP" if has_begun else "ROLLED_BACK")

    def mark_failed(self, context: Any, operation_id: str) -> str:
        lcmocc = occurrences.get_lcmocc(context, operation_id)
        grant = occurrences.get_grant_req_and_grant(context, lcmocc)
        self._enter(context, lcmocc, "FAILED", *grant)
        return str(lcmocc.error.detail) if lcmocc.get("error") else ""

    @coordinate.lock_vnf_instance("{instance_id}")  # type: ignore[untyped-decorator]
    def _create_if_idle(self, context: Any, instance_id: str, lcmocc: Any) -> bool:
        is_busy = self.operations(context, instance_id=[instance_id], state=UNFINISHED)
        if is_busy or not self.instance(context, instance_id):
            return False
        lcmocc.create(context)
        return True

    def ask_for_heal(
        self, context: Any, instance_id: str, operation_id: str, request: Json
    ) -> bool:
        lcmocc = occurrences.new_lcmocc(
            instance_id, "HEAL", request, auto_invocation=True
        )
        lcmocc.id = operation_id
        with contextlib.suppress(exceptions.OtherOperationInProgress):
            return bool(self._create_if_idle(context, instance_id, lcmocc))
        return False

    def instantiated(self, context: Any) -> list[str]:
        columns = V2_INSTANCES.c
        query = sa.select(columns.id).where(
            columns.instantiationState == "INSTANTIATED"
        )
        return [row.id for row in database.read(context, query)]

    def instance(self, context: Any, instance_id: str) -> V2Instance | None:
        inst = objects.VnfInstanceV2.get_by_id(context, instance_id)
        is_up = inst is not None and inst.instantiationState == "INSTANTIATED"
        if not (is_up and is_on_kubernetes(inst)):
            return None
        return V2Instance(context, inst, self._endpoint.nfvo_client)

    def set_alarms(
        self, context: Any, instance_id: str, lasting: Sequence[Trouble]
    ) -> None:
        alarms.reconcile(context, self._endpoint, instance_id, lasting)
