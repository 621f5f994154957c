"""A v2 instance's packages, which are onboarded in Tacker or are an external NFVO's."""

import hashlib
from pathlib import Path
from typing import Any

from tacker.sol_refactored.common import exceptions

from tacker_k8s_driver import conf
from tacker_k8s_driver.caching import cached_property
from tacker_k8s_driver.host.package import Package
from tacker_k8s_driver.package import csar
from tacker_k8s_driver.package.artifacts import Artifact, files_in

_USABLE_SUFFIXES = (*csar.MANIFEST_SUFFIXES, ".tgz")


class OnboardedPackage(Package):
    def check_usable(self) -> None:
        """What trips v1 in a flavour is no concern of v2."""
        self._check_enabled()

    def _with_hash(self) -> list[Artifact]:
        return super()._listed()

    def _unlisted(self, path: str) -> Artifact:
        data = files_in(self._folder)(path, conf.load().max_file_size + 1)
        return Artifact(path, "SHA-256", hashlib.sha256(data).hexdigest())

    @cached_property
    def _artifacts(self) -> list[Artifact]:
        """Tacker's v2 drivers ask for no hash. One that is given is checked."""
        listed = self._with_hash()
        known = {Path(artifact.path) for artifact in listed}
        files = (file for file in self._folder.rglob("*") if file.is_file())
        return listed + [
            self._unlisted(str(path))
            for path in sorted(file.relative_to(self._folder) for file in files)
            if path.suffix in _USABLE_SUFFIXES and path.parts[0] != "Definitions"
            if path not in known
        ]

    def _listed(self) -> list[Artifact]:
        return self._artifacts


class CachedPackage(OnboardedPackage):
    """Tacker has no rows for it, only the files in its cache."""

    def __init__(self, context: Any, vnfd_id: str, flavour_id: str, nfvo: Any) -> None:
        super().__init__(context, vnfd_id, flavour_id)
        self._nfvo = nfvo

    def _from_nfvo(self, question: Any, **options: bool) -> Any:
        try:
            return question(self._context, self.vnfd_id, **options)
        except exceptions.SolException as error:
            raise self._refusal(f"the NFVO does not give it: {error}") from None

    @cached_property
    def _info(self) -> Any:
        return self._from_nfvo(self._nfvo.get_vnf_package_info_vnfd)

    @property
    def software_version(self) -> str:
        return str(self._info.vnfSoftwareVersion)

    def why_absent(self) -> str:
        """The NFVO is not asked in every round, but only when a package is needed."""
        return ""

    def _check_enabled(self) -> None:
        if (state := self._info.operationalState) != "ENABLED":
            raise self._refusal(f"its package is {state}, not ENABLED")

    @cached_property
    def _folder(self) -> Path:
        return Path(self._from_nfvo(self._nfvo.get_vnfd, all_contents=True).csar_dir)

    def _with_hash(self) -> list[Artifact]:
        return csar.of_package(self._folder, conf.load()).artifacts
