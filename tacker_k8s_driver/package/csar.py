"""Opens a package outside Tacker: a zip, a folder, or plain manifests."""

import hashlib
import io
import posixpath
import re
import stat
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.package.artifacts import Artifact, ReadFile, files_in
from tacker_k8s_driver.package.packer import META
from tacker_k8s_driver.settings import Settings

MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")
REQUEST_SUFFIX = ".request.json"
# Images and charts, the only files that have cause to be large, hardly compress.
_MOST_EXPANSION = 20


@dataclass(frozen=True)
class Csar:
    paths: list[str]
    read: ReadFile
    artifacts: list[Artifact]
    entry: str | None = None
    is_zip: bool = False

    @property
    def is_plain(self) -> bool:
        """Say whether these are bare manifests, with no package around them."""
        return self.entry is None


def is_package(path: Path) -> bool:
    is_zip = path.suffix in (".zip", ".csar") or zipfile.is_zipfile(path)
    return is_zip or (path / META).is_file()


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


def of_manifests(inputs: Sequence[Path], settings: Settings) -> Csar:
    files = {}
    for file, _ in manifest_files(inputs):
        with file.open("rb") as stream:
            files[posixpath.normpath(file)] = stream.read(settings.max_file_size + 1)
    listed = [
        Artifact(path, "SHA-256", hashlib.sha256(data).hexdigest())
        for path, data in files.items()
    ]
    return Csar(list(files), lambda path, _size: files[path], listed)


def _unsafe(
    archive: zipfile.ZipFile, size: int, settings: Settings
) -> Iterator[Problem]:
    limit, entries = settings.max_file_size, archive.infolist()
    for entry in entries:
        name = entry.filename
        if re.search(r"^([/\\]|\w:)|(^|[/\\])\.\.([/\\]|$)", name):
            yield Problem("the path leads out of the package", name)
        elif stat.S_ISLNK(entry.external_attr >> 16):
            yield Problem("a package may not hold a link", name)
        elif entry.file_size > limit and name.endswith(MANIFEST_SUFFIXES):
            yield Problem(f"larger than {limit} bytes (max_file_size)", name)
    if (total := sum(e.file_size for e in entries)) > max(
        limit, size * _MOST_EXPANSION
    ):
        yield Problem(
            f"the zip expands from {size} to {total} bytes, past max_file_size"
        )


def _open_zip(path: Path, settings: Settings) -> tuple[list[str], ReadFile]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise DriverError(Problem("not a zip file", str(path))) from None
    raise_if_any(_unsafe(archive, path.stat().st_size, settings))

    def read(name: str, size: int) -> bytes:
        try:
            with archive.open(name) as stream:
                return stream.read(size)
        except KeyError:
            raise DriverError("the package has no such file") from None
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise DriverError(f"cannot be unzipped: {error}") from None

    return [name for name in archive.namelist() if not name.endswith("/")], read


def _blocks(data: bytes) -> list[dict[str, str]]:
    blocks = re.split(r"\n\s*\n", data.decode(errors="replace"))
    return [dict(re.findall(r"^([-\w]+): *(.*?)\s*$", b, re.MULTILINE)) for b in blocks]


def of_package(path: Path, settings: Settings) -> Csar:
    if path.is_dir():
        files = (file for file in sorted(path.rglob("*")) if file.is_file())
        paths, read = [str(f.relative_to(path)) for f in files], files_in(path)
    else:
        paths, read = _open_zip(path, settings)
    if META not in paths:
        raise DriverError(Problem(f"has no {META} at its top", str(path)))
    blocks = _blocks(read(META, settings.max_file_size))
    if (manifest := blocks[0].get("ETSI-Entry-Manifest")) in paths:
        blocks += _blocks(read(manifest, settings.max_file_size))
    listed = [
        Artifact(name, block.get("Algorithm", "(none)"), block["Hash"])
        for block in blocks
        if "Hash" in block and (name := block.get("Name") or block.get("Source"))
    ]
    entry = blocks[0].get("Entry-Definitions", "")
    return Csar(paths, read, listed, entry, is_zip=not path.is_dir())
