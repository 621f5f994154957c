"""Instances as Tacker's database has them, in their VIMs with the VIMs' credentials."""

import argparse
import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tacker_k8s_driver import conf
from tacker_k8s_driver.cli.lookup.vnf import Summary, Vnf
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.host import standalone
from tacker_k8s_driver.kube.access import Access
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.model.check_result import CheckResult
from tacker_k8s_driver.model.metadata import STATUS
from tacker_k8s_driver.operations import status
from tacker_k8s_driver.operations.status import Deployed
from tacker_k8s_driver.package.csar import Csar
from tacker_k8s_driver.rules.revisions import InstanceRevision, PastUpdates
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.definition import Definition

if TYPE_CHECKING:  # they import Tacker, which must be set up first
    from tacker_k8s_driver.host.catalog import Catalog, Entry

# Tacker's context holds one session, which two threads must not use at once.
_DATABASE = threading.Lock()


class DatabaseVnf(Vnf):
    def __init__(self, entry: "Entry") -> None:
        self._entry, self._instance = entry, entry.instance
        instance, is_up, vim = entry.instance, entry.is_instantiated, entry.vim
        self.settings = conf.load()
        self.flavour_id, self.product = entry.flavour_id, entry.product
        self.vnfd_id = instance.vnfd_id
        self.summary = Summary(
            instance.id,
            entry.name,
            vim.id,
            vim.name or vim.id,
            instance.namespace if is_up or instance.inventory else "",
            entry.software_version,
            instance.revisions[-1].number if is_up else None,
            entry.operation,
            entry.api,
            CheckResult.of(instance.metadata.get(STATUS)) if is_up else None,
        )
        # Tacker's own v2 drivers keep no inventory.
        self.has_objects = bool(instance.inventory) or (is_up and entry.api == "v2")

    @property
    def definition(self) -> Definition:
        return self._instance.definition

    @property
    def revisions(self) -> list[InstanceRevision]:
        return self._instance.revisions

    @property
    def past_updates(self) -> PastUpdates:
        with _DATABASE:
            return self._instance.past_updates

    def package_files(self, vnfd_id: str) -> Csar:
        return self._instance.package(vnfd_id).files

    def access(self) -> Access:
        with _DATABASE:
            standalone.find_credentials(self._entry)
            return self._instance.access

    def operation(self, cluster: Cluster) -> Operation:
        instance = self._instance
        return self._operation(instance.owner, instance.inventory.copy(), cluster)

    def _cnf(self) -> Cnf:
        with _DATABASE:
            return self._instance.cnf()

    def deployed(self, op: Operation) -> Deployed:
        with _DATABASE:
            self._instance.take_over(op)
        levels = self._instance.levels
        return status.deployed(op, levels, self._cnf, lambda: self.past_updates)


class DatabaseLookup:
    def __init__(self, catalog: "Catalog") -> None:
        self._catalog = catalog

    def one(self, name_or_id: str) -> Vnf:
        return DatabaseVnf(self._catalog.entry(name_or_id))

    def everyone(self) -> list[Vnf]:
        return list(map(DatabaseVnf, self._catalog.cnfs()))


@contextlib.contextmanager
def opened(args: argparse.Namespace) -> Iterator[DatabaseLookup]:
    with standalone.opened(args.config_file) as catalog:
        yield DatabaseLookup(catalog)
