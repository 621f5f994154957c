"""What a VNF instance's ``metadata`` says of its place in a fleet.

It is stored, so the format may only grow. The values are text, as the v1 API insists.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from tacker_k8s_driver.model.fields import Json

FLEET = "tacker-k8s-driver/fleet"
SITE = "tacker-k8s-driver/site"
CNF = "tacker-k8s-driver/cnf"
# The names of CNFs, parted by commas.
NEEDS = "tacker-k8s-driver/needs"


@dataclass(frozen=True)
class Marks:
    fleet: str
    site: str
    cnf: str
    needs: frozenset[str] = frozenset()

    @classmethod
    def of(cls, instance: Mapping[str, Any]) -> Self | None:
        """``instance`` is as Tacker's API shows it."""
        given = instance.get("metadata") or {}
        fleet, site, cnf, needs = (
            str(given.get(key) or "") for key in (FLEET, SITE, CNF, NEEDS)
        )
        needed = frozenset(filter(None, needs.split(",")))
        return cls(fleet, site, cnf, needed) if fleet else None

    def as_metadata(self) -> Json:
        needs = ",".join(sorted(self.needs))
        return {FLEET: self.fleet, SITE: self.site, CNF: self.cnf, NEEDS: needs}

    def is_needed_by(self, other: "Marks") -> bool:
        is_beside = (self.fleet, self.site) == (other.fleet, other.site)
        return is_beside and self.cnf in other.needs
