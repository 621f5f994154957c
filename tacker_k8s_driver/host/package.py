"""An onboarded VNF package: its record in Tacker, and its files on this host."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from oslo_config import cfg
from tacker import objects
from tacker.common import exceptions

from tacker_k8s_driver import conf
from tacker_k8s_driver.host import database
from tacker_k8s_driver.host.database import ARTIFACTS, DESCRIPTORS, PACKAGES
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.package import csar, definitions
from tacker_k8s_driver.package.artifacts import Artifact, Artifacts, files_in
from tacker_k8s_driver.package.vnfd import Flavour
from tacker_k8s_driver.settings import Settings


def _folder_of(package_id: str) -> Path:
    return Path(cfg.CONF.vnf_package.vnf_package_csar_path, package_id)


class Package:
    def __init__(self, context: Any, vnfd_id: str, flavour_id: str) -> None:
        self._context, self._flavour_id = context, flavour_id
        self.vnfd_id = vnfd_id

    def _refusal(self, reason: str) -> DriverError:
        return DriverError(Problem(reason, subject=f"VNFD {self.vnfd_id}"))

    @cached_property
    def descriptor(self) -> Any:
        """Tacker's VnfPackageVnfd. This lookup keeps to the caller's project."""
        try:
            return database.with_retries(
                lambda: objects.VnfPackageVnfd.get_by_id(self._context, self.vnfd_id)
            )
        except exceptions.VnfPackageVnfdNotFound:
            raise self._refusal("no onboarded package of this project has it") from None

    @property
    def software_version(self) -> str:
        return str(self.descriptor.vnf_software_version)

    def why_absent(self) -> str:
        """It is asked in every round, and so does without Tacker's slow lookup."""
        columns = DESCRIPTORS.c
        query = sa.select(columns.package_uuid).where(
            columns.vnfd_id == self.vnfd_id, columns.deleted == 0
        )
        if any(
            _folder_of(*row).is_dir() for row in database.read(self._context, query)
        ):
            return ""
        return (
            f"the package of VNFD {self.vnfd_id} is gone from Tacker, or from its host"
        )

    def check_usable(self) -> None:
        """Tacker checks nothing of a package that an update moves to."""
        self._check_enabled()
        raise_if_any(self._flavour_file.traps())

    def _check_enabled(self) -> None:
        columns = PACKAGES.c
        query = sa.select(columns.onboarding_state, columns.operational_state).where(
            columns.id == self.descriptor.package_uuid, columns.deleted == 0
        )
        if not (found := database.read(self._context, query)):
            raise self._refusal("its package has been deleted")
        if (states := tuple(found[0])) != ("ONBOARDED", "ENABLED"):
            raise self._refusal(
                f"its package is {' and '.join(states)}, not ONBOARDED and ENABLED"
            )

    @cached_property
    def _folder(self) -> Path:
        return _folder_of(self.descriptor.package_uuid)

    @cached_property
    def _flavour_file(self) -> definitions.FlavourFile:
        # Tacker's own search parses the ETSI type files, in pure Python.
        files = (*self._folder.glob("*"), *self._folder.glob("*/*"))
        paths = [
            os.path.relpath(file, self._folder) for file in files if file.is_file()
        ]
        found = definitions.flavours(paths, files_in(self._folder), conf.load())
        return definitions.flavour_of(self.vnfd_id, self._flavour_id, found)

    @cached_property
    def flavour(self) -> Flavour:
        return Flavour.parse(self._flavour_file.vnfd)

    @property
    def files(self) -> csar.Csar:
        self.check_usable()
        return csar.of_package(self._folder, conf.load())

    def _listed(self) -> list[Artifact]:
        columns = ARTIFACTS.c
        query = sa.select(columns.artifact_path, columns.algorithm, columns.hash).where(
            columns.package_uuid == self._folder.name, columns.deleted == 0
        )
        return [Artifact(*row) for row in database.read(self._context, query)]

    def artifacts(self, settings: Settings) -> Artifacts:
        return Artifacts(self._listed(), files_in(self._folder), settings)
