"""A VNF instance as Tacker has stored it: its package, its levels, and its cluster."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from functools import cached_property
from typing import Any

from oslo_log import log
from tacker import objects

from tacker_k8s_driver import conf
from tacker_k8s_driver.deadline import Deadline, never
from tacker_k8s_driver.engine.inventory import Inventory
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.revision_records import CurrentRevision
from tacker_k8s_driver.host import database, history, vim, vnfc_info
from tacker_k8s_driver.host.package import Package
from tacker_k8s_driver.host.store import ResourceStore, built_in_namespace
from tacker_k8s_driver.kube.access import Access
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.package.request import with_overrides
from tacker_k8s_driver.package.vnfd import Flavour, Levels
from tacker_k8s_driver.rules.ownership import Owner
from tacker_k8s_driver.rules.revisions import InstanceRevision, PastUpdates, stamp
from tacker_k8s_driver.rules.vnfcs import Vnfc
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.definition import Definition

LOG = log.getLogger("tacker_k8s_driver")


def load(context: Any, instance_id: str) -> Any:
    return database.with_retries(
        lambda: objects.VnfInstance.get_by_id(context, instance_id)
    )


class _InstanceLog(logging.LoggerAdapter[logging.Logger]):
    def process(
        self, msg: Any, kwargs: MutableMapping[str, Any]
    ) -> tuple[Any, MutableMapping[str, Any]]:
        return f"[VNF instance {(self.extra or {})['id']}] {msg}", kwargs


class Instance:
    """``vnf`` is Tacker's VnfInstance. ``overrides`` are one request's own times."""

    def __init__(
        self,
        context: Any,
        vnf: Any,
        access_info: Mapping[str, Any] | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        self.context, self.vnf = context, vnf
        self.access_info, self._overrides = access_info or {}, dict(overrides or {})
        self.log = _InstanceLog(LOG, {"id": vnf.id})
        self._packages: dict[str, Package] = {}

    @property
    def namespace(self) -> str:
        return built_in_namespace(self.vnf)

    @property
    def vnfcs(self) -> list[Vnfc]:
        return vnfc_info.stored(self.vnf)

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
        return with_overrides(conf.load(), self.params | self._overrides)

    @cached_property
    def store(self) -> ResourceStore:
        return ResourceStore(self.context, self.vnf)

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory(self.store)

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
        return self.definition.cnf(levels)

    @property
    def revisions(self) -> list[InstanceRevision]:
        return history.stored(self.context, self.vnf)

    @property
    def past_updates(self) -> PastUpdates:
        return history.past_updates(self.context, self.vnf.id)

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
    def operation(
        self, timeout: str, is_cancelled: Callable[[], bool] = never
    ) -> Iterator[Operation]:
        """Reach its cluster. ``timeout`` names the setting that limits that."""
        settings, vnf = self.settings, self.vnf
        deadline = Deadline(getattr(settings, timeout), timeout, is_cancelled)
        number = history.present_number(self.params, vnf.vnfd_id)
        with Cluster(self.access, deadline, settings) as cluster:
            yield Operation(
                self.owner,
                self.inventory,
                cluster,
                settings,
                self.log,
                lambda ref, state: self.log.debug("%s: %s", ref, state),
                current=CurrentRevision(number, vnf.vnfd_id, self.namespace),
            )
