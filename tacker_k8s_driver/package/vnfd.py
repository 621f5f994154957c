"""The little that a CNF takes from its VNFD: VDUs, and how they scale."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from tacker_k8s_driver.model.fields import Json, dig, each, entries
from tacker_k8s_driver.model.problems import DriverError, Problem

Levels = Mapping[str, int]


@dataclass
class Vdu:
    id: str
    name: str
    least: int | None = None
    most: int | None = None
    initial: int | None = None
    # Replicas that one step adds, by aspect.
    steps: dict[str, int] = field(default_factory=dict)
    # Replicas by instantiation level, which count where no aspect scales the VDU.
    counts: dict[str, int] = field(default_factory=dict)

    def replicas(self, levels: Levels, level_id: str | None = None) -> int | None:
        """Return None where the VNFD leaves the number to the manifest."""
        if self.steps and self.initial is not None:
            added = (step * levels.get(name, 0) for name, step in self.steps.items())
            return self.initial + sum(added)
        return self.counts.get(level_id or "")

    def check_bounds(self, count: int) -> None:
        least, most = self.least or 0, count if self.most is None else self.most
        if not least <= count <= most:
            reason = f"{count} replicas are outside its vdu_profile ({least} to {most})"
            raise DriverError(Problem(reason, subject=f"VDU {self.id}"))


def _policies(topology: Json, kind: str) -> Iterator[tuple[Any, list[Any]]]:
    for entry in each(topology, "policies"):
        for policy in entry.values():
            if dig(policy, "type") == f"tosca.policies.nfv.{kind}":
                yield policy.get("properties"), policy.get("targets") or []


def _number(value: Any, *path: str) -> int | None:
    found = dig(value, *path)
    return found if isinstance(found, int) else None


@dataclass
class Flavour:
    vdus: dict[str, Vdu] = field(default_factory=dict)
    max_levels: dict[str, int] = field(default_factory=dict)
    levels: dict[str, dict[str, int]] = field(default_factory=dict)
    default_level: str | None = None
    has_management_script: bool = False
    has_script_after_modify: bool = False

    @classmethod
    def parse(cls, vnfd: Json) -> Self:
        topology = vnfd.get("topology_template") or {}
        flavour = cls()
        for vdu_id, node in entries(topology, "node_templates"):
            if dig(node, "type") == "tosca.nodes.nfv.Vdu.Compute":
                profile = dig(node, "properties", "vdu_profile")
                flavour.vdus[vdu_id] = Vdu(
                    vdu_id,
                    str(dig(node, "properties", "name") or vdu_id),
                    _number(profile, "min_number_of_instances"),
                    _number(profile, "max_number_of_instances"),
                )
        scripts = dig(topology, "node_templates", "VNF", "interfaces", "Vnflcm")
        flavour.has_management_script, flavour.has_script_after_modify = (
            bool(dig(scripts, moment, "implementation"))
            for moment in ("instantiate_end", "modify_information_end")
        )
        flavour._read_aspects(topology)
        flavour._read_levels(topology)
        return flavour

    def _targets(self, topology: Json, kind: str) -> Iterator[tuple[Any, Vdu]]:
        for properties, targets in _policies(topology, kind):
            yield from ((properties, v) for v in self.vdus.values() if v.id in targets)

    def _read_aspects(self, topology: Json) -> None:
        # Tacker counts every step of an aspect as its first delta; so do we.
        first_delta = {}
        for properties, _ in _policies(topology, "ScalingAspects"):
            for name, aspect in entries(properties, "aspects"):
                self.max_levels[name] = _number(aspect, "max_scale_level") or 0
                first_delta[name] = next(iter(dig(aspect, "step_deltas") or []), "")
        for properties, vdu in self._targets(topology, "VduInitialDelta"):
            vdu.initial = _number(properties, "initial_delta", "number_of_instances")
        for properties, vdu in self._targets(topology, "VduScalingAspectDeltas"):
            name = dig(properties, "aspect")
            delta = dig(properties, "deltas", first_delta.get(name, ""))
            if step := _number(delta, "number_of_instances"):
                vdu.steps[name] = step

    def _read_levels(self, topology: Json) -> None:
        for properties, _ in _policies(topology, "InstantiationLevels"):
            self.default_level = dig(properties, "default_level")
            for level_id, level in entries(properties, "levels"):
                self.levels[level_id] = {
                    aspect: _number(info, "scale_level") or 0
                    for aspect, info in entries(level, "scale_info")
                }
        for properties, vdu in self._targets(topology, "VduInstantiationLevels"):
            for level_id, level in entries(properties, "levels"):
                if (count := _number(level, "number_of_instances")) is not None:
                    vdu.counts[level_id] = count

    def first_levels(self, level_id: str | None) -> dict[str, int]:
        """Return each aspect's scale level at an instantiation level."""
        chosen = self.levels.get(level_id or self.default_level or "", {})
        return dict.fromkeys(self.max_levels, 0) | chosen

    def counted_from(self, level_id: str | None) -> Self:
        """Let steps start from the counts of an instantiation level, where it has any.

        That is how Tacker's v2 API counts, whatever the initial deltas say.
        """
        first, chosen = self.first_levels(level_id), level_id or self.default_level

        def moved(vdu: Vdu) -> Vdu:
            count = vdu.counts.get(chosen or "")
            if count is None or not vdu.steps:
                return vdu
            added = sum(step * first.get(name, 0) for name, step in vdu.steps.items())
            return replace(vdu, initial=count - added)

        return replace(self, vdus={key: moved(vdu) for key, vdu in self.vdus.items()})

    def scaled_by(self, aspect: str) -> list[Vdu]:
        return [
            v for v in self.vdus.values() if aspect in v.steps and v.initial is not None
        ]
