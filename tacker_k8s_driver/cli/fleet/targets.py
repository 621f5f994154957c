"""Turns an entry of a fleet file into what ``deploy`` would make of its options."""

import argparse
import contextlib
import functools
import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tacker_k8s_driver.cli import candidate, inputs, site_values
from tacker_k8s_driver.cli.candidate import Candidate
from tacker_k8s_driver.client import instances
from tacker_k8s_driver.client.packages import Packages
from tacker_k8s_driver.client.views import Vim
from tacker_k8s_driver.fleet.file import Entry
from tacker_k8s_driver.helm import values
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.package import values_files
from tacker_k8s_driver.package.edits import Edits, source_entry
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources import editing

Value = TypeVar("Value")


@dataclass(frozen=True)
class Target:
    """What one instance is to be."""

    entry: Entry
    package: Candidate
    given: inputs.PackageInput
    # None where the file names none.
    vim: Vim | None = None


class Unusable(Exception):
    """An entry's problems, each with the key that it comes from."""

    def __init__(self, found: list[tuple[str, Problem]]) -> None:
        self.found = found


def _setting(path: str, value: object) -> str:
    if not values.is_path(path):
        raise DriverError(Problem("is no path of the form a.b[0].c", subject=path))
    written = str(value).lower() if isinstance(value, bool) else str(value)
    # To --set, a comma would begin another key, and a brace a list.
    escaped = re.sub(r"[\\,{]", r"\\\g<0>", written)
    return f"{path}={escaped}"


def _sources(written: list[str]) -> tuple[Json, ...]:
    return tuple(filter(None, map(source_entry, written)))


class Targets:
    """Reads each file, and packs each package, once for all sites."""

    def __init__(self, folder: Path, packages: Packages, vims: list[Vim]) -> None:
        self._folder, self._packages, self._vims = folder, packages, vims
        self._known: dict[Hashable, Any] = {}

    def _once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._known:
            try:
                self._known[key] = make()
            except DriverError as error:
                self._known[key] = error
            except OSError as error:
                self._known[key] = DriverError(f"{error.filename}: {error.strerror}")
        if isinstance(known := self._known[key], DriverError):
            raise known
        found: Value = known
        return found

    def _path(self, written: str) -> Path:
        if "\0" in written or not (path := self._folder / written).exists():
            raise DriverError(f"there is no file or folder {self._folder / written}")
        return path

    def _file(self, read: Callable[[str, bytes, Settings], Json], name: str) -> Json:
        def make() -> Json:
            path = self._path(name)
            return read(str(path), path.read_bytes(), Settings())

        return self._once((read, name), make)

    def _request(self, given: str | Json | None) -> Json | None:
        if isinstance(given, str):
            name = given
            given = self._once(name, lambda: inputs.read_request(self._path(name)))
        inputs.params_of(given or {})
        return given

    def _values(self, layers: list[str | Json]) -> Json:
        trees = (
            self._file(values_files.chart_values, one) if isinstance(one, str) else one
            for one in layers
        )
        return dict(functools.reduce(values_files.overlaid, trees, {}))

    def _package(self, keys: Json, variables: frozenset[str]) -> Candidate:
        written, version = keys["package"], keys.get("package_version")
        is_scalable = bool(keys.get("scalable"))

        def load() -> Candidate:
            is_like_id = bool(instances.UUID.fullmatch(written))
            is_id = is_like_id and not (self._folder / written).exists()
            options = argparse.Namespace(
                package=written if is_id else self._path(written),
                package_version=version,
                scalable=is_scalable,
            )
            package = candidate.load(options, self._packages.files, variables)
            if not (package.is_packed or package.is_onboarded):
                self._packages.has(package.vnfd_id, package.files)  # with other files?
            return package

        return self._once((written, version, is_scalable, variables), load)

    def of(self, entry: Entry) -> Target:
        """Raises ``Unusable``. It leaves the checks that take time to the caller."""
        keys, found = entry.keys, list[tuple[str, Problem]]()

        @contextlib.contextmanager
        def reading(key: str) -> Iterator[None]:
            try:
                yield
            except DriverError as error:
                found.extend((key, problem) for problem in error.problems)

        vim = request = variables = tree = None
        settings: list[str] = []
        with reading("vim"):
            if "vim" in keys:
                vim = instances.kubernetes_vim(self._vims, keys["vim"])
        with reading("request"):
            request = self._request(keys.get("request"))
        for name in keys.get("var_files", ()):
            with reading("var_files"):
                variables = (variables or {}) | self._file(values_files.variables, name)
        with reading("values"):
            tree = self._values(keys["values"]) if keys.get("values") else None
        with reading("set"):
            written = [_setting(*pair) for pair in keys.get("set", {}).items()]
            values.parse(written)  # raises for one that is too deep
            settings = written
        edits = Edits(
            variables_file=variables,
            variables=keys.get("vars", {}),
            variables_from=_sources(keys.get("vars_from", [])),
            helmvalues_file=tree,
            helmparameter=tuple(settings),
            helmvalues_from=_sources(keys.get("values_from", [])),
        )
        with reading(""):
            raise_if_any(site_values.exposed(edits))
        with reading("package"):
            names = editing.variable_names(inputs.params_of(request or {}), edits)
            package = self._package(keys, frozenset(names))
        if found:
            raise Unusable(found)
        given = inputs.PackageInput(
            package.files,
            package.request if request is None else request,
            keys.get("namespace"),
            edits,
            bool(keys.get("create_namespace")),
            inputs.params_for(keys),
        )
        return Target(entry, package, given, vim)
