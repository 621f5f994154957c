"""What Tacker would refuse as it onboards a package, or would trip on later."""

import contextlib
import hashlib
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field

from tacker_k8s_driver.model.fields import Json, dig, entries
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import definitions, download
from tacker_k8s_driver.package.artifacts import Artifact, about, read_whole
from tacker_k8s_driver.package.csar import Csar
from tacker_k8s_driver.settings import MIB, Settings

_NOT_FETCHED = "not fetched, and so not checked"
_ID = "descriptor_id"


@dataclass
class Verdict:
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    @contextlib.contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except DriverError as error:
            self.errors += error.problems


def examine(package: Csar, settings: Settings) -> Verdict:
    verdict = Verdict(list(package.metadata.errors), list(package.metadata.warnings))
    vnfd = _Vnfd(package, settings, verdict)
    vnfd.check_files()
    with verdict.collecting():
        vnfd.check_flavours()
    _check_contents(package, verdict)
    return verdict


def descriptor_id(package: Csar, settings: Settings) -> str:
    """Return the entry file's, or else its VNF type's default, as Tacker does."""
    vnfd = _Vnfd(package, settings, verdict := Verdict())
    vnfd.check_files()
    entry, documents = package.metadata.entry or "", vnfd.documents
    for _, node in entries(documents.get(entry), "topology_template", "node_templates"):
        default = ("node_types", str(dig(node, "type")), "properties", _ID, "default")
        given = dig(node, "properties", _ID)
        for found in (given, *(dig(one, *default) for one in documents.values())):
            if isinstance(found, str):
                return found
    raise DriverError(*verdict.errors, Problem(f"its VNF has no {_ID}", f"{entry}:1"))


class _Vnfd:
    def __init__(self, package: Csar, settings: Settings, verdict: Verdict) -> None:
        self._package, self._settings, self._verdict = package, settings, verdict
        self._paths = set(package.paths)
        # The entry file, and all that it imports at any depth.
        self._imported: set[str] = set()
        self.documents: dict[str, Json] = {}

    def check_files(self) -> None:
        entry = self._package.metadata.entry
        waiting = [entry] if entry else []
        while waiting:
            if (path := waiting.pop()) not in self._imported:
                self._imported.add(path)
                with self._verdict.collecting():
                    waiting += self._imports_of(path, self._load(path))
        for path in definitions.searched_by_tacker(self._paths - self._imported):
            with self._verdict.collecting():
                self._imports_of(path, self._load(path))

    def _load(self, path: str) -> Json:
        data = read_whole(self._package.read, path, self._settings)
        document = definitions.load(path, data, self._settings)
        if not isinstance(document, dict):
            reason = "is no mapping, which Tacker's search for a flavour fails on"
            raise DriverError(Problem(reason, f"{path}:1"))
        is_entry = path == self._package.metadata.entry
        if is_entry and "tosca_definitions_version" not in document:
            missing = Problem("needs a tosca_definitions_version", f"{path}:1")
            self._verdict.errors.append(missing)
        self.documents[path] = document
        return document

    def _imports_of(self, path: str, document: Json) -> list[str]:
        found = []
        for name in definitions.imports(document):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            if download.is_url(name):
                reason = f"imports {download.displayed(name)}, which is {_NOT_FETCHED}"
                self._verdict.warnings.append(Problem(reason, f"{path}:1"))
            elif target in self._paths:
                found.append(target)
            else:
                lack = Problem(f"imports {name}, which the package lacks", f"{path}:1")
                # A folder may be completed as it is zipped.
                if self._package.is_zip and path in self._imported:
                    self._verdict.errors.append(lack)
                else:
                    self._verdict.warnings.append(lack)
        return found

    def check_flavours(self) -> None:
        package, errors = self._package, self._verdict.errors
        entry = package.metadata.entry
        found = list(definitions.flavours(package.paths, package.read, self._settings))
        for flavour in found:
            errors += flavour.traps()
            if flavour.path != entry and flavour.path in self._imported:
                errors += flavour.undefined_levels()
        if not found:
            reason = "no file has the substitution_mappings of a flavour"
            errors.append(Problem(reason, f"{entry}:1" if entry else ""))
        elif entry and not any(flavour.path in self._imported for flavour in found):
            reason = f"imports no flavour, such as {found[0].path}"
            errors.append(Problem(reason, f"{entry}:1"))


def _check_contents(package: Csar, verdict: Verdict) -> None:
    """Tacker unzips every file, so damage counts even where there is no hash."""
    listed: dict[str, list[Artifact]] = {}
    if package.is_zip:
        listed = {path: [] for path in package.paths}
    for artifact in package.artifacts:
        if download.is_url(artifact.path):
            shown = download.displayed(artifact.path)
            verdict.warnings.append(Problem(_NOT_FETCHED, shown))
        else:
            listed.setdefault(posixpath.normpath(artifact.path), []).append(artifact)
    for path, artifacts in listed.items():
        with verdict.collecting(), about(path):
            _check_file(package, path, artifacts)


def _check_file(package: Csar, path: str, artifacts: list[Artifact]) -> None:
    """Hash by streaming, with no limit: an image is as large as it is."""
    hashes = {a.hashlib_name: hashlib.new(a.hashlib_name) for a in artifacts}
    with package.open(path) as stream:
        while chunk := stream.read(MIB):
            for digest in hashes.values():
                digest.update(chunk)
    for artifact in artifacts:
        artifact.check(hashes[artifact.hashlib_name].hexdigest())
