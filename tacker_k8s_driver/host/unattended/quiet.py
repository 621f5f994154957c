"""Spares the plan to an instance that was well, and of which nothing has changed."""

import json
import random
import time
from typing import NamedTuple

from tacker_k8s_driver.deadline import Deadline
from tacker_k8s_driver.host.instance import Instance
from tacker_k8s_driver.host.unattended.troubles import Finding
from tacker_k8s_driver.kube.cluster import Cluster, Versions

# A plan also depends on what has no version, such as admission and rights.
_ROUNDS_BETWEEN_PLANS = (4, 8)


class _Well(NamedTuple):
    finding: Finding
    versions: Versions
    stored: int
    until: float


def _digest(instance: Instance) -> int:
    return hash(json.dumps([instance.vnfd_id, instance.params, instance.levels]))


class WellInstances:
    """It is the conductor's own, and is lost with it."""

    def __init__(self) -> None:
        self._known: dict[str, _Well] = {}

    def note(self, instance: Instance, finding: Finding, versions: Versions) -> None:
        if finding.errors or any(o.state != "ready" for o in finding.objects or ()):
            return
        rounds = random.uniform(*_ROUNDS_BETWEEN_PLANS)
        until = time.monotonic() + rounds * instance.settings.check_interval
        self._known[instance.id] = _Well(finding, versions, _digest(instance), until)

    def forget(self, instance_id: str) -> None:
        self._known.pop(instance_id, None)

    def forget_expired(self) -> None:
        for instance_id, well in list(self._known.items()):
            if well.until < time.monotonic():
                self.forget(instance_id)

    def as_before(self, instance: Instance, seconds: float) -> Finding | None:
        """Return the last finding, if all that it rests on is still so."""
        well = self._known.pop(instance.id, None)
        if (
            not well
            or well.until < time.monotonic()
            or well.stored != _digest(instance)
        ):
            return None
        access, deadline = instance.access, Deadline(seconds, "the time to connect")
        instance.context.session.close()  # a silent cluster must keep no connection
        with Cluster(access, deadline, instance.settings, in_turn=True) as cluster:
            if not cluster.still_has(well.versions):
                return None
        self._known[instance.id] = well
        return well.finding
