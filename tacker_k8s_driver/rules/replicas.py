"""Which workload is which VDU, and how many replicas that gives it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package.request import MappedWorkload
from tacker_k8s_driver.package.vnfd import Flavour, Levels, Vdu


@dataclass(frozen=True)
class ReplicaPolicy:
    flavour: Flavour = field(default_factory=Flavour)
    mapping: Mapping[str, MappedWorkload] = field(default_factory=dict)
    levels: Levels = field(default_factory=dict)
    instantiation_level: str | None = None
    # A VDU's workload may also be named NAME-WORD, as after a Helm release.
    allows_suffix: bool = False

    def _is(self, vdu: Vdu, ref: Ref) -> bool:
        mapped = self.mapping.get(vdu.id, MappedWorkload(vdu.name, "", ""))
        is_workload = ref.group_kind in kinds.WORKLOADS
        names = [ref.name]
        if self.allows_suffix and vdu.id not in self.mapping:
            names.append(ref.name.rpartition("-")[0])
        return is_workload and mapped.name in names and mapped.kind in ("", ref.kind)

    def vdu_of(self, ref: Ref) -> Vdu | None:
        matches = [vdu for vdu in self.flavour.vdus.values() if self._is(vdu, ref)]
        return max(
            matches,
            key=lambda vdu: (vdu.id in self.mapping, vdu.name == ref.name),
            default=None,
        )

    def vdu_id(self, ref: Ref) -> str:
        """A workload that is no VDU goes by its own name."""
        vdu = self.vdu_of(ref)
        return vdu.id if vdu else ref.name

    def replicas(self, vdu: Vdu) -> int | None:
        level_id = self.instantiation_level or self.flavour.default_level
        return vdu.replicas(self.levels, level_id)

    def applied(self, manifest: Manifest) -> Manifest:
        if manifest.ref.group_kind not in kinds.SCALABLE:
            return manifest
        vdu = self.vdu_of(manifest.ref)
        count = self.replicas(vdu) if vdu else None
        if count is None or not isinstance(manifest.body.get("spec"), dict):
            return manifest
        return manifest.with_fields("spec", replicas=count)

    def mapping_problems(self, refs: Iterable[Ref]) -> list[Problem]:
        workloads = [ref for ref in refs if ref.group_kind in kinds.WORKLOADS]
        problems = []
        for vdu_id, mapped in self.mapping.items():
            vdu = self.flavour.vdus.get(vdu_id)
            if not vdu:
                reason = "the flavour has no such VDU"
            elif not any(self._is(vdu, ref) for ref in workloads):
                reason = f"the package has no {mapped.kind or 'workload'} {mapped.name}"
            else:
                continue
            at = f"additionalParams.vdu_mapping.{vdu_id}"
            problems.append(Problem(reason, subject=at))
        return problems

    def level_problems(self, levels: Levels) -> Iterator[Problem]:
        """Yield why an instance at these scale levels cannot move to this flavour."""
        for aspect, level in levels.items():
            if level > (most := self.flavour.max_levels.get(aspect, 0)):
                reason = f"is at level {level}, and the package allows only {most}"
                yield Problem(reason, subject=f"aspect {aspect}")
        if self.instantiation_level not in (None, "", *self.flavour.levels):
            reason = (
                f"the package has no instantiation level {self.instantiation_level}"
            )
            yield Problem(reason, subject="instantiationLevelId")

    def check_bounds(self, aspect: str) -> None:
        """Only a scale is held to them: VNFDs that work today start outside them."""
        for vdu in self.flavour.scaled_by(aspect):
            vdu.check_bounds(self.replicas(vdu) or 0)

    def scaled_workloads(self, aspect: str, refs: Iterable[Ref]) -> dict[Ref, int]:
        """Return the replicas that each of an aspect's workloads must have."""
        scalable = [ref for ref in refs if ref.group_kind in kinds.SCALABLE]
        counts: dict[Ref, int] = {}
        for vdu in self.flavour.scaled_by(aspect):
            found = [ref for ref in scalable if self.vdu_of(ref) is vdu]
            if not found:
                name = self.mapping[vdu.id].name if vdu.id in self.mapping else vdu.name
                reason = f"the instance has no scalable workload named {name}"
                raise DriverError(Problem(reason, subject=f"VDU {vdu.id}"))
            counts |= dict.fromkeys(found, self.replicas(vdu) or 0)
        if not counts:
            reason = "no VDU has both VduInitialDelta and VduScalingAspectDeltas for it"
            raise DriverError(Problem(reason, subject=f"aspect {aspect}"))
        return counts

    def levels_for(self, replicas: Mapping[Ref, int]) -> dict[str, int]:
        """Return the scale levels that live counts have reached, rounded down."""
        reached: dict[str, list[int]] = {}
        for ref, count in replicas.items():
            vdu = self.vdu_of(ref)
            # Where two aspects scale one VDU, its count cannot tell them apart.
            if vdu and vdu.initial is not None and len(vdu.steps) == 1:
                [(aspect, step)] = vdu.steps.items()
                level = min(
                    (count - vdu.initial) // step, self.flavour.max_levels[aspect]
                )
                reached.setdefault(aspect, []).append(max(level, 0))
        return {
            **self.levels,
            **{aspect: min(seen) for aspect, seen in reached.items()},
        }
