"""An instance as diff and status read it, whichever way they reach Tacker."""

import logging
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Protocol

from tacker_k8s_driver.engine import present
from tacker_k8s_driver.engine.inventory import Inventory
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.revision_records import CurrentRevision
from tacker_k8s_driver.engine.wanted import Wanted
from tacker_k8s_driver.kube.access import Access
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.model.applied import AppliedRevision
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.package.csar import Csar
from tacker_k8s_driver.rules import namespaces
from tacker_k8s_driver.rules.changes import Policy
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


@dataclass(frozen=True)
class Deployed:
    """What should exist now, and what of it has been read already."""

    # None, with the reason, if neither a record nor the package tells.
    revision: AppliedRevision | None = None
    repair: Wanted = field(default_factory=lambda: Wanted([], Policy()))
    live: dict[Key, KubeObject | None] = field(default_factory=dict)
    why_not_compared: str = ""


class Member(ABC):
    """One instance of a fleet."""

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

    def _past_updates_if_unrecorded(self, op: Operation) -> PastUpdates:
        """Asking costs a request, and a record tells better."""
        return PastUpdates() if present.last_applied(op) else self.past_updates


class Fleet(Protocol):
    def one(self, name_or_id: str) -> Member: ...

    def everyone(self) -> list[Member]:
        """Return the instances that are on Kubernetes, or not instantiated yet."""
