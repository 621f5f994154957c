"""Reads TOSCA.meta and .mf files exactly as Tacker does when it onboards a package.

Tacker cuts such a file at empty lines, and reads each block that mentions a hash
as YAML. It gives the reason for a refusal only in the conductor's log.
"""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import definitions, download
from tacker_k8s_driver.package.artifacts import Artifact, ReadFile, read_whole
from tacker_k8s_driver.package.packer import META
from tacker_k8s_driver.package.reader import Reader
from tacker_k8s_driver.settings import Settings

YAML_SUFFIXES = (".yaml", ".yml")
_ALGORITHMS = ("SHA-224", "SHA-256", "SHA-384", "SHA-512")
_KEYS = ("Name", "Source", "Content-Type", "Algorithm", "Hash")
# Tacker takes these for disk images, which it neither checks nor lists as artifacts.
_DISK_IMAGE = re.compile(
    r"\.(aki|ami|ari|img|iso|ploop|qcow2|raw|vdi|vhd|vhdx|vmdk)", re.ASCII
)
_MENTIONS_A_HASH = re.compile(rb"Algorithm:|Hash:")
_BLANK_LINE = re.compile(rb"^[ \t]+$", re.MULTILINE)


@dataclass
class Metadata:
    # The VNFD's main file. Plain manifests have none.
    entry: str | None = None
    # Also those that Tacker would refuse for their spelling, which plan can still read.
    artifacts: list[Artifact] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def _mapping(data: bytes, file: str, line: int) -> Json:
    try:
        # The loader in pure Python is Tacker's, and is stricter about tabs.
        value = yaml.load(data, yaml.SafeLoader)
    except definitions.NOT_YAML as error:
        raise DriverError(definitions.invalid_yaml(error, file, data, line)) from None
    if not isinstance(value, dict):
        raise DriverError(Problem("expected lines of `Key: value`", f"{file}:{line}"))
    return value


def _blocks(data: bytes) -> Iterator[tuple[bytes, int]]:
    line = 1
    for block in data.split(b"\n\n"):
        if _MENTIONS_A_HASH.search(block):
            yield block, line + len(block) - len(block.lstrip(b"\n"))
        line += block.count(b"\n") + 2


def _path_in(block: Json) -> Any:
    return block.get("Name", block.get("Source"))


def _is_disk_image(path: Any) -> bool:
    suffix = posixpath.splitext(path)[1] if isinstance(path, str) else ""
    return bool(_DISK_IMAGE.fullmatch(suffix))


def _faults(block: Json, paths: Collection[str]) -> Iterator[str]:
    path, algorithm, digest = _path_in(block), block.get("Algorithm"), block.get("Hash")
    if others := [str(key) for key in block if key not in _KEYS]:
        yield (
            f"Tacker takes no {', '.join(others)} in an artifact's block; an empty "
            "line ends a block"
        )
    for key, value in (("Name", path), ("Algorithm", algorithm), ("Hash", digest)):
        if not value:
            yield f"the artifact has no {key}"
        elif not isinstance(value, str) and not _is_disk_image(path):
            yield f"{key} is not read as text; quote it"
    if _is_disk_image(path):
        return
    if (
        algorithm
        and isinstance(algorithm, str)
        and algorithm.upper() not in _ALGORITHMS
    ):
        yield f"Tacker knows no Algorithm {algorithm}; use {', '.join(_ALGORITHMS)}"
    if isinstance(digest, str) and digest != digest.lower():
        yield "the Hash has capitals, and Tacker compares it with one in lower case"
    is_local = isinstance(path, str) and not download.is_url(path)
    if is_local and path not in paths and (exact := posixpath.normpath(path)) in paths:
        yield f"Tacker finds no {path} in the zip; write {exact}"


def _listed(data: bytes, file: str, paths: Collection[str]) -> Metadata:
    found = Metadata()
    for text, line in _blocks(data):
        try:
            block = _mapping(text.lstrip(b"\n"), file, line)
        except DriverError as error:
            found.errors += error.problems
            continue
        found.errors += [Problem(f, f"{file}:{line}") for f in _faults(block, paths)]
        values = _path_in(block), block.get("Algorithm", "(none)"), block.get("Hash")
        is_text = all(value and isinstance(value, str) for value in values)
        if is_text and not _is_disk_image(values[0]):
            found.artifacts.append(Artifact(*map(str, values)))
    return found


