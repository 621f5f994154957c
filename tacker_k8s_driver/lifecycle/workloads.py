"""Finds an instance's workloads and their Pods."""

from collections.abc import Collection
from dataclasses import dataclass

from tacker_k8s_driver.lifecycle.operation import Operation
from tacker_k8s_driver.lifecycle.watching import ReadinessWaiter
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.rules import readiness, vnfcs
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.ownership import Record, Role


@dataclass(frozen=True)
class PodSnapshot:
    """The Pods of some workloads, as an operation left them."""

    workloads: Collection[Key]
    members: list[vnfcs.Vnfc]


def recorded(op: Operation) -> list[Record]:
    objects = (record for record in op.inventory if record.role is Role.OBJECT)
    return [record for record in objects if record.ref.group_kind in kinds.WORKLOADS]


def watched(
    op: Operation, watch: ReadinessWaiter, records: list[Record]
) -> list[tuple[Record, Json]]:
    """Return the workloads, with their Pods in view. Raise if one is missing."""
    op.cluster.discovery.load([kinds.POD, *(record.ref for record in records)])
    for record in records:
        ref = record.ref
        named = {"apiVersion": ref.api_version, "kind": ref.kind}
        watch.prepare(named | {"metadata": {"namespace": ref.namespace}})
    located = op.locate(records)
    gone = "is gone, or is not this instance's; heal the whole VNF to restore it"
    raise_if_any(op.problem(record, gone) for record, obj in located if not obj)
    found = [(record, obj) for record, obj in located if obj]
    for _, obj in found:
        watch.prepare(obj)
    watch.informer.wait_for_sync()
    return found


def survey(op: Operation) -> tuple[PodSnapshot, dict[Ref, int]]:
    """List every workload's Pods, and the replicas that the scalable ones ask for."""
    records = recorded(op)
    wanted = {record.ref.within(record.ref.namespace) for record in records}
    wanted |= {kinds.POD.within(kind.namespace) for kind in wanted}
    deployments = [kind for kind in wanted if kinds.is_a(kind, kinds.DEPLOYMENT)]
    wanted |= {kinds.REPLICA_SET.within(kind.namespace) for kind in deployments}
    op.cluster.discovery.load(wanted)
    view = ObjectCache()
    for outcome in op.cluster.each(op.cluster.find_all, wanted):
        if isinstance(outcome, DriverError):
            raise outcome
        for obj in outcome:
            view.put(obj, 0)
    present = [o for r in records if (o := view.named(r.ref)) and op.owns(o)]
    replicas = {
        ref: readiness.desired_replicas(obj)
        for obj in present
        if (ref := Ref.of(obj)).group_kind in kinds.SCALABLE
    }
    snapshot = PodSnapshot(
        {record.ref.key for record in records}, vnfcs.members(present, view)
    )
    return snapshot, replicas
