"""Brings VNFCs and scale levels in line with the cluster, outside any operation."""

import math
import time

from tacker_k8s_driver.engine import workloads
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations.instance import VnfInstance

_SKIP_SECONDS = 60
# Tacker goes through the instances in turn, so a silent cluster would otherwise
# cost sync_timeout for each of its instances.
_silent_since: dict[str, float] = {}


def follow_cluster(instance: VnfInstance, cluster_url: str) -> bool:
    """Change the instance in memory, and say whether there is anything to save."""
    if time.monotonic() - _silent_since.get(cluster_url, -math.inf) < _SKIP_SECONDS:
        return False
    with instance.operation("sync_timeout") as op:
        try:
            snapshot, replicas = workloads.survey(op)
        except DriverError as error:
            if not op.deadline.remaining:
                _silent_since[cluster_url] = time.monotonic()
            instance.log.warning("Not synchronized: %s", error)
            return False
    replica_policy = instance.cnf().replica_policy
    levels = replica_policy.levels_for(replicas)
    changed = instance.set_vnfcs(snapshot, replica_policy) or levels != instance.levels
    instance.set_levels(levels)
    return changed


def refresh_vnfcs(instance: VnfInstance) -> None:
    """Tacker also asks for this from its failure handler, so it must never raise."""
    try:
        with instance.operation("sync_timeout") as op:
            instance.set_vnfcs(workloads.survey(op)[0], instance.cnf().replica_policy)
    except DriverError as error:
        instance.log.warning("The VNFCs stay as they were last seen: %s", error)
