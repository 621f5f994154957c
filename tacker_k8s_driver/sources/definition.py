"""What an instance is meant to be: a package, its parameters, and its scale levels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.package import customization
from tacker_k8s_driver.package.artifacts import Artifacts
from tacker_k8s_driver.package.customization import REQUIRED
from tacker_k8s_driver.package.defaults import Defaults
from tacker_k8s_driver.package.request import with_overrides
from tacker_k8s_driver.package.vnfd import Flavour, Levels
from tacker_k8s_driver.rules import comparison
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.rules.revisions import InstanceRevision
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources.cnf import Cnf


class VnfPackage(Protocol):
    """A package, seen through one of its flavours."""

    @property
    def flavour(self) -> Flavour: ...

    def artifacts(self, settings: Settings) -> Artifacts: ...

    def check_usable(self) -> None:
        """Raise unless an instance may move to it."""


@dataclass(frozen=True)
class Definition:
    vnfd_id: str
    params: Json
    levels: Levels
    instantiation_level: str | None
    settings: Settings
    # Takes a VNFD id.
    package: Callable[[str], VnfPackage]
    # See ``Flavour.counted_from``.
    counts_from_level: bool = False

    def _cnf(self, package: VnfPackage, params: Json, levels: Levels) -> Cnf:
        artifacts = package.artifacts(self.settings)
        request = Defaults.of(artifacts).request(params)
        flavour, level = package.flavour, self.instantiation_level
        replicas = ReplicaPolicy(
            flavour.counted_from(level) if self.counts_from_level else flavour,
            request.vdu_mapping,
            levels,
            level,
            allows_suffix=request.vdu_replica_values is not None,
        )
        return Cnf(request, artifacts, replicas)

    def cnf(self, levels: Levels | None = None) -> Cnf:
        """``levels`` override the stored scale levels."""
        package = self.package(self.vnfd_id)
        return self._cnf(package, self.params, {**self.levels, **(levels or {})})

    def defaults_of(self, vnfd_id: str) -> Defaults:
        return Defaults.of(self.package(vnfd_id).artifacts(self.settings))

    def params_for_move(self, params: Json, vnfd_id: str) -> Json:
        """Return parameters less what the defaults of another package replace."""
        if vnfd_id == self.vnfd_id:
            return params
        self.package(vnfd_id).check_usable()
        new, old = self.defaults_of(vnfd_id), self.defaults_of(self.vnfd_id)
        moved = new.taking_over(params, old)
        if dig(moved, customization.KEY, REQUIRED):  # by the old package's files
            moved = comparison.patched(moved, {customization.KEY: {REQUIRED: None}})
        return moved

    def cnf_of(self, revision: InstanceRevision) -> Cnf:
        """Return another revision's CNF at the present levels, if it is usable."""
        package = self.package(revision.vnfd_id)
        if revision.vnfd_id != self.vnfd_id:
            package.check_usable()
        # A bad timeout, once stored, would fail every later operation.
        with_overrides(self.settings, revision.params)
        first = package.flavour.first_levels(self.instantiation_level)
        levels = {
            aspect: self.levels.get(aspect, level) for aspect, level in first.items()
        }
        return self._cnf(package, revision.params, levels)
