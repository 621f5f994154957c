"""An instance of the v1 API."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from tacker import objects

from tacker_k8s_driver.host import database, history, vnfc_info
from tacker_k8s_driver.host.instance import Instance
from tacker_k8s_driver.host.package import Package
from tacker_k8s_driver.host.store import ResourceStore, built_in_namespace
from tacker_k8s_driver.package.vnfd import Levels
from tacker_k8s_driver.rules.ownership import Owner
from tacker_k8s_driver.rules.revisions import InstanceRevision, PastUpdates, stamp
from tacker_k8s_driver.rules.vnfcs import Vnfc


def load(context: Any, instance_id: str) -> Any:
    return database.with_retries(
        lambda: objects.VnfInstance.get_by_id(context, instance_id)
    )


class V1Instance(Instance):
    """``vnf`` is Tacker's VnfInstance."""

    def __init__(
        self,
        context: Any,
        vnf: Any,
        access_info: Mapping[str, Any] | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(context, vnf.id, overrides)
        self.vnf, self.access_info = vnf, access_info or {}

    @property
    def info(self) -> Any:
        """Never kept, since every ``save()`` replaces it."""
        return self.vnf.instantiated_vnf_info

    @property
    def name(self) -> str:
        return str(self.vnf.vnf_instance_name or self.id)

    @property
    def metadata(self) -> Mapping[str, Any]:
        return dict(self.vnf.vnf_metadata or {})

    @property
    def vnfd_id(self) -> str:
        return str(self.vnf.vnfd_id)

    @property
    def namespace(self) -> str:
        return built_in_namespace(self.vnf)

    @property
    def vnfcs(self) -> list[Vnfc]:
        return vnfc_info.stored(self.vnf)

    @property
    def params(self) -> dict[str, Any]:
        return dict((self.info and self.info.additional_params) or {})

    @property
    def instantiation_level(self) -> str | None:
        level: str | None = self.info.instantiation_level_id
        return level

    @cached_property
    def store(self) -> ResourceStore:
        return ResourceStore(self.context, self.vnf)

    def _open_package(self, vnfd_id: str) -> Package:
        return Package(self.context, vnfd_id, self.info.flavour_id)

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
    def revisions(self) -> list[InstanceRevision]:
        return history.stored(self.context, self.vnf)

    @property
    def past_updates(self) -> PastUpdates:
        return history.past_updates(self.context, self.id)

    @property
    def owner(self) -> Owner:
        return Owner(self.id, stamp(self.vnf.created_at))
