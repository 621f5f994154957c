"""Instances as Tacker's database has them, in their VIMs with the VIMs' credentials."""

import argparse
import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tacker_k8s_driver import conf
from tacker_k8s_driver.cli.fleet.members import Deployed, Member, Summary
from tacker_k8s_driver.engine import present, releases
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.host import standalone
from tacker_k8s_driver.kube.access import Access
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.operations import move
from tacker_k8s_driver.package.csar import Csar
from tacker_k8s_driver.rules.revisions import InstanceRevision, PastUpdates
from tacker_k8s_driver.sources.definition import Definition
from tacker_k8s_driver.sources.stage import problems_of

if TYPE_CHECKING:  # they import Tacker, which must be set up first
    from tacker_k8s_driver.host.catalog import Catalog, Entry

# Tacker's context holds one session, which two threads must not use at once.
_DATABASE = threading.Lock()


class DatabaseMember(Member):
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

    def deployed(self, op: Operation) -> Deployed:
        with _DATABASE:
            self._instance.take_over(op)
        releases.recognize(op)
        present.recall(op)
        try:
            if not (revision := present.recorded(op)):
                with _DATABASE:
                    cnf = self._instance.cnf()
                revision = present.from_package(op, cnf)
            past = self._past_updates_if_unrecorded(op)
            repair = move.repair_of(op, revision, self._instance.levels, past)
            raise_if_any(problems_of(repair.stages))
            return Deployed(revision, repair)
        except DriverError as error:
            if not op.deadline.remaining:
                raise
            return Deployed(why_not_compared=str(error))


class DatabaseFleet:
    def __init__(self, catalog: "Catalog") -> None:
        self._catalog = catalog

    def one(self, name_or_id: str) -> Member:
        return DatabaseMember(self._catalog.entry(name_or_id))

    def everyone(self) -> list[Member]:
        return list(map(DatabaseMember, self._catalog.cnfs()))


@contextlib.contextmanager
def opened(args: argparse.Namespace) -> Iterator[DatabaseFleet]:
    with standalone.opened(args.config_file) as catalog:
        yield DatabaseFleet(catalog)
