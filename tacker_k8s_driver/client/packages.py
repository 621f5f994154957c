"""VNF packages in Tacker: onboards them, and fetches them again."""

import contextlib
import posixpath
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tacker_k8s_driver.client.instances import UUID
from tacker_k8s_driver.client.tacker import Tacker
from tacker_k8s_driver.client.views import PackageInfo
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.package import csar, definitions, packer
from tacker_k8s_driver.package.artifacts import Artifacts
from tacker_k8s_driver.package.csar import Csar
from tacker_k8s_driver.package.defaults import PATH as DEFAULTS
from tacker_k8s_driver.package.vnfd import Flavour
from tacker_k8s_driver.settings import Settings

_PATH = "/vnfpkgm/v1/vnf_packages"
_LONGEST_ONBOARDING_SECONDS = 1800
_DISABLED = "its package is DISABLED; enable it"


def _refusal(vnfd_id: str, reason: str) -> DriverError:
    return DriverError(Problem(reason, subject=f"VNFD {vnfd_id}"))


def check_same_artifacts(vnfd_id: str, hashes: Mapping[str, str], files: Csar) -> None:
    """Tacker onboards an id once, so an edit under the same id would be lost."""
    theirs, ours = (
        {(posixpath.normpath(path), digest.lower()) for path, digest in pairs}
        for pairs in (hashes.items(), ((a.path, a.hash) for a in files.artifacts))
    )
    # Release 0.1.0 packed no defaults, and gave the same id.
    if other := sorted({path for path, _ in theirs ^ ours} - {DEFAULTS}):
        raise _refusal(
            vnfd_id,
            f"Tacker has a package with this id, and {other[0]} differs in it; "
            "give the new one a descriptor_id of its own",
        )


@dataclass
class FlavouredPackage:
    """A package's files, seen through one flavour."""

    files: Csar
    vnfd_id: str
    flavour_id: str
    is_enabled: bool = True

    @cached_property
    def _flavour_file(self) -> definitions.FlavourFile:
        found = definitions.flavours(self.files.paths, self.files.read, Settings())
        return definitions.flavour_of(self.vnfd_id, self.flavour_id, found)

    @cached_property
    def flavour(self) -> Flavour:
        return Flavour.parse(self._flavour_file.vnfd)

    def artifacts(self, settings: Settings) -> Artifacts:
        return Artifacts(self.files.artifacts, self.files.read, settings)

    def check_usable(self) -> None:
        if not self.is_enabled:
            raise _refusal(self.vnfd_id, _DISABLED)
        raise_if_any(self._flavour_file.traps())


class Packages(contextlib.ExitStack):
    """Fetches each package once, for any number of threads. Leaving removes them."""

    def __init__(self, tacker: Tacker) -> None:
        super().__init__()
        self._tacker = tacker
        self._fetched: dict[str, tuple[Csar, bool]] = {}
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def _find(self, vnfd_id: str) -> PackageInfo | None:
        # Tacker's filter takes only a UUID, and a VNFD's id may be any text.
        is_uuid = UUID.fullmatch(vnfd_id)
        query = {"filter": f"(eq,vnfdId,{vnfd_id})"} if is_uuid else {}
        listed = map(PackageInfo, self._tacker.pages(_PATH, **query))
        return next((one for one in listed if one.vnfd_id == vnfd_id), None)

    def _show(self, package_id: str) -> PackageInfo:
        return PackageInfo(self._tacker.call("GET", f"{_PATH}/{package_id}"))

    def _fetch(self, vnfd_id: str) -> tuple[Csar, bool]:
        if not (info := self._find(vnfd_id)):
            raise _refusal(vnfd_id, "no onboarded package of this project has it")
        file = self.enter_context(tempfile.NamedTemporaryFile(suffix=".zip"))  # noqa: SIM115
        self._tacker.download(f"{_PATH}/{info.id}/package_content", file)
        file.flush()
        files = csar.of_package(Path(file.name), Settings())
        return files, info.operational_state == "ENABLED"

    def _once(self, vnfd_id: str) -> tuple[Csar, bool]:
        with self._locks[vnfd_id]:
            if vnfd_id not in self._fetched:
                self._fetched[vnfd_id] = self._fetch(vnfd_id)
            return self._fetched[vnfd_id]

    def files(self, vnfd_id: str) -> Csar:
        return self._once(vnfd_id)[0]

    def flavoured(self, vnfd_id: str, flavour_id: str) -> FlavouredPackage:
        files, is_enabled = self._once(vnfd_id)
        return FlavouredPackage(files, vnfd_id, flavour_id, is_enabled)

    def has(self, vnfd_id: str, files: Csar) -> bool:
        """Raise if Tacker has other files under that id, or may not use them."""
        if not (found := self._find(vnfd_id)):
            return False
        listed = self._show(found.id).artifacts
        check_same_artifacts(vnfd_id, {one.path: one.hash for one in listed}, files)
        if found.operational_state != "ENABLED":
            raise _refusal(vnfd_id, _DISABLED)
        return True

    def _upload(self, package_id: str, archive: Path) -> PackageInfo:
        with archive.open("rb") as stream:
            self._tacker.send(
                "PUT",
                f"{_PATH}/{package_id}/package_content",
                data=stream,
                headers={"Content-Type": "application/zip"},
            )
        end = time.monotonic() + _LONGEST_ONBOARDING_SECONDS
        while (info := self._show(package_id)).onboarding_state.endswith("ING"):
            if time.monotonic() > end:
                raise DriverError(
                    "no conductor onboards the package; check that one runs"
                )
            time.sleep(0.2)
        return info

    def copy_of(self, vnfd_id: str) -> str | None:
        """Return the id under which the project can use a package that was packed."""
        if (own := self._find(vnfd_id)) and own.operational_state == "ENABLED":
            return vnfd_id
        listed = map(PackageInfo, self._tacker.pages(_PATH))
        usable = (one.vnfd_id for one in listed if one.operational_state == "ENABLED")
        return next((one for one in usable if packer.is_copy(one, vnfd_id)), None)

    def onboard(self, vnfd_id: str, archive: Path) -> bool:
        """Say whether Tacker took it. Only its conductor's log says why not."""
        package_id = self._tacker.call("POST", _PATH, {})["id"]
        info = PackageInfo(None)
        try:
            info = self._upload(package_id, archive)
        finally:
            if info.onboarding_state != "ONBOARDED":
                with contextlib.suppress(DriverError):
                    self._tacker.send("DELETE", f"{_PATH}/{package_id}")
        # Another command may have onboarded the same package at the same moment.
        return info.onboarding_state == "ONBOARDED" or bool(self._find(vnfd_id))