def _add_artifacts(
    metadata: Metadata, data: bytes, file: str, paths: Collection[str]
) -> None:
    """Where blocks run together, name that cause and not what follows from it."""
    found = _listed(data, file, paths)
    tidied = _BLANK_LINE.sub(b"", data.replace(b"\r\n", b"\n"))
    meant = found if tidied == data else _listed(tidied, file, paths)
    if (found.artifacts, found.errors) != (meant.artifacts, meant.errors):
        if b"\r\n" in data:
            start, cause = 0, "with CRLF line ends, which must be LF,"
        else:
            blank = _BLANK_LINE.search(data)
            start, cause = blank.start() if blank else 0, "as this line is not empty,"
        line = data.count(b"\n", 0, start) + 1
        reason = f"{cause} Tacker runs the blocks together"
        if found.errors:
            found = meant
            found.errors.insert(0, Problem(reason, f"{file}:{line}"))
        else:
            reason += ", and lists only the last artifact of them"
            metadata.warnings.append(Problem(reason, f"{file}:{line}"))
    metadata.artifacts += found.artifacts
    metadata.errors += found.errors


class _Files:
    def __init__(
        self, paths: Sequence[str], read: ReadFile, settings: Settings
    ) -> None:
        self.paths = dict.fromkeys(paths)
        self._read, self.settings = read, settings

    def read(self, path: str) -> bytes:
        data = read_whole(self._read, path, self.settings)
        Reader(self.settings).read(path, data)  # PyYAML has no limits of its own
        return data


def _from_tosca_meta(files: _Files) -> Metadata:
    data, metadata = files.read(META), Metadata(entry="")
    header = _mapping(data, META, 1)
    entry, manifest = header.get("Entry-Definitions"), header.get("ETSI-Entry-Manifest")

    def refuse(reason: str) -> None:
        metadata.errors.append(Problem(reason, f"{META}:1"))

    if isinstance(entry, str) and entry in files.paths:
        metadata.entry = entry
    else:
        refuse("Entry-Definitions names no file of the package")
    _add_artifacts(metadata, data, META, files.paths)
    if not manifest:
        return metadata
    if not isinstance(manifest, str) or manifest not in files.paths:
        refuse("ETSI-Entry-Manifest names no file of the package")
        return metadata
    if not manifest.lower().endswith(".mf"):
        refuse("the name of the ETSI-Entry-Manifest must end in .mf")
    _add_artifacts(metadata, files.read(manifest), manifest, files.paths)
    return metadata


def _from_root_file(entry: str, files: _Files) -> Metadata:
    metadata = Metadata(entry)
    vnfd = definitions.load(entry, files.read(entry), files.settings)
    if dig(vnfd, "tosca_definitions_version") == "tosca_simple_yaml_1_0":
        reason = f"tosca_simple_yaml_1_0 needs a {META}"
        metadata.errors.append(Problem(reason, f"{entry}:1"))
    stem = posixpath.splitext(entry)[0]
    for path in files.paths:
        if not path.lower().endswith(".mf"):
            continue
        if posixpath.splitext(path)[0] != stem:
            reason = f"with no {META}, the only .mf file must be {stem}.mf"
            metadata.errors.append(Problem(reason, path))
        _add_artifacts(metadata, files.read(path), path, files.paths)
    return metadata


def load(
    package: str, paths: Sequence[str], read: ReadFile, settings: Settings
) -> Metadata:
    """``package`` is the name by which an error calls the whole."""
    files = _Files(paths, read, settings)
    if META in files.paths:
        return _from_tosca_meta(files)
    at_root = [p for p in paths if "/" not in p and p.endswith(YAML_SUFFIXES)]
    if len(at_root) != 1:
        reason = f"needs {META} or one YAML file at its top, which has {len(at_root)}"
        raise DriverError(Problem(reason, package))
    return _from_root_file(at_root[0], files)
