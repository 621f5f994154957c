"""A VNF instance as Tacker knows it: its package, its levels, and its cluster."""

import contextlib
import logging
import os
from collections.abc import Iterator, Mapping, MutableMapping
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from oslo_log import log
from tacker import objects
from tacker.vnflcm import utils

from tacker_k8s_driver import conf
from tacker_k8s_driver.deadline import Deadline, never
from tacker_k8s_driver.host import database, vim
from tacker_k8s_driver.host.database import ARTIFACTS
from tacker_k8s_driver.host.occurrences import Occurrence
from tacker_k8s_driver.host.store import ResourceStore
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.lifecycle.cnf import Cnf
from tacker_k8s_driver.lifecycle.operation import Inventory, Operation
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package import definitions
from tacker_k8s_driver.package.artifacts import Artifact, Artifacts, files_in
from tacker_k8s_driver.package.request import Request, with_overrides
from tacker_k8s_driver.package.vnfd import Flavour, Levels
from tacker_k8s_driver.rules.ownership import Owner
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.settings import Settings

LOG = log.getLogger("tacker_k8s_driver")


class _InstanceLog(logging.LoggerAdapter[logging.Logger]):
    def process(
        self, msg: Any, kwargs: MutableMapping[str, Any]
    ) -> tuple[Any, MutableMapping[str, Any]]:
        return f"[VNF instance {(self.extra or {})['id']}] {msg}", kwargs


class Instance:
    """Lives for one call from Tacker. ``vnf`` is Tacker's VnfInstance."""

    def __init__(
        self, context: Any, vnf: Any, occurrence: Occurrence | None = None
    ) -> None:
        self.context, self.vnf, self.occurrence = context, vnf, occurrence
        self.log = _InstanceLog(LOG, {"id": vnf.id})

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
        own = self.occurrence.additional_params if self.occurrence else {}
        return with_overrides(conf.load(), self.params | own)

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory(ResourceStore(self.context, self.vnf))

    @cached_property
    def _folder(self) -> Path:
        return Path(utils.get_vnf_package_path(self.context, self.vnf.vnfd_id))

    @cached_property
    def flavour(self) -> Flavour:
        # Tacker's own search parses the ETSI type files, in pure Python.
        files = (*self._folder.glob("*"), *self._folder.glob("*/*"))
        paths = [
            os.path.relpath(file, self._folder) for file in files if file.is_file()
        ]
        for found in definitions.flavours(paths, files_in(self._folder), conf.load()):
            if found.id == self.info.flavour_id:
                return Flavour.parse(found.vnfd)
        raise DriverError(f"the package has no flavour {self.info.flavour_id}")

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

    def cnf(self, levels: Levels | None = None) -> Cnf:
        """``levels`` override the stored scale levels."""
        request = Request.parse(self.params)
        columns = ARTIFACTS.c
        query = sa.select(columns.artifact_path, columns.algorithm, columns.hash).where(
            columns.package_uuid == self._folder.name, columns.deleted == 0
        )
        with database.reading(self.context) as session:
            listed = [Artifact(*row) for row in session.execute(query)]
        levels = {**self.levels, **(levels or {})}
        return Cnf(
            request,
            Artifacts(listed, files_in(self._folder), self.settings),
            ReplicaPolicy(
                self.flavour,
                request.vdu_mapping,
                levels,
                self.info.instantiation_level_id,
            ),
        )

    @contextlib.contextmanager
    def operation(
        self, access_info: Mapping[str, Any], timeout: str
    ) -> Iterator[Operation]:
        """``timeout`` names the setting that limits it."""
        settings = self.settings
        access = vim.access_to(
            access_info,
            allow_unverified=settings.allow_unverified_tls,
            proxy_url=settings.proxy_url,
        )
        if not access.verify and self.occurrence:
            self.log.warning(
                "The VIM has no ssl_ca_cert, so %s is not verified", access.url
            )
        is_cancelled = self.occurrence.is_cancelled if self.occurrence else never
        deadline = Deadline(getattr(settings, timeout), timeout, is_cancelled)
        owner = Owner(self.vnf.id, self.vnf.created_at.strftime("%Y-%m-%dT%H:%M:%SZ"))
        with Cluster(access, deadline, settings) as cluster:
            yield Operation(
                owner,
                self.inventory,
                cluster,
                settings,
                self.log,
                lambda ref, state: self.log.debug("%s: %s", ref, state),
            )
        # Otherwise Tacker would turn a cancelled operation into a completed one.
        deadline.stop_if_cancelled(ask_now=True)


def under_operation(context: Any, vnf: Any) -> tuple[Instance, Occurrence]:
    occurrence = Occurrence.running(context, vnf.id)
    return Instance(context, vnf, occurrence), occurrence
