"""Finds the files that a request names among a package's artifacts."""

import difflib
import hashlib
import posixpath
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import download
from tacker_k8s_driver.package.reader import Contents, Reader
from tacker_k8s_driver.settings import Settings

# Takes a path in the package and a size, and returns no more bytes than that.
ReadFile = Callable[[str, int], bytes]
_ALGORITHMS = ("sha224", "sha256", "sha384", "sha512")


@dataclass(frozen=True)
class Artifact:
    path: str
    algorithm: str
    hash: str


def files_in(folder: Path) -> ReadFile:
    def read(path: str, size: int) -> bytes:
        try:
            file = (folder / path).resolve()
            if not file.is_relative_to(folder.resolve()):
                raise DriverError("the path leads out of the package")
            if not file.is_file():
                raise DriverError("the package has no such file")
            with file.open("rb") as stream:
                return stream.read(size)
        except (OSError, RuntimeError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "not a usable path"
            raise DriverError(f"cannot be read: {cause}") from None

    return read


def _normal(path: str) -> str:
    return path if download.is_url(path) else posixpath.normpath(path)


class Artifacts:
    def __init__(
        self, artifacts: Iterable[Artifact], read_file: ReadFile, settings: Settings
    ) -> None:
        self._by_path = {_normal(artifact.path): artifact for artifact in artifacts}
        self._read_file, self._settings = read_file, settings

    @property
    def paths(self) -> list[str]:
        return list(self._by_path)

    def read(self, path: str) -> bytes:
        """Return an artifact's bytes, once they match its hash."""
        try:
            return self._read(self._find(_normal(path)))
        except DriverError as error:
            raise DriverError(Problem(str(error), download.displayed(path))) from None

    def manifests(self, paths: Iterable[str]) -> Contents:
        reader = Reader(self._settings)
        for path in dict.fromkeys(map(_normal, paths)):
            try:
                data = self.read(path)
            except DriverError as error:
                reader.contents.problems += error.problems
            else:
                reader.read(download.displayed(path), data)
        if not reader.contents.manifests and not reader.contents.problems:
            files = ", ".join(map(download.displayed, paths))
            reader.contents.problems.append(Problem("no object is defined", files))
        return reader.contents

    def _find(self, path: str) -> Artifact:
        if artifact := self._by_path.get(path):
            return artifact
        reason = "not an artifact of the package (listed in TOSCA.meta, with a hash)"
        name = posixpath.basename(path)
        nearest = [p for p in self._by_path if posixpath.basename(p) == name]
        nearest += difflib.get_close_matches(path, self._by_path, cutoff=0)
        if shown := list(dict.fromkeys(map(download.displayed, nearest)))[:3]:
            reason += f"; the nearest are {', '.join(shown)}"
        raise DriverError(reason)

    def _read(self, artifact: Artifact) -> bytes:
        limit = self._settings.max_file_size
        if download.is_url(artifact.path):
            data = download.download(artifact.path, self._settings.fetch_timeout, limit)
        else:
            data = self._read_file(artifact.path, limit + 1)
        if len(data) > limit:
            raise DriverError(f"larger than {limit} bytes (max_file_size)")
        algorithm = artifact.algorithm.lower().replace("-", "")
        if algorithm not in _ALGORITHMS:
            raise DriverError(f"unknown hash algorithm {artifact.algorithm}")
        if hashlib.new(algorithm, data).hexdigest() != artifact.hash.lower():
            raise DriverError(f"does not match its {artifact.algorithm} hash")
        return data
