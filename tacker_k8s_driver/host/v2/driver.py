"""Tacker's v2 lifecycle driver, with our engine for Kubernetes and Helm VIMs.

Each method of Tacker's mixes its choice of driver with bookkeeping, which an override
must repeat. ``known_tackers`` guards against a change in those.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from sqlalchemy.orm import Session
from tacker import context as contexts
from tacker.sol_refactored.common import exceptions
from tacker.sol_refactored.conductor.vnflcm_driver_v2 import VnfLcmDriverV2

from tacker_k8s_driver import conf
from tacker_k8s_driver.host import database, leases, outcomes, package_usage
from tacker_k8s_driver.host.unattended import check_rows
from tacker_k8s_driver.host.unattended.apis import STOPPED
from tacker_k8s_driver.host.v2 import alarms, lifecycle, update
from tacker_k8s_driver.host.v2 import info as infos
from tacker_k8s_driver.host.v2.call import Call
from tacker_k8s_driver.host.v2.instance import (
    V2Instance,
    info_of,
    is_on_kubernetes,
    set_info,
)
from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package import v2_updates
from tacker_k8s_driver.package.request import FILES
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.rules.replicas import ReplicaPolicy

_PROPERTIES = "vnfConfigurableProperties"


class CnfDriver(VnfLcmDriverV2):  # type: ignore[misc]
    """Serves one try or one rollback. Its parent runs the package's scripts."""

    def __init__(self, nfvo_client: Any, context: Any, inst: Any) -> None:
        self.nfvo_client, self._context, self._inst = nfvo_client, context, inst
        self._vnfd_id = inst.vnfdId
        # Of the package that an update moves to: its id, and Tacker's reading of it.
        self._held: str | None = None
        self._new_vnfd: Any = None
        # Tacker would carry the old aspects over to a new package.
        self._new_levels: ReplicaPolicy | None = None
        # A modify whose package changes the cluster by a script, which goes first.
        self._after_script: tuple[Call, Update] | None = None
        self.after_scripts = ExitStack()

    def _call(self, lcmocc: Any) -> Call:
        return Call(self._context, lcmocc, self._inst, self.nfvo_client)

    def _change_usage(self, change: Callable[[Session], None]) -> None:
        if self.nfvo_client.is_local:
            database.write(self._context, change)

    def hold(self, vnfd_id: str) -> None:
        if vnfd_id != self._vnfd_id:
            self._held = vnfd_id
            self._change_usage(lambda session: package_usage.use(session, vnfd_id))

    def _release(self, vnfd_id: str | None) -> None:
        """Tacker's record still has the instance at its old package."""
        if vnfd_id:
            self._change_usage(
                lambda s: package_usage.refresh(
                    s, [vnfd_id], self._inst.id, is_leaving=vnfd_id == self._vnfd_id
                )
            )

    def move_to(self, vnfd_id: str) -> None:
        if self._new_vnfd or vnfd_id != self._inst.vnfdId:
            self._inst.vnfdId = vnfd_id
            new = self._new_vnfd or self.nfvo_client.get_vnfd(self._context, vnfd_id)
            self._modify_inst_vnfd_id(self._context, self._inst, new)

    def process(self, context: Any, lcmocc: Any, inst: Any, *rest: Any) -> None:
        try:
            with self.after_scripts:
                super().process(context, lcmocc, inst, *rest)
                if self._after_script:
                    self._follow_script(*self._after_script)
        except Exception:
            self._release(self._held)
            raise
        if policy := self._new_levels:
            levels = policy.levels, policy.flavour.max_levels
            set_info(inst, infos.with_levels(info_of(inst), *levels))
        # For the other operations Tacker does that.
        if lcmocc.operation == "HEAL" and self._held:
            self._release(self._vnfd_id)

    def _merge_from_request(self, lcmocc: Any, inst: Any) -> None:
        for field in (_PROPERTIES, "extensions"):
            self._modify_from_req(inst, lcmocc.operationParams, field)

    def _update(self, call: Call, asked: Update) -> None:
        self._new_levels = update.run(call, asked, self).replica_policy

    def _undo(
        self, call: Call, asked: Update, *, may_have_drifted: bool = False
    ) -> None:
        update.undo(call, asked, self, may_have_drifted=may_have_drifted)
        if (target := call.request.get("vnfdId")) != self._vnfd_id:
            self._release(target)  # a conductor that died has not

    def instantiate_process(
        self, context: Any, lcmocc: Any, inst: Any, *_: Any
    ) -> None:
        self._merge_from_request(lcmocc, inst)
        call = self._call(lcmocc)
        self._new_levels = lifecycle.run_instantiate(call)
        inst.instantiationState = "INSTANTIATED"

    def instantiate_rollback(
        self, context: Any, lcmocc: Any, inst: Any, *_: Any
    ) -> None:
        lifecycle.undo_instantiate(self._call(lcmocc))

    def terminate_process(self, context: Any, lcmocc: Any, inst: Any, *_: Any) -> None:
        lifecycle.run_terminate(self._call(lcmocc))
        inst.instantiationState, inst.vimConnectionInfo = "NOT_INSTANTIATED", {}

    def scale_process(self, context: Any, lcmocc: Any, inst: Any, *_: Any) -> None:
        lifecycle.run_scale(self._call(lcmocc))

    def scale_rollback(self, context: Any, lcmocc: Any, inst: Any, *_: Any) -> None:
        if lcmocc.operationParams.type == "SCALE_IN":
            raise exceptions.RollbackNotSupported(op="SCALE IN")
        lifecycle.undo_scale(self._call(lcmocc))

    def heal_process(self, context: Any, lcmocc: Any, inst: Any, *_: Any) -> None:
        call = self._call(lcmocc)
        if asked := v2_updates.of_request("HEAL", call.request, ""):
            self._update(call, asked)
        else:
            lifecycle.run_heal(call)

    def change_ext_conn_process(self, *_: Any) -> None:
        raise DriverError(outcomes.NO_CONNECTIVITY)

    def change_ext_conn_rollback(self, *_: Any) -> None:
        """Its process has changed nothing."""

    def _call_on_new_vim(self, lcmocc: Any) -> Call:
        if lcmocc.operationParams.obj_attr_is_set("vimConnectionInfo"):
            self._merge_vim_connection_info(self._inst, lcmocc.operationParams)
        return self._call(lcmocc)

    def change_vnfpkg_process(
        self,
        context: Any,
        lcmocc: Any,
        inst: Any,
        _request: Any,
        _grant: Any,
        vnfd: Any,
    ) -> None:
        call = self._call_on_new_vim(lcmocc)
        properties = call.request.get(_PROPERTIES) or {}
        asked = update.with_properties(call, update.of_change(call), properties)
        self._new_vnfd = vnfd
        self._update(call, asked)
        self._merge_from_request(lcmocc, inst)

    def change_vnfpkg_rollback(
        self, context: Any, lcmocc: Any, inst: Any, *_: Any
    ) -> None:
        call = self._call_on_new_vim(lcmocc)
        self._undo(call, update.of_change(call))

    def _is_moved_by_script(self, call: Call) -> bool:
        is_moving = call.request.get("vnfdId") not in (None, call.instance.vnfd_id)
        return is_moving and call.instance.flavour.has_script_after_modify

    def modify_info_process(
        self, context: Any, lcmocc: Any, inst: Any, *rest: Any
    ) -> None:
        call = self._call(lcmocc)
        super().modify_info_process(context, lcmocc, inst, *rest)
        call.instance.info = info_of(inst)
        asked = Update(None if inst.vnfdId == call.instance.vnfd_id else inst.vnfdId)
        if self._is_moved_by_script(call):
            call.note_write()
            self._after_script = call, asked
        else:
            self._converge(call, asked)

    def _converge(self, call: Call, asked: Update) -> None:
        asked = update.with_properties(call, asked, call.request.get(_PROPERTIES) or {})
        if asked.names_a_change or asked.problems:
            self._update(call, asked)

    def _follow_script(self, call: Call, asked: Update) -> None:
        """The script may have named other files."""
        old, new = (
            dig(info, "metadata", FILES)
            for info in (call.instance.info, info_of(call.inst))
        )
        self._converge(call, replace(asked, params={} if new == old else {FILES: new}))

    def modify_info_rollback(
        self, context: Any, lcmocc: Any, inst: Any, *_: Any
    ) -> None:
        call = self._call_on_new_vim(lcmocc)
        self._undo(call, Update(), may_have_drifted=self._is_moved_by_script(call))


