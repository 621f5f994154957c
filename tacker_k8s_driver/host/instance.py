"""A VNF instance as Tacker knows it: its package, its levels, and its cluster."""

import contextlib
import importlib.metadata
import logging
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from oslo_log import log
from tacker import objects

from tacker_k8s_driver import conf
from tacker_k8s_driver.deadline import Deadline
from tacker_k8s_driver.engine.inventory import Inventory
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.host import database, history, vim, vnfc_info
from tacker_k8s_driver.host.occurrences import Occurrence
from tacker_k8s_driver.host.package import Package
from tacker_k8s_driver.host.progress import ProgressLine
from tacker_k8s_driver.host.store import ResourceStore, built_in_namespace
from tacker_k8s_driver.kube.access import Access
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.model import metadata
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations.instance import Attempt, ErrorPoint
from tacker_k8s_driver.package.request import with_overrides
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.package.vnfd import Flavour, Levels
from tacker_k8s_driver.rules.ownership import Owner
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.rules.revisions import InstanceRevision, own_params, stamp
from tacker_k8s_driver.rules.vnfcs import PodSnapshot, Vnfc
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.definition import Definition

LOG = log.getLogger("tacker_k8s_driver")
# Tacker copies instance_id to vnf.instance_id, a VARCHAR(12800).
_LONGEST_INSTANCE_ID = 12_000
_VERSION = importlib.metadata.version("tacker-k8s-driver")
_UNDER_WAY = "(being instantiated)"


def instance_id_of(refs: Sequence[Ref]) -> str:
    names = ";".join(map(str, refs)) or "(no stored object)"
    if len(names) <= _LONGEST_INSTANCE_ID:
        return names
    shown = names[:_LONGEST_INSTANCE_ID].rpartition(";")[0]
    return f"{shown};and {len(refs) - shown.count(';') - 1} more"


def _load(context: Any, instance_id: str) -> Any:
    return database.with_retries(
        lambda: objects.VnfInstance.get_by_id(context, instance_id)
    )


class _InstanceLog(logging.LoggerAdapter[logging.Logger]):
    def process(
        self, msg: Any, kwargs: MutableMapping[str, Any]
    ) -> tuple[Any, MutableMapping[str, Any]]:
        return f"[VNF instance {(self.extra or {})['id']}] {msg}", kwargs


