"""The v1 API, as the unattended work sees it."""

import contextlib
import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from oslo_config import cfg
from tacker import context as contexts
from tacker import objects
from tacker.common import coordination, exceptions
from tacker.conductor import conductor_server

from tacker_k8s_driver import conf
from tacker_k8s_driver.caching import cached_property
from tacker_k8s_driver.host import database, recovery
from tacker_k8s_driver.host.database import INSTANCES, OCCURRENCES
from tacker_k8s_driver.host.leases import Lease
from tacker_k8s_driver.host.occurrences import UNFINISHED, Occurrence
from tacker_k8s_driver.host.store import utc_now
from tacker_k8s_driver.host.unattended import apis
from tacker_k8s_driver.host.unattended.apis import RUNNING, STOPPED, OperationRow
from tacker_k8s_driver.host.unattended.troubles import Trouble
from tacker_k8s_driver.host.v1 import resumption
from tacker_k8s_driver.host.v1.cancel import Abandoned
from tacker_k8s_driver.host.v1.instance import V1Instance, load
from tacker_k8s_driver.host.v1.vims import Vims, vim_id_of
from tacker_k8s_driver.model.fields import Json

_COLUMNS = (
    OCCURRENCES.c.id,
    OCCURRENCES.c.vnf_instance_id,
    OCCURRENCES.c.operation_state,
    OCCURRENCES.c.start_time,
)
# A modify takes no lock, blocks nothing and may never end.
_COUNTS = (OCCURRENCES.c.deleted == 0, OCCURRENCES.c.operation != "MODIFY_INFO")
_IS_UP = (INSTANCES.c.deleted == 0, INSTANCES.c.instantiation_state == "INSTANTIATED")


def _is_our_driver_loaded() -> bool:
    """The built-in driver would take a repair for a heal, and restart Pods."""
    return conf.GROUP in cfg.CONF.tacker.vnflcm_infra_driver


class _CheckedInstance(V1Instance):
    """A VIM whose credentials cannot be had is a finding of the check."""

    def __init__(self, context: Any, vnf: Any, vims: Vims) -> None:
        super().__init__(context, vnf)
        self._vims = vims
        del self.access_info

    @cached_property
    def access_info(self) -> Mapping[str, Any]:  # type: ignore[override]
        return self._vims.access_info(self.context, self.vnf)


