"""An instance as diff and status read it, whichever way they reach Tacker."""

import logging
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

from tacker_k8s_driver.engine.inventory import Inventory
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.revision_records import CurrentRevision
from tacker_k8s_driver.kube.access import Access
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.model.check_result import CheckResult
from tacker_k8s_driver.operations.status import Deployed
from tacker_k8s_driver.package.csar import Csar
from tacker_k8s_driver.rules import namespaces
from tacker_k8s_driver.rules.ownership import Owner
from tacker_k8s_driver.rules.revisions import InstanceRevision, PastUpdates
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources.definition import Definition


@dataclass(frozen=True)
class Summary:
    """What Tacker alone can tell of an instance."""

    id: str
    name: str
    vim_id: str
    vim: str
    namespace: str
    version: str
    # None unless it is instantiated.
    revision: int | None
    # The type and the state of an unfinished operation.
    operation: tuple[str, str] | None
    api: str = "v1"
    last_check: CheckResult | None = None


class Vnf(ABC):
    """One VNF instance, with the way to its package and its cluster."""

    summary: Summary
    settings: Settings
    vnfd_id: str
    flavour_id: str
    product: str
    has_objects: bool

    @property
    @abstractmethod
    def definition(self) -> Definition: ...

    @property
    @abstractmethod
    def revisions(self) -> list[InstanceRevision]: ...

    @property
    @abstractmethod
    def past_updates(self) -> PastUpdates: ...

    @property
    def knows_its_cluster(self) -> bool:
        """If not, status shows the last check when it cannot read the cluster."""
        return True

    @abstractmethod
    def package_files(self, vnfd_id: str) -> Csar: ...

    @abstractmethod
    def access(self) -> Access: ...

    @abstractmethod
    def operation(self, cluster: Cluster) -> Operation:
        """Return an operation whose inventory is stored nowhere."""

    @abstractmethod
    def deployed(self, op: Operation) -> Deployed:
        """Call first: it completes the inventory, and raises for a wrong cluster."""

    def _operation(
        self, owner: Owner, inventory: Inventory, cluster: Cluster
    ) -> Operation:
        log = logging.getLogger("tacker_k8s_driver")
        namespace = self.summary.namespace or namespaces.DEFAULT
        current = CurrentRevision(self.summary.revision or 1, self.vnfd_id, namespace)
        return Operation(owner, inventory, cluster, self.settings, log, current=current)


class Lookup(Protocol):
    def one(self, name_or_id: str) -> Vnf: ...

    def everyone(self) -> list[Vnf]:
        """Return the instances that are on Kubernetes, or not instantiated yet."""
