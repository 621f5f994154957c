"""Finds a package's flavours where Tacker does, and what Tacker would trip on."""

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from tacker_k8s_driver.model.fields import Json, dig, each, entries
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import download, yaml_reader
from tacker_k8s_driver.package.artifacts import ReadFile, read_whole
from tacker_k8s_driver.package.reader import Reader
from tacker_k8s_driver.settings import Settings

_SILENTLY = "without which Tacker fails the operation and says nothing useful"
# PyYAML's constructors let Python's own errors through, as for `!!bool maybe`.
NOT_YAML = (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError)
_LEVELS = "tosca.policies.nfv.InstantiationLevels"
_USE_LEVELS = (
    "tosca.policies.nfv.VduInstantiationLevels",
    "tosca.policies.nfv.VirtualLinkInstantiationLevels",
)


@dataclass(frozen=True)
class FlavourFile:
    path: str
    text: str
    vnfd: Json

    @property
    def id(self) -> Any:
        return dig(
            self.vnfd,
            "topology_template",
            "substitution_mappings",
            "properties",
            "flavour_id",
        )

    def _problem(self, key: str, reason: str) -> Problem:
        found = re.search(rf"^[ -]*{re.escape(key)}:", self.text, re.MULTILINE)
        line = self.text.count("\n", 0, found.start()) + 1 if found else 1
        return Problem(reason, f"{self.path}:{line}")

    def _policies(self) -> Iterator[tuple[str, Json]]:
        for entry in each(self.vnfd, "topology_template", "policies"):
            for name, policy in entry.items():
                if isinstance(policy, dict):
                    yield str(name), policy

    def undefined_levels(self) -> Iterator[Problem]:
        """Tacker onboards no imported flavour whose policies name such a level."""

        def levels_of(policy: Json) -> list[Any]:
            return [name for name, _ in entries(policy, "properties", "levels")]

        policies = list(self._policies())
        defined = [
            level
            for _, policy in policies
            if policy.get("type") == _LEVELS
            for level in levels_of(policy)
        ]
        for name, policy in policies:
            used = levels_of(policy) if policy.get("type") in _USE_LEVELS else []
            default = dig(policy, "properties", "default_level")
            if policy.get("type") == _LEVELS and defined and default:
                used = [default]
            for level in used:
                if level not in defined:
                    reason = f"{name} names {level}, which is no instantiation level"
                    yield self._problem(name, reason)

    def traps(self) -> Iterator[Problem]:
        """Yield what Tacker onboards, and then fails on in an operation."""
        topology = self.vnfd["topology_template"]
        mappings = "substitution_mappings"
        if not isinstance(self.id, str):
            yield self._problem(mappings, f"needs properties.flavour_id, {_SILENTLY}")
        if "requirements" not in topology[mappings]:
            fix = "needs a requirements key, such as `virtual_link_external: []`"
            yield self._problem(mappings, f"{mappings} {fix}, {_SILENTLY}")
        if not isinstance(topology.get("inputs"), dict):
            yield self._problem("topology_template", f"needs inputs, {_SILENTLY}")
        listed = self.vnfd.get("imports")
        if listed and "/" not in self.path:
            reason = "Tacker finds no import of a flavour that lies at the root"
            yield self._problem("imports", f"{reason}; move it into Definitions")
        for entry in listed if isinstance(listed, list) else ():
            if not isinstance(entry, str) or download.is_url(entry):
                reason = "a flavour may import only plain paths, which Tacker opens"
                yield self._problem("imports", f"{reason} at each instantiate")
        if not dig(topology, "node_templates", "VNF"):
            yield self._problem(
                "node_templates", f"needs a node named VNF, {_SILENTLY}"
            )
        for _, policy in self._policies():
            if ".nfv.V" in str(policy.get("type")):  # of a VDU or a virtual link
                continue
            for group, needed in (("levels", "scale_info"), ("aspects", "step_deltas")):
                for name, entry in entries(policy, "properties", group):
                    if dig(entry, needed) is None:
                        reason = f"{name} needs {needed}, {_SILENTLY}"
                        yield self._problem(str(name), reason)


def searched_by_tacker(paths: Iterable[str]) -> list[str]:
    return sorted(
        p for p in paths if p.endswith((".yaml", ".yml")) and p.count("/") < 2
    )


def load(path: str, data: bytes, settings: Settings) -> Any:
    """Read one YAML document as Tacker does, once it is known to be within limits."""
    Reader(settings).read(path, data)
    try:
        return yaml.load(data, yaml.CSafeLoader)
    except yaml.composer.ComposerError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        reason = (
            "Tacker reads YAML files in the root and one folder down as single "
            f"mappings, and this fails ({error.problem}); "
            "manifests belong two folders deep, as in Files/kubernetes"
        )
        raise DriverError(Problem(reason, f"{path}:{line}")) from None
    except NOT_YAML as error:
        raise DriverError(invalid_yaml(error, path, data)) from None


# Tacker makes several calls in one operation, and each needs the flavour.
_load_once = functools.lru_cache(maxsize=8)(load)


def invalid_yaml(error: Exception, path: str, data: bytes, line: int = 1) -> Problem:
    """``line`` is the one of the file at which ``data`` starts."""
    reason = "a character, date or tagged value cannot be read"
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        line += error.problem_mark.line
        reason = yaml_reader.explain(error, data.decode(errors="replace"))
    return Problem(f"invalid YAML, as Tacker reads it: {reason}", f"{path}:{line}")


def imports(document: Any) -> list[str]:
    """Return the files and URLs that a TOSCA file imports, in any of its forms."""
    listed, found = dig(document, "imports"), []
    for entry in listed if isinstance(listed, list) else ():
        for value in entry.values() if isinstance(entry, dict) else [entry]:
            found.append(dig(value, "file") or value)
    return [name for name in found if isinstance(name, str)]


def flavours(
    paths: Iterable[str], read: ReadFile, settings: Settings
) -> Iterator[FlavourFile]:
    for path in searched_by_tacker(paths):
        data = read_whole(read, path, settings)
        # The type definitions are most of the text, and hold no flavour.
        if b"substitution_mappings" in data:
            vnfd = _load_once(path, data, settings)
            if isinstance(
                dig(vnfd, "topology_template", "substitution_mappings"), dict
            ):
                yield FlavourFile(path, data.decode(errors="replace"), vnfd)


def flavour_of(
    vnfd_id: str, flavour_id: str, candidates: Iterable[FlavourFile]
) -> FlavourFile:
    for found in candidates:
        if found.id == flavour_id:
            return found
    reason = f"the package has no flavour {flavour_id}"
    raise DriverError(Problem(reason, subject=f"VNFD {vnfd_id}"))
