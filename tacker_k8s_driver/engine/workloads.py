"""Finds an instance's workloads and their Pods."""

from tacker_k8s_driver.engine import releases
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import Controller, KubeObject, view_of
from tacker_k8s_driver.model.problems import raise_if_any
from tacker_k8s_driver.rules import vnfcs
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import GONE
from tacker_k8s_driver.rules.ownership import Record, Role
from tacker_k8s_driver.rules.vnfcs import PodSnapshot


def recorded(op: Operation) -> list[Record]:
    objects = op.inventory.having(Role.OBJECT)
    return [record for record in objects if record.ref.group_kind in kinds.WORKLOADS]


def followed(
    op: Operation, waiter: ReadinessWaiter, records: list[Record]
) -> dict[Record, KubeObject]:
    """Return the workloads, with their Pods in the cache. Raise if one is missing."""
    op.cluster.discovery.load([kinds.POD, *(record.ref for record in records)])
    for record in records:
        waiter.prepare(view_of(record.ref.as_stub()))
    found = dict(op.locate(records))
    raise_if_any(op.problem(record, GONE) for record in records if record not in found)
    for obj in found.values():
        waiter.prepare(obj)
    waiter.informer.wait_for_sync()
    return found


def survey(op: Operation) -> tuple[PodSnapshot, dict[Ref, int]]:
    """List every workload's Pods, and the replicas that the scalable ones ask for."""
    if any(not record.uid for record in recorded(op)):
        releases.recognize(op)
    records = recorded(op)
    wanted = {record.ref.within(record.ref.namespace) for record in records}
    wanted |= {kinds.POD.within(kind.namespace) for kind in wanted}
    deployments = [kind for kind in wanted if kinds.is_a(kind, kinds.DEPLOYMENT)]
    wanted |= {kinds.REPLICA_SET.within(kind.namespace) for kind in deployments}
    op.cluster.discovery.load(wanted)
    cache = ObjectCache()
    for listed in op.cluster.gather(op.cluster.find_all, wanted):
        for obj in listed:
            cache.put(obj, 0)
    present = [o for r in records if (o := cache.named(r.ref)) and op.owns(o)]
    replicas = {
        obj.ref: obj.replicas
        for obj in present
        if isinstance(obj, Controller) and obj.ref.group_kind in kinds.SCALABLE
    }
    keys = {record.ref.key for record in records}
    return PodSnapshot(keys, vnfcs.members(present, cache)), replicas