class Instance:
    """Lives for one call from Tacker. ``vnf`` is Tacker's VnfInstance."""

    def __init__(
        self,
        context: Any,
        vnf: Any,
        access_info: Mapping[str, Any] | None = None,
        occurrence: Occurrence | None = None,
        vnf_dict: Any = None,
    ) -> None:
        self.context, self.vnf, self.occurrence = context, vnf, occurrence
        self.access_info, self._vnf_dict = access_info or {}, vnf_dict
        self.log = _InstanceLog(LOG, {"id": vnf.id})
        self._packages: dict[str, Package] = {}
        began_at = occurrence.error_point if occurrence else 0
        if vnf_dict:  # that of a rollback has no such key
            began_at = vnf_dict.get("before_error_point", 0)
        self._is_retry = bool(began_at)

    @classmethod
    def under_operation(
        cls, context: Any, vnf: Any, access_info: Any = None, vnf_dict: Any = None
    ) -> Self:
        """``vnf_dict`` is Tacker's legacy row, which an operation's calls share."""
        occurrence = Occurrence.running(context, vnf.id)
        if context.project_id != vnf.tenant_id:
            # Tacker gives it the admin's project, where the owner could not settle it.
            occurrence.update(tenant_id=vnf.tenant_id)
        return cls(context, vnf, access_info, occurrence, vnf_dict)

    @classmethod
    def of_scale(
        cls, context: Any, instance_id: str, access_info: Any, vnf_dict: Any
    ) -> Self:
        vnf = _load(context, instance_id)
        return cls.under_operation(context, vnf, access_info, vnf_dict)

    @property
    def is_healing(self) -> bool:
        return self.occurrence is not None and self.occurrence.operation == "HEAL"

    @property
    def attempt(self) -> Attempt:
        if self.occurrence and self.occurrence.state == "ROLLING_BACK":
            return Attempt.ROLLBACK
        has_written = self._vnf_dict["before_error_point"] >= ErrorPoint.AT_CLUSTER
        return Attempt.RETRY if has_written else Attempt.FIRST

    def reach(self, error_point: ErrorPoint) -> None:
        """Tacker's failure handler reads the row; the op-occ outlives a conductor."""
        if self._vnf_dict is not None:
            self._vnf_dict["current_error_point"] = error_point.value
        if self.occurrence and self.occurrence.error_point != error_point:
            self.occurrence.update(error_point=error_point.value)
            self.occurrence = replace(self.occurrence, error_point=error_point)

    def accept(self, request: Any) -> None:
        """Store an instantiate request, and the scale levels that it starts from."""
        params = request.additional_params
        if self.is_healing:
            # Tacker has cleared these in memory, and would save that on a failure.
            saved = _load(self.context, self.vnf.id)
            if self.update:
                self.vnf.instantiated_vnf_info = saved.instantiated_vnf_info
                return
            self.set_levels(Instance(self.context, saved).levels)
        else:  # a request may be copied from another instance
            params = params and own_params(params)
        # With an instance_id, Tacker reports error point 4 for any failure.
        self.info.instance_id = _UNDER_WAY
        self.info.additional_params = params
        self.sign()
        database.with_retries(self.vnf.save)
        if not self.is_healing:
            self.set_levels(self.flavour.first_levels(request.instantiation_level_id))

    def sign(self) -> None:
        """Note in memory that this driver runs the instance."""
        noted = dict(self.vnf.vnf_metadata or {})
        if noted.get(metadata.DRIVER) != _VERSION:
            self.vnf.vnf_metadata = noted | {metadata.DRIVER: _VERSION}
        # Tacker stores the type as the request spelt it, and scales only by this word.
        for link in self.vnf.vim_connection_info or ():
            link.vim_type = "kubernetes"

    @property
    def may_have_other_pods(self) -> bool:
        """Say whether a management script may have changed them since the wait."""
        with contextlib.suppress(DriverError):
            return (
                self.info.instance_id != _UNDER_WAY
                and self.flavour.has_management_script
            )
        return False

    @property
    def namespace(self) -> str:
        return built_in_namespace(self.vnf)

    def set_namespace(self, namespace: str) -> None:
        """The built-in driver and management scripts look for it in the metadata."""
        noted = {metadata.NAMESPACE: namespace, "tenant": namespace}
        self.vnf.vnf_metadata = {**(self.vnf.vnf_metadata or {}), **noted}
        database.with_retries(self.vnf.save)
        self._vnf_dict["scale_status"] = self.info.scale_status

    @property
    def vnfcs(self) -> list[Vnfc]:
        return vnfc_info.stored(self.vnf)

    def set_instance_id(self, refs: Sequence[Ref]) -> None:
        self.info.instance_id = instance_id_of(refs)

    def set_vnfcs(
        self,
        snapshot: PodSnapshot,
        replica_policy: ReplicaPolicy,
        *,
        keep_chosen: bool = False,
    ) -> bool:
        chosen = self._running.body.get("vnfcInstanceId") if keep_chosen else None
        return vnfc_info.update(self.vnf, snapshot, replica_policy, chosen or ())

    @property
    def info(self) -> Any:
        """Never kept, since every ``save()`` replaces it."""
        return self.vnf.instantiated_vnf_info

    @property
    def params(self) -> dict[str, Any]:
        """The instantiate request's additionalParams."""
        return dict((self.info and self.info.additional_params) or {})

    @cached_property
    def settings(self) -> Settings:
        own = self.occurrence.additional_params if self.occurrence else {}
        return with_overrides(conf.load(), self.params | own)

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory(ResourceStore(self.context, self.vnf))

    def package(self, vnfd_id: str) -> Package:
        if vnfd_id not in self._packages:
            self._packages[vnfd_id] = Package(
                self.context, vnfd_id, self.info.flavour_id
            )
        return self._packages[vnfd_id]

    @property
    def flavour(self) -> Flavour:
        return self.package(self.vnf.vnfd_id).flavour

    @property
    def levels(self) -> dict[str, int]:
        return {
            entry.aspect_id: entry.scale_level for entry in self.info.scale_status or ()
        }

    def set_levels(self, levels: Levels) -> None:
        self.info.scale_status = [
            objects.ScaleInfo(aspect_id=aspect, scale_level=level)
            for aspect, level in levels.items()
        ]

        if self._vnf_dict is not None and self.is_healing:
            self._vnf_dict["scale_status"] = self.info.scale_status

    @property
    def definition(self) -> Definition:
        return Definition(
            self.vnf.vnfd_id,
            self.params,
            self.levels,
            self.info.instantiation_level_id,
            self.settings,
            self.package,
        )

    def cnf(self, levels: Levels | None = None) -> Cnf:
        """``levels`` override the stored scale levels."""
        cnf = self.definition.cnf(levels)
        if self.is_healing and cnf.request.releases:
            cnf.pinned_versions = self.revisions[-1].chart_versions
        return cnf

    @property
    def _running(self) -> Occurrence:
        assert self.occurrence
        return self.occurrence

    @property
    def operation_id(self) -> str:
        return self._running.id

    @cached_property
    def update(self) -> Update | None:
        """What a heal asks for, if it is no plain heal."""
        return Update.of_heal(self._running.body) if self.is_healing else None

    @property
    def revisions(self) -> list[InstanceRevision]:
        return history.stored(self.context, self.vnf)

    @property
    def unfinished_updates(self) -> list[Update]:
        return history.unfinished_updates(self.context, self.vnf.id, self.occurrence)

    @property
    def may_be_half_updated(self) -> bool:
        return self._is_retry or bool(self.unfinished_updates)

    def commit(self, revisions: Sequence[InstanceRevision]) -> None:
        package = self.package(revisions[-1].vnfd_id)
        history.commit(self._running, self.vnf, package, revisions)

    @property
    def access(self) -> Access:
        return vim.access_to(
            self.access_info,
            allow_unverified=self.settings.allow_unverified_tls,
            proxy_url=self.settings.proxy_url,
        )

    @property
    def owner(self) -> Owner:
        return Owner(self.vnf.id, stamp(self.vnf.created_at))

    @contextlib.contextmanager
    def operation(self, timeout: str) -> Iterator[Operation]:
        """``timeout`` names the setting that limits it."""
        settings, access = self.settings, self.access
        if not access.verify and self.occurrence:
            self.log.warning(
                "The VIM has no ssl_ca_cert, so %s is not verified", access.url
            )
        line = ProgressLine(self.context, self.vnf)

        def is_cancelled() -> bool:
            """Asked twice a second, on the one thread that may use the database."""
            if not self.occurrence:
                return False
            if self.occurrence.is_cancelled():
                return True
            line.update(op.describe)
            return False

        deadline = Deadline(getattr(settings, timeout), timeout, is_cancelled)
        with Cluster(access, deadline, settings) as cluster:
            op = Operation(
                self.owner,
                self.inventory,
                cluster,
                settings,
                self.log,
                lambda ref, state: self.log.debug("%s: %s", ref, state),
            )
            try:
                # These render no file, and yet pass on what a Pod says.
                if self.occurrence and self.occurrence.operation in ("HEAL", "SCALE"):
                    self.cnf().learn_secrets(op.context)
                yield op
            finally:
                op.describe = str
                if self.occurrence:
                    line.clear()
        # Otherwise Tacker would turn a cancelled operation into a completed one.
        deadline.stop_if_cancelled(ask_now=True)
