"""Opens a package outside Tacker: a zip, a folder, or plain manifests."""

import contextlib
import hashlib
import io
import lzma
import os
import re
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.package import tosca_meta
from tacker_k8s_driver.package.artifacts import Artifact, OpenFile, opener_of, reading
from tacker_k8s_driver.package.packer import META
from tacker_k8s_driver.settings import Settings

MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")
REQUEST_SUFFIX = ".request.json"
# zipfile lets the errors of its decompressors and of its own parsing through.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    struct.error,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)


@dataclass(frozen=True)
class Csar:
    paths: list[str]
    open: OpenFile
    metadata: tosca_meta.Metadata
    is_zip: bool = False

    @property
    def artifacts(self) -> list[Artifact]:
        return self.metadata.artifacts

    @property
    def is_plain(self) -> bool:
        """Say whether these are bare manifests, with no package around them."""
        return self.metadata.entry is None

    def read(self, path: str, size: int) -> bytes:
        return reading(self.open)(path, size)


def is_package(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix in (".zip", ".csar") or zipfile.is_zipfile(path)
    return (path / META).is_file() or any(
        manifest.with_suffix(suffix).is_file()
        for manifest in path.glob("*.mf")
        for suffix in tosca_meta.YAML_SUFFIXES
    )


def manifest_files(inputs: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """Yield each file, a folder's in name order, with its path below that input."""
    for given in inputs:
        if not given.is_dir():
            yield given, Path(given.name)
            continue
        below = (file.relative_to(given) for file in sorted(given.rglob("*")))
        found = [
            (given / path, path)
            for path in below
            if path.name.lower().endswith(MANIFEST_SUFFIXES)
            and not path.name.endswith(REQUEST_SUFFIX)
            and not any(part.startswith(".") for part in path.parts)
            and (given / path).is_file()
        ]
        if not found:
            raise DriverError(Problem("holds no .yaml, .yml or .json file", str(given)))
        yield from found


def of_files(files: Mapping[str, bytes]) -> Csar:
    listed = [
        Artifact(path, "SHA-256", hashlib.sha256(data).hexdigest())
        for path, data in files.items()
    ]
    metadata = tosca_meta.Metadata(artifacts=listed)
    return Csar(list(files), lambda path: io.BytesIO(files[path]), metadata)


def of_contents(files: Mapping[str, bytes]) -> Csar:
    """Open a whole package that is in memory."""

    def open_file(path: str) -> IO[bytes]:
        return io.BytesIO(files[path])

    metadata = tosca_meta.load("", list(files), reading(open_file), Settings())
    return Csar(list(files), open_file, metadata)


def _unsafe(archive: zipfile.ZipFile) -> Iterator[Problem]:
    for entry in archive.infolist():
        name = entry.filename
        if re.search(r"^([/\\]|\w:)|(^|[/\\])\.\.([/\\]|$)", name):
            yield Problem("the path leads out of the package", name)
        elif stat.S_ISLNK(entry.external_attr >> 16):
            yield Problem("a package may not hold a link", name)


def _open_zip(path: Path) -> tuple[list[str], OpenFile]:
    """The zip stays on disk, and open, since an image in it may outgrow memory."""
    try:
        archive = zipfile.ZipFile(path)
    except PermissionError:
        raise
    except _DAMAGE:
        reason = "not a zip file, or a damaged one"
        raise DriverError(Problem(reason, str(path))) from None
    raise_if_any(_unsafe(archive))

    @contextlib.contextmanager
    def open_file(name: str) -> Iterator[IO[bytes]]:
        try:
            with archive.open(name) as stream:
                yield stream
        except KeyError:
            raise DriverError("the package has no such file") from None
        except _DAMAGE as error:
            cause = str(error) or "it ends too soon"
            raise DriverError(f"cannot be unzipped: {cause}") from None

    return [name for name in archive.namelist() if not name.endswith("/")], open_file


def _files_below(folder: Path) -> list[str]:
    files = (file for file in sorted(folder.rglob("*")) if file.is_file())
    # A package's paths are UTF-8, whatever the locale.
    names = (os.fsencode(file.relative_to(folder)) for file in files)
    return [name.decode(errors="surrogateescape") for name in names]


def of_package(path: Path, settings: Settings) -> Csar:
    if path.is_dir():
        paths, open_file = _files_below(path), opener_of(path)
    else:
        paths, open_file = _open_zip(path)
    metadata = tosca_meta.load(str(path), paths, reading(open_file), settings)
    return Csar(paths, open_file, metadata, is_zip=not path.is_dir())
