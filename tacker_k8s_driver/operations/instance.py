"""What the operations ask of whoever keeps a VNF instance, which is Tacker."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from enum import Enum, IntEnum, auto
from typing import Protocol

from tacker_k8s_driver.engine.inventory import Inventory
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.package.vnfd import Levels
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.rules.revisions import InstanceRevision
from tacker_k8s_driver.rules.vnfcs import PodSnapshot, Vnfc
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.context import Log
from tacker_k8s_driver.sources.definition import Definition


class ErrorPoint(IntEnum):
    """How far an operation has come, which decides what its retry and rollback do."""

    # Nothing is written. The retry of a whole heal deletes again from here.
    BEFORE_CLUSTER = 3
    # From this one on, a rollback calls the driver.
    AT_CLUSTER = 4


class Attempt(Enum):
    FIRST = auto()
    RETRY = auto()
    ROLLBACK = auto()


class VnfInstance(Protocol):
    """One instance, during one call from Tacker."""

    @property
    def log(self) -> Log: ...

    @property
    def inventory(self) -> Inventory: ...

    @property
    def levels(self) -> dict[str, int]:
        """Each aspect's scale level."""

    @property
    def vnfcs(self) -> list[Vnfc]: ...

    @property
    def definition(self) -> Definition: ...

    def cnf(self, levels: Levels | None = None) -> Cnf:
        """``levels`` override the stored scale levels."""

    def operation(self, timeout: str) -> AbstractContextManager[Operation]:
        """Reach its cluster. ``timeout`` names the setting that limits that."""

    def reach(self, error_point: ErrorPoint) -> None: ...

    def set_levels(self, levels: Levels) -> None: ...

    def set_namespace(self, namespace: str) -> None: ...

    def set_instance_id(self, refs: Sequence[Ref]) -> None: ...

    def set_vnfcs(
        self,
        snapshot: PodSnapshot,
        replica_policy: ReplicaPolicy,
        *,
        keep_chosen: bool = False,
    ) -> bool:
        """Say whether that changes any. A retry needs those that its heal chose."""

    @property
    def operation_id(self) -> str: ...

    @property
    def revisions(self) -> list[InstanceRevision]:
        """Those that are kept, the present one last."""

    @property
    def may_be_half_updated(self) -> bool: ...

    def commit(self, revisions: Sequence[InstanceRevision]) -> None:
        """Make the last of them the present one, in one transaction."""
