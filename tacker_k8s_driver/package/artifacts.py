"""Finds the files that a request names among a package's artifacts."""

import contextlib
import difflib
import hashlib
import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import download
from tacker_k8s_driver.package.reader import Contents, Reader
from tacker_k8s_driver.settings import Settings

# Takes a path in the package and a size, and returns no more bytes than that.
ReadFile = Callable[[str, int], bytes]
# Takes a path in the package. Whatever goes wrong with the file is a DriverError.
OpenFile = Callable[[str], contextlib.AbstractContextManager[IO[bytes]]]
# A search for similar paths compares every artifact, so only the first few get one.
_MOST_SEARCHES = 5
_ALGORITHMS = ("sha224", "sha256", "sha384", "sha512")


@dataclass(frozen=True)
class Artifact:
    path: str
    algorithm: str
    hash: str

    @property
    def hashlib_name(self) -> str:
        name = self.algorithm.lower().replace("-", "")
        if name not in _ALGORITHMS:
            raise DriverError(f"unknown hash algorithm {self.algorithm}")
        return name

    def check(self, hexdigest: str) -> None:
        if hexdigest != self.hash.lower():
            raise DriverError(f"does not match its {self.algorithm} hash")


def opener_of(folder: Path) -> OpenFile:
    @contextlib.contextmanager
    def open_file(path: str) -> Iterator[IO[bytes]]:
        try:
            # A package's paths are UTF-8, whatever the locale.
            name = os.fsdecode(path.encode(errors="surrogateescape"))
            file = (folder / name).resolve()
            if not file.is_relative_to(folder.resolve()):
                raise DriverError("the path leads out of the package")
            if not file.is_file():
                raise DriverError("the package has no such file")
            with file.open("rb") as stream:
                yield stream
        except (OSError, RuntimeError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "not a usable path"
            raise DriverError(f"cannot be read: {cause}") from None

    return open_file


def reading(open_file: OpenFile) -> ReadFile:
    def read(path: str, size: int) -> bytes:
        with open_file(path) as stream:
            return stream.read(size)

    return read


def files_in(folder: Path) -> ReadFile:
    return reading(opener_of(folder))


@contextlib.contextmanager
def about(path: str) -> Iterator[None]:
    """Give the file's name to an error in reading it."""
    try:
        yield
    except DriverError as error:
        raise DriverError(Problem(str(error), download.displayed(path))) from None


def _within_limit(data: bytes, settings: Settings) -> bytes:
    if len(data) > settings.max_file_size:
        raise DriverError(f"larger than {settings.max_file_size} bytes (max_file_size)")
    return data


def read_whole(read: ReadFile, path: str, settings: Settings) -> bytes:
    """Read a file that is no artifact, such as a part of the VNFD."""
    with about(path):
        return _within_limit(read(path, settings.max_file_size + 1), settings)


def _normal(path: str) -> str:
    return path if download.is_url(path) else posixpath.normpath(path)


class Artifacts:
    def __init__(
        self, artifacts: Iterable[Artifact], read_file: ReadFile, settings: Settings
    ) -> None:
        self._by_path = {_normal(artifact.path): artifact for artifact in artifacts}
        self._read_file, self._settings = read_file, settings
        self._by_name: dict[str, list[str]] = {}
        for path in self._by_path:
            self._by_name.setdefault(posixpath.basename(path), []).append(path)
        self._searches = 0

    @property
    def hashes(self) -> dict[str, str]:
        return {path: artifact.hash for path, artifact in self._by_path.items()}

    @property
    def paths(self) -> list[str]:
        return list(self._by_path)

    def read(self, path: str) -> bytes:
        """Return an artifact's bytes, once they match its hash."""
        with about(path):
            return self._read(self._find(_normal(path)))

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
        nearest = self._by_name.get(posixpath.basename(path), [])[:3]
        if self._searches < _MOST_SEARCHES:
            self._searches += 1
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
        _within_limit(data, self._settings)
        artifact.check(hashlib.new(artifact.hashlib_name, data).hexdigest())
        return data
