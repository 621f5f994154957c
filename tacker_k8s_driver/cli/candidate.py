"""The PACKAGE of deploy, diff and update: packed if need be, and onboarded once."""

import argparse
import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from tacker_k8s_driver.cli import argument_types, inputs, pack
from tacker_k8s_driver.cli.pack_inputs import PackInputs
from tacker_k8s_driver.client.packages import Packages
from tacker_k8s_driver.helm.archive import Chart
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.package import csar, onboarding, packer
from tacker_k8s_driver.package.csar import Csar
from tacker_k8s_driver.package.request import Declared
from tacker_k8s_driver.settings import Settings

_REFUSED = "Tacker refused the package, and only its conductor's log says why"
_SPENT_ID = (
    "it takes an id only once, even if that package was deleted or is another "
    "project's. Give this one a new descriptor_id, as `pack --version` or `--name` does"
)


@dataclass(frozen=True)
class Candidate:
    files: Csar
    vnfd_id: str
    # The instantiate request that goes with it, if it has one.
    request: Json | None = None
    zip_file: Path | None = None
    is_onboarded: bool = False
    # This command has packed it, and so may give it another id.
    is_packed: bool = False
    # The user's own names for its files.
    shown_as: Mapping[str, str] = field(default_factory=dict)

    def _contents(self) -> dict[str, bytes]:
        return {path: self.files.read(path, -1) for path in self.files.paths}

    def with_id(self, vnfd_id: str) -> Self:
        files = packer.with_id(self._contents(), self.vnfd_id, vnfd_id)
        return replace(self, files=csar.of_contents(files), vnfd_id=vnfd_id)

    def _upload(self, packages: Packages) -> bool:
        if self.zip_file:
            return packages.onboard(self.vnfd_id, self.zip_file)
        with tempfile.TemporaryDirectory() as folder:
            archive = Path(folder, "package.zip")
            archive.write_bytes(packer.zipped(self._contents()))
            return packages.onboard(self.vnfd_id, archive)

    def onboard(self, packages: Packages, say: Callable[[str], None]) -> str:
        """Return the id under which Tacker has it."""
        if self.is_packed and (known := packages.copy_of(self.vnfd_id)):
            return known
        if self.is_onboarded or packages.has(self.vnfd_id, self.files):
            return self.vnfd_id
        # Tacker would give no reason for refusing it.
        raise_if_any(onboarding.examine(self.files, Settings()).errors)
        sent = self
        if not sent._upload(packages):
            subject = f"VNFD {self.vnfd_id}"
            if not self.is_packed:
                raise DriverError(Problem(f"{_REFUSED}; {_SPENT_ID}", subject=subject))
            sent = self.with_id(packer.id_for_copy(self.vnfd_id))
            if not sent._upload(packages):
                raise DriverError(Problem(_REFUSED, subject=subject))
        say(f"Onboarded the package, as VNFD {sent.vnfd_id}")
        return sent.vnfd_id


def _version(found: PackInputs) -> str:
    versions = [Chart(found.artifacts[path]).version for path in found.charts.values()]
    is_usable = len(versions) == 1 and argument_types.VERSION.fullmatch(versions[0])
    return versions[0] if is_usable else packer.VERSION


def _packed(
    args: argparse.Namespace,
    variables: Collection[str],
    product: str | None,
    has_aspects: bool,
) -> Candidate:
    found = PackInputs()
    found.add([args.package])
    path = args.package.resolve()
    own_name = next(iter(found.charts), path.name if path.is_dir() else path.stem)
    packed = pack.packed(
        found,
        pack.PackOptions(
            product or argument_types.text(own_name) or "cnf",
            args.package_version or _version(found),
            dict.fromkeys(pack.used_variables(found, variables), Declared()),
            args.scalable or has_aspects,
            getattr(args, "namespace", None),
        ),
    )
    return Candidate(
        csar.of_contents(packed.files),
        packed.vnfd_id,
        packed.request,
        is_packed=True,
        shown_as={path: shown for shown, path in found.manifests.items()},
    )


def _opened(path: Path) -> Candidate:
    files = csar.of_package(path, Settings())
    raise_if_any(files.metadata.errors)
    beside = inputs.request_beside(path)
    return Candidate(
        files,
        onboarding.descriptor_id(files, Settings()),
        inputs.read_request(beside) if beside.is_file() else None,
        path if files.is_zip else None,
    )


def load(
    args: argparse.Namespace,
    onboarded: Callable[[str], Csar],
    variables: Collection[str],
    product: str | None = None,
    *,
    has_aspects: bool = False,
) -> Candidate:
    """In packing, it declares those of ``variables`` that its files use."""
    if isinstance(args.package, Path) and not csar.is_package(args.package):
        return _packed(args, variables, product, has_aspects)
    if args.package_version or args.scalable:
        raise pack.packed_already(args.package)
    if isinstance(args.package, Path):
        return _opened(args.package)
    return Candidate(onboarded(args.package), args.package, is_onboarded=True)
