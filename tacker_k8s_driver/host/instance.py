"""A VNF instance as Tacker has stored it: its package, its levels, and its cluster."""

import contextlib
import importlib.metadata
import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from functools import cached_property
from typing import Any

from oslo_log import log

from tacker_k8s_driver import conf
from tacker_k8s_driver.deadline import Deadline, do_nothing, never
from tacker_k8s_driver.engine.inventory import Inventory, Store
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.revision_records import CurrentRevision
from tacker_k8s_driver.host import history, leases, vim
from tacker_k8s_driver.host.package import Package
from tacker_k8s_driver.host.progress import ProgressLine
from tacker_k8s_driver.kube.access import Access
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations import sync
from tacker_k8s_driver.operations.result import Result
from tacker_k8s_driver.package import invocation
from tacker_k8s_driver.package.invocation import Invocation
from tacker_k8s_driver.package.request import with_overrides
from tacker_k8s_driver.package.vnfd import Flavour, Levels
from tacker_k8s_driver.rules.ownership import Owner
from tacker_k8s_driver.rules.revisions import InstanceRevision, PastUpdates
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.definition import Definition

LOG = log.getLogger("tacker_k8s_driver")
VERSION = importlib.metadata.version("tacker-k8s-driver")
_SKIP_SECONDS = 60
# Tacker goes through the instances in turn, so a silent cluster would otherwise
# cost sync_timeout for each of its instances.
_silent_since: dict[str, float] = {}


class _InstanceLog(logging.LoggerAdapter[logging.Logger]):
    def process(
        self, msg: Any, kwargs: MutableMapping[str, Any]
    ) -> tuple[Any, MutableMapping[str, Any]]:
        return f"[VNF instance {(self.extra or {})['id']}] {msg}", kwargs


class Instance(ABC):
    """What both APIs' instances share. ``overrides`` are one request's own times."""

    # In the form of a registered VIM's.
    access_info: Mapping[str, Any]

    def __init__(
        self, context: Any, instance_id: str, overrides: Mapping[str, Any] | None
    ) -> None:
        self.context, self.id = context, instance_id
        self._overrides = dict(overrides or {})
        self.log = _InstanceLog(LOG, {"id": instance_id})
        self._packages: dict[str, Package] = {}

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def metadata(self) -> Mapping[str, Any]: ...

    @property
    @abstractmethod
    def vnfd_id(self) -> str: ...

    @property
    @abstractmethod
    def namespace(self) -> str: ...

    @property
    @abstractmethod
    def params(self) -> dict[str, Any]:
        """Its additionalParams, with its revisions among them."""

    @property
    @abstractmethod
    def levels(self) -> dict[str, int]: ...

    @property
    @abstractmethod
    def instantiation_level(self) -> str | None: ...

    @property
    @abstractmethod
    def revisions(self) -> list[InstanceRevision]: ...

    @property
    @abstractmethod
    def past_updates(self) -> PastUpdates: ...

    @property
    @abstractmethod
    def owner(self) -> Owner: ...

    @property
    @abstractmethod
    def store(self) -> Store: ...

    @abstractmethod
    def _open_package(self, vnfd_id: str) -> Package: ...

    @cached_property
    def settings(self) -> Settings:
        return with_overrides(conf.load(), self.params | self._overrides)

    @property
    def repairs_drift(self) -> bool:
        with contextlib.suppress(DriverError):  # its check says what is wrong
            return self.settings.on_drift == "repair"
        return False

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory(self.store)

    def package(self, vnfd_id: str) -> Package:
        if vnfd_id not in self._packages:
            self._packages[vnfd_id] = self._open_package(vnfd_id)
        return self._packages[vnfd_id]

    @property
    def flavour(self) -> Flavour:
        return self.package(self.vnfd_id).flavour

    @property
    def definition(self) -> Definition:
        return Definition(
            self.vnfd_id,
            self.params,
            self.levels,
            self.instantiation_level,
            self.settings,
            self.package,
        )

    def cnf(self, levels: Levels | None = None) -> Cnf:
        """``levels`` override the stored scale levels."""
        return self.definition.cnf(levels)

    def take_over(self, op: Operation) -> None:  # noqa: B027
        """Complete its inventory, if the driver that made it has kept none."""

    def cnf_to_renew(self) -> Cnf:
        """A repository's chart stays at its version, even if its release is gone."""
        cnf = self.cnf()
        if cnf.request.releases:
            cnf.pinned_versions = self.revisions[-1].chart_versions
        return cnf

    @property
    def access(self) -> Access:
        return vim.access_to(
            self.access_info,
            allow_unverified=self.settings.allow_unverified_tls,
            proxy_url=self.settings.proxy_url,
        )

    def operation_on(self, cluster: Cluster) -> Operation:
        number = history.present_number(self.params, self.vnfd_id)
        return Operation(
            self.owner,
            self.inventory,
            cluster,
            self.settings,
            self.log,
            lambda ref, state: self.log.debug("%s: %s", ref, state),
            current=CurrentRevision(number, self.vnfd_id, self.namespace),
        )

    @contextlib.contextmanager
    def operation(
        self, timeout: str, is_cancelled: Callable[[], bool] = never
    ) -> Iterator[Operation]:
        """Reach its cluster. ``timeout`` names the setting that limits that."""
        settings, lease = self.settings, leases.CURRENT.get()
        deadline = Deadline(
            getattr(settings, timeout),
            timeout,
            is_cancelled,
            lease.check if lease else do_nothing,
        )
        with Cluster(self.access, deadline, settings) as cluster:
            yield self.operation_on(cluster)

    def _check_reachable(self, is_cancelled: Callable[[], bool]) -> None:
        """Only at first: a restore waits for the cluster as long as any step does."""
        asked = Invocation(self._overrides.pop(invocation.KEY, None))
        if (seconds := asked.connect_timeout) <= 0:
            return
        deadline = Deadline(seconds, "connect_timeout", is_cancelled)
        with Cluster(self.access, deadline, self.settings) as cluster:
            try:
                cluster.ping()
            except ApiError as error:
                if error.transient:  # the operation meets any other, and reports it
                    raise DriverError(invocation.UNREACHABLE, *error.problems) from None

    @contextlib.contextmanager
    def watched_operation(
        self, timeout: str, line: ProgressLine, is_cancelled: Callable[[], bool]
    ) -> Iterator[Operation]:
        """An operation that somebody has asked for, and may follow by its line."""
        if not (access := self.access).verify:
            self.log.warning(
                "The VIM has no ssl_ca_cert, so %s is not verified", access.url
            )
        op = None

        def on_tick() -> bool:
            """Asked twice a second, on the one thread that may use the database."""
            if is_cancelled():
                return True
            if op:
                line.update(op.progress_line)
            return False

        try:
            self._check_reachable(is_cancelled)
            with self.operation(timeout, on_tick) as op:
                yield op
        finally:
            if op:  # it leads back to the operation, and would keep all that it saw
                op.describe = str
            line.clear()

    def survey(self) -> Result | None:
        """Find its Pods and scale levels, unless the cluster does not tell."""
        url = self.access_info["auth_url"]
        if time.monotonic() - _silent_since.get(url, -math.inf) < _SKIP_SECONDS:
            return None
        with self.operation("sync_timeout") as op:
            result = sync.run(op, self.cnf().replica_policy)
            if result.pods:
                return result
            if not op.deadline.remaining:
                _silent_since[url] = time.monotonic()
        self.log.warning("Not synchronized: %s", result.problems[0])
        return None