class V1Api:
    name, metadata = "v1", INSTANCES.c.vnf_metadata

    def __init__(self, conductor: Any) -> None:
        self._conductor, self._vims = conductor, Vims()

    def operations(self, context: Any, **among: Collection[str]) -> list[OperationRow]:
        query = apis.select_operations(_COLUMNS, among).where(*_COUNTS)
        return [OperationRow(*row) for row in database.read(context, query)]

    def _find(
        self, context: Any, operation_id: str, *states: str
    ) -> tuple[Occurrence, Any] | None:
        for row in self.operations(context, id=[operation_id]):
            for one in Occurrence.all_of(context, row.instance_id, *states):
                if one.id == operation_id:
                    return one, load(context, row.instance_id)
        return None

    def _is_ours(
        self, context: Any, vnf: Any, occurrence: Occurrence | None = None
    ) -> bool:
        vim_id = vim_id_of(vnf, occurrence)
        is_on_kubernetes = self._vims.may_be_kubernetes(context, vim_id, vnf.tenant_id)
        return _is_our_driver_loaded() and is_on_kubernetes

    def _is_our_operation(self, context: Any, occurrence: Occurrence, vnf: Any) -> bool:
        is_known = occurrence.operation in resumption.OPERATIONS
        return is_known and self._is_ours(context, vnf, occurrence)

    def run(self, context: Any, lease: Lease) -> None:
        for row in self.operations(context, id=[lease.operation_id]):
            # Whoever still has the lock may change what is read below.
            with coordination.COORDINATOR.get_lock(row.instance_id):
                pass
        if not (found := self._find(context, lease.operation_id, *RUNNING)):
            return
        occurrence, vnf = found
        if not self._is_our_operation(context, occurrence, vnf):
            self.give_up(context, occurrence.id, STOPPED)
            return
        if lease.notes:
            self._call(context, occurrence, vnf, lease)
            return
        # Who has asked is not known, so the request gets only the owner's rights.
        owner = contexts.Context(
            None, vnf.tenant_id, is_admin=bool(lease.repaired), overwrite=False
        )
        with contextlib.closing(owner.session):
            self._call(owner, occurrence, load(owner, vnf.id), lease)

    def _call(
        self, context: Any, occurrence: Occurrence, vnf: Any, lease: Lease
    ) -> None:
        if occurrence.state != "STARTING":  # Tacker knows a retry by this
            recovery.set_legacy_status(context, vnf.id, "ERROR")
        try:
            method, call = resumption.call_for(
                self._conductor, context, occurrence, vnf, lease.notes
            )
        except exceptions.TackerException as error:
            self.give_up(context, occurrence.id, f"{STOPPED}, and then: {error}")
            return
        with contextlib.suppress(Abandoned):
            run = getattr(conductor_server.Conductor, method)
            run(self._conductor, context, **call)

    def _enter(
        self, context: Any, occurrence: Occurrence, vnf: Any, state: str, **more: Any
    ) -> None:
        occurrence.update(state_entered_time=utc_now())
        self._conductor._send_lcm_op_occ_notification(
            context, occurrence.id, vnf, vnf, occurrence.operation, state, **more
        )

    def give_up(self, context: Any, operation_id: str, reason: str) -> None:
        if not (found := self._find(context, operation_id, *RUNNING)):
            return
        occurrence, vnf = found
        point = occurrence.error_point
        if self._is_our_operation(context, occurrence, vnf):
            point = recovery.safe_error_point(occurrence)
        if has_begun := occurrence.state != "STARTING":
            recovery.set_legacy_status(context, vnf.id, "ERROR")
        recovery.free(context, vnf.id)
        error = {"title": "", "status": 500, "detail": reason}
        occurrence.update(error=json.dumps(error))
        state = "FAILED_TEMP" if has_begun else "ROLLED_BACK"
        self._enter(context, occurrence, vnf, state, error=reason, error_point=point)

    def mark_failed(self, context: Any, operation_id: str) -> str:
        if found := self._find(context, operation_id, "FAILED_TEMP"):
            occurrence, vnf = found
            recovery.set_legacy_status(context, vnf.id, "ACTIVE")
            recovery.free(context, vnf.id)
            self._enter(context, occurrence, vnf, "FAILED", error=occurrence.error)
            return occurrence.error
        return ""

    def ask_for_heal(
        self, context: Any, instance_id: str, operation_id: str, request: Json
    ) -> bool:
        vnf, now = load(context, instance_id), utc_now()
        if vnfcs := V1Instance(context, vnf).vnfcs:  # or Tacker destroys every row
            request = request | {"vnfcInstanceId": [vnfcs[0].id]}
        is_idle = (INSTANCES.c.id == instance_id, INSTANCES.c.task_state.is_(None))
        claim = sa.update(INSTANCES).where(*is_idle, *_IS_UP)
        with database.writing(context) as session:
            if self.operations(context, instance_id=[instance_id], state=UNFINISHED):
                return False
            claim = claim.values(task_state="HEALING")
            if not session.connection().execute(claim).rowcount:
                return False
            objects.VnfLcmOpOcc(
                context=context,
                id=operation_id,
                vnf_instance_id=instance_id,
                tenant_id=vnf.tenant_id,
                operation="HEAL",
                operation_state="STARTING",
                operation_params=json.dumps(request),
                start_time=now,
                state_entered_time=now,
                is_automatic_invocation=True,
                is_cancel_pending=False,
                error_point=0,
            ).create()
        for occurrence in Occurrence.all_of(context, instance_id, "STARTING")[-1:]:
            notice = resumption.notification_of(self._conductor, occurrence, vnf.id)
            notice["isAutomaticInvocation"] = True
            self._conductor.send_notification(context, notice)
        return True

    def instantiated(self, context: Any) -> list[str]:
        query = sa.select(INSTANCES.c.id).where(*_IS_UP)
        found = database.read(context, query) if _is_our_driver_loaded() else []
        return [row.id for row in found]

    def instance(self, context: Any, instance_id: str) -> V1Instance | None:
        try:
            vnf = load(context, instance_id)
        except exceptions.VnfInstanceNotFound:
            return None
        is_up = vnf.instantiation_state == "INSTANTIATED"
        if not (is_up and self._is_ours(context, vnf)):
            return None
        return _CheckedInstance(context, vnf, self._vims)

    def set_alarms(
        self, context: Any, instance_id: str, lasting: Sequence[Trouble]
    ) -> None:
        """Tacker's fault management knows only v2 instances."""
