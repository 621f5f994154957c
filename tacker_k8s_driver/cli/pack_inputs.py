"""Turns what ``pack`` is given into artifacts: manifests, kustomizations and charts."""

import posixpath
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tacker_k8s_driver.cli.inputs import NO_INSTANCE_YET
from tacker_k8s_driver.helm import archive
from tacker_k8s_driver.helm.archive import Chart
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import csar, packer, values_files
from tacker_k8s_driver.package.artifacts import about
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources.context import Context

_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_BUILDERS = (("kustomize", "build"), ("kubectl", "kustomize"))


def _read(file: Path) -> bytes:
    """A byte too many is read, so that the limit is reported where all others are."""
    with file.open("rb") as stream:
        return stream.read(Settings.max_file_size + 1)


def _kustomized(folder: Path) -> bytes:
    command = next((words for words in _BUILDERS if shutil.which(words[0])), None)
    if not command:
        reason = "is a kustomization, and neither kustomize nor kubectl is on the PATH"
        raise DriverError(Problem(reason, str(folder)))
    done = subprocess.run(
        [*command, folder.absolute()], stdin=subprocess.DEVNULL, capture_output=True
    )
    if done.returncode:
        reason = f"{' '.join(command)} failed: {done.stderr.decode(errors='replace')}"
        raise DriverError(Problem(reason, str(folder)))
    return done.stdout


def _chart(path: Path) -> Chart:
    with about(str(path)):
        if not path.is_dir():
            return Chart(_read(path))
        # Helm knows what belongs to a chart, but stamps its archive with the time.
        chart = Context(Settings(), NO_INSTANCE_YET).helm.package(path)
        return Chart(archive.packed(dict(sorted(chart.files.items()))))


@dataclass
class PackInputs:
    # By their paths in the package.
    artifacts: dict[str, bytes] = field(default_factory=dict)
    # The path in the package of each file of manifests, by the name that messages use.
    manifests: dict[str, str] = field(default_factory=dict)
    # The path of each chart, by the name of its release.
    charts: dict[str, str] = field(default_factory=dict)
    values: list[str] = field(default_factory=list)

    def _place(self, folder: str, name: str, data: bytes) -> str:
        # Tacker reads TOSCA.meta as YAML, which other characters would break.
        name = re.sub(r"[^\w./-]", "_", name, flags=re.ASCII)
        path = f"{folder}/{name}"
        while path in self.artifacts:
            path = f"{folder}/{len(self.artifacts)}{path.removeprefix(folder)}"
        self.artifacts[path] = data
        return path

    def _add_manifests(self, shown: str, name: str, data: bytes) -> None:
        name += "" if name.endswith(csar.MANIFEST_SUFFIXES) else ".yaml"
        self.manifests[shown] = self._place(packer.FOLDER, name, data)

    def _add_chart(self, path: Path) -> None:
        chart = _chart(path)
        with about(str(path)):
            name = re.sub("[^a-z0-9]+", "-", chart.name.lower())[:53].strip("-")
        if name in self.charts:
            raise DriverError(Problem(f"is a second chart named {name}", str(path)))
        self.charts[name] = self._place("Files/charts", f"{name}.tgz", chart.data)

    def add(self, paths: Sequence[Path]) -> None:
        # A file that is given twice keeps its first place, and takes its last name.
        files: dict[str, tuple[str, bytes]] = {}
        for path in paths:
            if path.name in (*_KUSTOMIZATIONS, "Chart.yaml"):
                path = path.parent
            if (path / "Chart.yaml").is_file() or path.name.endswith(
                (".tgz", ".tar.gz")
            ):
                self._add_chart(path)
            elif any((path / name).is_file() for name in _KUSTOMIZATIONS):
                shown = f"{posixpath.normpath(path)} (as built)"
                files[shown] = "kustomized.yaml", _kustomized(path)
            else:
                for file, below in csar.manifest_files([path]):
                    files[posixpath.normpath(file)] = below.as_posix(), _read(file)
        for shown, (name, data) in files.items():
            self._add_manifests(shown, name, data)

    def add_values(self, files: Sequence[Path]) -> None:
        for file in files:
            if not self.charts:
                raise DriverError(Problem("--values needs a chart", str(file)))
            data = _read(file)
            values_files.chart_values(str(file), data, Settings())
            self.values.append(self._place("Files/values", file.name, data))
