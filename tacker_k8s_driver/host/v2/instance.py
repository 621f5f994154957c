"""An instance of the v2 API."""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import sqlalchemy as sa
from tacker.sol_refactored import objects
from tacker.sol_refactored.common import vnf_instance_utils

from tacker_k8s_driver.caching import cached_property
from tacker_k8s_driver.deadline import never
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.helm import records
from tacker_k8s_driver.host import database
from tacker_k8s_driver.host.database import V2_OCCURRENCES
from tacker_k8s_driver.host.instance import Instance
from tacker_k8s_driver.host.package import Package
from tacker_k8s_driver.host.v2 import info as infos
from tacker_k8s_driver.host.v2.packages import CachedPackage, OnboardedPackage
from tacker_k8s_driver.host.v2.store import InventoryStore
from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations import takeover
from tacker_k8s_driver.operations.result import Result
from tacker_k8s_driver.package import v2, v2_updates
from tacker_k8s_driver.rules import revisions
from tacker_k8s_driver.rules.ownership import Owner
from tacker_k8s_driver.rules.revisions import InstanceRevision, PastUpdates, TriedUpdate
from tacker_k8s_driver.rules.vnfcs import Vnfc
from tacker_k8s_driver.sources.definition import Definition


class Instantiation(NamedTuple):
    id: str = ""
    time: str = ""
    level: str | None = None
    params: Json | None = None


def _decoded(column: Any) -> Json:
    """Tacker stores some fields as JSON within JSON."""
    return dict((json.loads(column) if isinstance(column, str) else column) or {})


def vim_of(connections: Any) -> Any:
    """Return the one that Tacker acts on, if there is any."""
    return vnf_instance_utils.select_vim_info(connections or {})


def is_on_kubernetes(inst: Any) -> bool:
    vim = vim_of(inst.get("vimConnectionInfo"))
    return vim is not None and vim.vimType in v2.KUBERNETES_VIMS


def access_info_of(vim: Any) -> Json:
    interface = vim.get("interfaceInfo") or {}
    if not interface.get("endpoint"):
        raise DriverError("the VIM's interfaceInfo has no endpoint")
    return dict(vim.get("accessInfo") or {}) | {
        "auth_url": interface["endpoint"],
        "ssl_ca_cert": interface.get("ssl_ca_cert"),
    }


def info_of(inst: Any) -> Json:
    info = inst.get("instantiatedVnfInfo")
    return dict(info.to_dict()) if info is not None else {}


def set_info(inst: Any, info: Json) -> None:
    inst.instantiatedVnfInfo = objects.VnfInstanceV2_InstantiatedVnfInfo.from_dict(info)