class Driver(VnfLcmDriverV2):  # type: ignore[misc]
    """One object serves all threads. Other VIMs than ours go to its parent."""

    def __init__(self, endpoint: Any) -> None:
        super().__init__()
        self._conductor = endpoint

    def _for(self, context: Any, lcmocc: Any, inst: Any) -> Any:
        if is_on_kubernetes(inst):
            return CnfDriver(self.nfvo_client, context, inst)
        lease = leases.CURRENT.get()
        if lease and lease.is_taken_up and lcmocc.operation != "MODIFY_INFO":
            raise DriverError(STOPPED)  # only a person knows whether a retry is safe
        return super()

    def instantiate_post_grant(
        self, context: Any, lcmocc: Any, inst: Any, *rest: Any
    ) -> None:
        """Tacker chooses the VIM, and then insists on keys that a package may give."""
        try:
            super().instantiate_post_grant(context, lcmocc, inst, *rest)
        except exceptions.SolValidationError:
            if not is_on_kubernetes(inst):
                raise

    def process(self, context: Any, lcmocc: Any, inst: Any, *rest: Any) -> None:
        self._for(context, lcmocc, inst).process(context, lcmocc, inst, *rest)
        if lcmocc.operation == "TERMINATE":
            # Once the instance is deleted, Tacker can tell no subscriber.
            check_rows.forget(context, inst.id)
            alarms.reconcile(context, self._conductor, inst.id, [])

    def rollback(self, context: Any, lcmocc: Any, inst: Any, *rest: Any) -> None:
        self._for(context, lcmocc, inst).rollback(context, lcmocc, inst, *rest)

    def _synchronized(self, context: Any, inst: Any) -> Json:
        """Return the instance's info as the cluster has it. Raise if it is the same."""
        if conf.load().sync_timeout:
            instance = V2Instance(context, inst, self.nfvo_client)
            # The first look holds no lock, and so may store nothing.
            instance.inventory = instance.inventory.copy()
            if result := instance.survey():
                policy = result.replica_policy
                info = instance.with_pods(result)
                if policy.levels != instance.levels:
                    levels = policy.levels, policy.flavour.max_levels
                    info = infos.with_levels(info, *levels)
                if infos.differ_in_pods(info, instance.info):
                    return info
        raise exceptions.DbSyncNoDiff

    def diff_check_inst(self, inst: Any, vim_info: Any) -> None:
        if is_on_kubernetes(inst):
            self._synchronized(contexts.get_admin_context(), inst)
        else:
            super().diff_check_inst(inst, vim_info)

    def sync_db(self, context: Any, inst: Any, vim_info: Any) -> None:
        if is_on_kubernetes(inst):
            set_info(inst, self._synchronized(context, inst))
        else:
            super().sync_db(context, inst, vim_info)
