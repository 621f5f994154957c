"""An instance as diff and status read it, whichever way they reach Tacker."""

import argparse
import contextlib
import importlib.util
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from oslo_config import cfg

from tacker_k8s_driver.cli import output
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


def _finds_tacker_conf(args: argparse.Namespace) -> bool:
    """On Tacker's host, ``status NAME`` has never needed --config-file."""
    has_other_way = args.os_cloud or args.kubeconfig or args.context
    if args.module != "status" or args.all or has_other_way:
        return False
    readable = [f for f in cfg.find_config_files("tacker") if os.access(f, os.R_OK)]
    if not readable or not importlib.util.find_spec("tacker"):
        return False
    output.remark(f"Reading the database that {readable[0]} names.")
    return True


@contextlib.contextmanager
def fleet(args: argparse.Namespace) -> Iterator[Fleet]:
    if args.config_file and (args.kubeconfig or args.context or args.os_cloud):
        args.parser.error("--config-file uses no --kubeconfig, --context or --os-cloud")
    by_database = args.config_file or _finds_tacker_conf(args)
    # Each way has libraries that the other does without.
    name = "fleet_by_database" if by_database else "fleet_by_api"
    with importlib.import_module(f"{__package__}.{name}").opened(args) as found:
        yield found