class V2Instance(Instance):
    """``inst`` is Tacker's VnfInstanceV2, which an operation changes as it goes.

    This object stays at the package that it had, and ``info`` is a plain copy.
    """

    def __init__(
        self,
        context: Any,
        inst: Any,
        nfvo: Any,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(context, inst.id, overrides)
        self.inst, self._nfvo, self.info = inst, nfvo, info_of(inst)
        self._vnfd_id, self._software_version = inst.vnfdId, inst.vnfSoftwareVersion
        self._last_operation: Operation | None = None

    @cached_property
    def access_info(self) -> Mapping[str, Any]:  # type: ignore[override]
        return access_info_of(vim_of(self.inst.vimConnectionInfo))

    @cached_property
    def instantiation(self) -> Instantiation:
        columns = V2_OCCURRENCES.c
        query = sa.select(columns.id, columns.stateEnteredTime, columns.operationParams)
        found = database.read(
            self.context,
            query.where(
                columns.vnfInstanceId == self.id,
                columns.operation == "INSTANTIATE",
                columns.operationState == "COMPLETED",
            ),
        )
        if not found:
            return Instantiation()
        operation_id, entered, request = max(found, key=lambda row: row[1])
        request = _decoded(request)
        return Instantiation(
            operation_id,
            revisions.stamp(entered),
            dig(request, "instantiationLevelId"),
            dig(request, "additionalParams"),
        )

    @property
    def name(self) -> str:
        return str(self.inst.get("vnfInstanceName") or self.id)

    @property
    def metadata(self) -> Mapping[str, Any]:
        return dict(self.inst.get("metadata") or {})

    @property
    def vnfd_id(self) -> str:
        return str(self._vnfd_id)

    @property
    def namespace(self) -> str:
        return infos.namespace_of(self.info)

    @property
    def is_of_tackers_driver(self) -> bool:
        return v2.PARAMS not in (self.info.get("metadata") or {})

    @property
    def was_made_by_tackers_driver(self) -> bool:
        is_marked = dig(self.info, "metadata", v2.TAKEN_OVER)
        return self.is_of_tackers_driver or bool(is_marked)

    @property
    def params(self) -> Json:
        first = self.instantiation.params if self.is_of_tackers_driver else None
        return v2.stored_params(self.info.get("metadata") or {}, first or {}, self.id)

    @property
    def levels(self) -> dict[str, int]:
        return infos.levels_of(self.info)

    @property
    def instantiation_level(self) -> str | None:
        return self.instantiation.level

    @property
    def vnfcs(self) -> list[Vnfc]:
        return infos.vnfcs_of(self.info)

    @property
    def revisions(self) -> list[InstanceRevision]:
        params, first = self.params, self.instantiation
        present = InstanceRevision(
            1,
            self.vnfd_id,
            revisions.own_params(params),
            self._software_version,
            first.time,
            first.id,
        )
        return revisions.history(params, present)

    @property
    def past_updates(self) -> PastUpdates:
        columns, release = V2_OCCURRENCES.c, v2.release_name(self.id)
        query = sa.select(V2_OCCURRENCES).where(
            columns.vnfInstanceId == self.id,
            columns.operationState.not_in(v2_updates.WITHOUT_EFFECT),
        )
        return PastUpdates.of(
            TriedUpdate(
                update,
                row.operationState,
                row.stateEnteredTime,
                dig(_decoded(row.error), "detail") or "",
            )
            for row in database.read(self.context, query.order_by(columns.startTime))
            if (
                update := v2_updates.of_request(
                    row.operation, _decoded(row.operationParams), release
                )
            )
        )

    @property
    def owner(self) -> Owner:
        return Owner(self.id, uses_tacker_label=True)

    @cached_property
    def store(self) -> InventoryStore:
        return InventoryStore(self.context, self.id)

    def _open_package(self, vnfd_id: str) -> Package:
        named = self.context, vnfd_id, self.info["flavourId"]
        if self._nfvo.is_local:
            return OnboardedPackage(*named)
        return CachedPackage(*named, self._nfvo)

    @property
    def definition(self) -> Definition:
        return replace(super().definition, counts_from_level=True)

    def accept(self, request: Json) -> None:
        """Be as an instantiate request says, of which Tacker has stored nothing."""
        # A request may be copied from another instance.
        given = revisions.own_params(request.get("additionalParams") or {})
        level = request.get("instantiationLevelId")
        self.instantiation = Instantiation(level=level)
        self.info = {
            "flavourId": request["flavourId"],
            "vnfState": "STARTED",
            "metadata": {v2.PARAMS: v2.own_form(given, self.id)},
        }
        levels = self.flavour.first_levels(level), self.flavour.max_levels
        self.info = infos.with_levels(self.info, *levels)

    def take_over(self, op: Operation) -> None:
        if self.is_of_tackers_driver:
            takeover.run(op, self.cnf())

    @contextlib.contextmanager
    def operation(
        self, timeout: str, is_cancelled: Callable[[], bool] = never
    ) -> Iterator[Operation]:
        with super().operation(timeout, is_cancelled) as op:
            self.take_over(op)
            self._last_operation = op
            yield op

    def _deployed_releases(self) -> dict[str, int]:
        op = self._last_operation
        return {
            ref.name: last.number
            for ref, history in (op.context.histories.items() if op else ())
            if (last := records.last_deployed(history))
        }

    def with_pods(self, result: Result, info: Json | None = None) -> Json:
        """Return its info, or a newer one, with the VNFCs that an operation left."""
        info = infos.with_release_revision(info or self.info, self._deployed_releases())
        if not result.pods:
            return info
        return infos.with_vnfcs(info, self.vnfcs, result.pods, result.replica_policy)
