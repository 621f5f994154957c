"""Finds a package's flavours where Tacker does, and what Tacker would trip on."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from tacker_k8s_driver.model.fields import Json, dig, each
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package.artifacts import ReadFile
from tacker_k8s_driver.package.reader import Reader
from tacker_k8s_driver.settings import Settings

_SILENTLY = "without which Tacker fails the operation and says nothing useful"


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

    def traps(self) -> Iterator[Problem]:
        topology = self.vnfd["topology_template"]
        mappings = "substitution_mappings"
        if not isinstance(self.id, str):
            yield self._problem(mappings, f"needs properties.flavour_id, {_SILENTLY}")
        if "requirements" not in topology[mappings]:
            fix = "needs a requirements key, such as `virtual_link_external: []`"
            yield self._problem(mappings, f"{mappings} {fix}, {_SILENTLY}")
        if not isinstance(topology.get("inputs"), dict):
            yield self._problem("topology_template", f"needs inputs, {_SILENTLY}")
        if not dig(topology, "node_templates", "VNF"):
            yield self._problem(
                "node_templates", f"needs a node named VNF, {_SILENTLY}"
            )
        for policy in (
            p for entry in each(topology, "policies") for p in entry.values()
        ):
            for group, needed in (("levels", "scale_info"), ("aspects", "step_deltas")):
                entries = dig(policy, "properties", group)
                if isinstance(entries, dict) and ".nfv.V" not in str(
                    policy.get("type")
                ):
                    for name in (
                        n for n, e in entries.items() if dig(e, needed) is None
                    ):
                        yield self._problem(
                            str(name), f"{name} needs {needed}, {_SILENTLY}"
                        )


def searched_by_tacker(paths: Iterable[str]) -> list[str]:
    return sorted(
        p for p in paths if p.endswith((".yaml", ".yml")) and p.count("/") < 2
    )


def load(path: str, data: bytes, settings: Settings) -> Any:
    """Read one YAML document as Tacker does, once it is known to be within limits."""
    Reader(settings).read(path, data)
    try:
        return yaml.load(data, yaml.CSafeLoader)
    except (yaml.YAMLError, ValueError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        reason = (
            "Tacker reads YAML files in the root and one folder down as single "
            f"mappings, and this fails ({getattr(error, 'problem', 'invalid')}); "
            "manifests belong two folders deep, as in Files/kubernetes"
        )
        raise DriverError(Problem(reason, f"{path}:{line}")) from None


def flavours(
    paths: Iterable[str], read: ReadFile, settings: Settings
) -> Iterator[FlavourFile]:
    for path in searched_by_tacker(paths):
        data = read(path, settings.max_file_size)
        # The type definitions are most of the text, and hold no flavour.
        if b"substitution_mappings" in data:
            vnfd = load(path, data, settings)
            if isinstance(
                dig(vnfd, "topology_template", "substitution_mappings"), dict
            ):
                yield FlavourFile(path, data.decode(errors="replace"), vnfd)
