"""Heal of chosen VNFCs: replace their Pods, and wait for the replacements."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from tacker_k8s_driver.engine import releases, workloads
from tacker_k8s_driver.engine.converge import Convergence
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.objects import KubeObject, Pod
from tacker_k8s_driver.model.problems import Problem, raise_if_any
from tacker_k8s_driver.operations.instance import ErrorPoint, VnfInstance
from tacker_k8s_driver.rules import rollout
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import Policy
from tacker_k8s_driver.rules.ownership import Record
from tacker_k8s_driver.rules.rollout import Expectation
from tacker_k8s_driver.rules.vnfcs import PodSnapshot
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.stage import Stage, problems_of


def _bare_pods(op: Operation, cnf: Cnf, records: list[Record]) -> Stage:
    """Nothing but the package can make these again."""
    if not records:
        return Stage()
    stages = cnf.as_deployed(op.context)
    raise_if_any(problems_of(stages))
    defined = {d.ref.key: d for stage in stages for d in stage.objects}
    lost = "the package no longer defines it, so it cannot be made again"
    raise_if_any(op.problem(r, lost) for r in records if r.ref.key not in defined)
    return Stage([replace(defined[record.ref.key], order=0) for record in records])


def _irreplaceable(
    workload: KubeObject, pods: list[Pod], cache: ObjectCache
) -> Iterator[str]:
    """Say which Pods would not come back, and so had better not be deleted."""
    for pod in pods:
        if lost := rollout.lost_predecessor(workload, pod, cache):
            yield (
                f"Pod {pod.ref.name} is left as it is, since it would not be made "
                f"again before {lost.ref.name} is ready, whose node "
                f"{lost.pod_spec.node_name} does not answer"
            )


def _heal(
    op: Operation, instance: VnfInstance, cnf: Cnf, vnfc_ids: Collection[str]
) -> PodSnapshot:
    releases.recognize(op)
    chosen = [vnfc for vnfc in instance.vnfcs if vnfc.id in vnfc_ids]
    by_key = {record.ref.key: record for record in workloads.recorded(op)}
    raise_if_any(
        Problem("it belongs to no workload of this instance", subject=f"VNFC {vnfc.id}")
        for vnfc in chosen
        if vnfc.workload.key not in by_key
    )
    records = list(dict.fromkeys(by_key[vnfc.workload.key] for vnfc in chosen))
    bare = [record for record in records if kinds.is_a(record.ref, kinds.POD)]
    policy = Policy(renew={record.ref.key for record in bare})
    convergence = Convergence(op, [_bare_pods(op, cnf, bare)], policy)
    waiter = convergence.waiter
    found = workloads.followed(op, waiter, [r for r in records if r not in bare])
    change_set = convergence.check()
    is_chosen = {(v.workload.key, v.pod): v in chosen for v in instance.vnfcs}
    sick = []
    for record, obj in found.items():
        pods = {
            pod: is_chosen.get((record.ref.key, pod.ref.name))
            for pod in waiter.cache.pods(obj)
        }
        own = [pod for pod, choice in pods.items() if choice]
        reasons = _irreplaceable(obj, own, waiter.cache)
        raise_if_any(op.problem(record, reason) for reason in reasons)
        sick += own
        spared = {pod.uid for pod, choice in pods.items() if choice is False}
        waiter.add(record, obj, Expectation(spared))
    waiter.delete_pods(sick)
    convergence.apply(change_set)
    return waiter.snapshot()


def run(instance: VnfInstance, vnfc_ids: Collection[str]) -> None:
    instance.reach(ErrorPoint.BEFORE_CLUSTER)
    cnf = instance.cnf()
    with instance.operation("ready_timeout") as op:
        snapshot = _heal(op, instance, cnf, vnfc_ids)
    instance.set_vnfcs(snapshot, cnf.replica_policy)
    instance.log.info("%d VNFCs are healed", len(vnfc_ids))
