"""An instance as diff and status read it, whichever way they reach Tacker."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from tacker_k8s_driver.engine.inventory import Inventory
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.kube.access import Access
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.package.csar import Csar
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.rules.ownership import Owner
from tacker_k8s_driver.rules.revisions import InstanceRevision
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.definition import Definition
from tacker_k8s_driver.sources.stage import Stage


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


@dataclass(frozen=True)
class Deployed:
    """What should exist now, and what of it has been read already."""

    cnf: Cnf | None = None
    stages: Sequence[Stage] = ()
    live: dict[Key, KubeObject | None] = field(default_factory=dict)
    why_not_compared: str = ""


class Member(ABC):
    """One instance of a fleet."""

    summary: Summary
    settings: Settings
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
    def unfinished_updates(self) -> list[Update]: ...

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

    def find_leftovers(self, op: Operation) -> None:  # noqa: B027 - rows have them
        """Add to the inventory what an update made before it failed."""

    def _operation(
        self, owner: Owner, inventory: Inventory, cluster: Cluster
    ) -> Operation:
        log = logging.getLogger("tacker_k8s_driver")
        return Operation(owner, inventory, cluster, self.settings, log)


class Fleet(Protocol):
    def one(self, name_or_id: str) -> Member: ...

    def everyone(self) -> list[Member]:
        """Return the instances that are on Kubernetes, or not instantiated yet."""
