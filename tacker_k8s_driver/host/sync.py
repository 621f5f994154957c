"""Tacker's periodic call to bring VNFCs and scale levels in line with the cluster."""

import math
import time
from typing import Any

import sqlalchemy as sa
from tacker import objects

from tacker_k8s_driver import conf
from tacker_k8s_driver.host import database, vnfc_info
from tacker_k8s_driver.host.database import INSTANCES
from tacker_k8s_driver.host.instance import Instance
from tacker_k8s_driver.host.occurrences import UNFINISHED, Occurrence
from tacker_k8s_driver.lifecycle import workloads
from tacker_k8s_driver.model.problems import DriverError

_SKIP_SECONDS = 60
# Tacker goes through the instances in turn, so a silent cluster would otherwise
# cost sync_timeout for each of its instances.
_silent_since: dict[str, float] = {}


def _history(context: Any, instance_id: str) -> set[tuple[str, str]]:
    return {(one.id, one.state) for one in Occurrence.all_of(context, instance_id)}


def _save_if_still_idle(instance: Instance, history: set[tuple[str, str]]) -> bool:
    """The row's lock holds back an operation that starts now, until we have saved."""
    idle = sa.select(INSTANCES.c.task_state).where(INSTANCES.c.id == instance.vnf.id)
    with database.writing(instance.context) as session:
        busy = session.scalar(idle.with_for_update())
        if busy or _history(instance.context, instance.vnf.id) != history:
            return False
        instance.info.save()
    return True


def synchronize(context: Any, instance_id: str, access_info: Any) -> None:
    if not conf.load().sync_timeout:
        return
    url = access_info["auth_url"]
    if time.monotonic() - _silent_since.get(url, -math.inf) < _SKIP_SECONDS:
        return
    history = _history(context, instance_id)
    if any(state in UNFINISHED for _, state in history):
        return
    # Tacker's copy is as old as its round.
    instance = Instance(context, objects.VnfInstance.get_by_id(context, instance_id))
    if instance.vnf.task_state or instance.vnf.instantiation_state != "INSTANTIATED":
        return
    with instance.operation(access_info, "sync_timeout") as op:
        try:
            snapshot, replicas = workloads.survey(op)
        except DriverError as error:
            if not op.deadline.remaining:
                _silent_since[url] = time.monotonic()
            instance.log.warning("Not synchronized: %s", error)
            return
    replica_policy = instance.cnf().replica_policy
    levels = replica_policy.levels_for(replicas)
    changed = (
        vnfc_info.update(instance.vnf, snapshot, replica_policy)
        or levels != instance.levels
    )
    instance.set_levels(levels)
    if changed and _save_if_still_idle(instance, history):
        instance.log.info(
            "Synchronized: %d VNFCs, levels %s", len(snapshot.members), levels
        )
