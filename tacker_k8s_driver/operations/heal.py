"""Heal of chosen VNFCs: replace their Pods, and wait for the replacements."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from tacker_k8s_driver.engine import present, releases, workloads
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.planning import Planning
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.engine.wanted import PodsToReplace, Wanted
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.objects import KubeObject, Pod
from tacker_k8s_driver.model.problems import Problem, raise_if_any
from tacker_k8s_driver.operations.result import Result, carry_out
from tacker_k8s_driver.rules import rollout
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import Desired, Handling, Policy
from tacker_k8s_driver.rules.ownership import Record
from tacker_k8s_driver.rules.vnfcs import Vnfc
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.stage import Stage, problems_of


def _bare_pods(op: Operation, cnf: Cnf, records: list[Record]) -> Stage:
    """Nothing but their manifests can make these again."""
    if not records:
        return Stage()
    present.recall(op)
    present.infer_variables(op, cnf)
    files = present.applied_files(op, cnf.replica_policy.levels)
    stages = list(cnf.deployed_files(op.context) if files is None else files)
    stages += [chart.as_deployed() for chart in cnf.charts(op.context)]
    raise_if_any(problems_of(stages))
    defined = {d.ref.key: d for stage in stages for d in stage.objects}
    lost = "the package no longer defines it, so it cannot be made again"
    raise_if_any(op.problem(r, lost) for r in records if r.ref.key not in defined)

    def renewed(desired: Desired) -> Desired:
        return replace(desired, wave=0, handling=Handling.RENEW)

    return Stage([renewed(defined[record.ref.key]) for record in records])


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


def _planning(
    op: Operation, cnf: Cnf, vnfcs: Sequence[Vnfc], vnfc_ids: Collection[str]
) -> Planning:
    cnf.learn_secrets(op.context)
    releases.recognize(op)
    chosen = [vnfc for vnfc in vnfcs if vnfc.id in vnfc_ids]
    by_key = {record.ref.key: record for record in workloads.recorded(op)}
    raise_if_any(
        Problem("it belongs to no workload of this instance", subject=f"VNFC {vnfc.id}")
        for vnfc in chosen
        if vnfc.workload.key not in by_key
    )
    records = list(dict.fromkeys(by_key[vnfc.workload.key] for vnfc in chosen))
    bare = [record for record in records if kinds.is_a(record.ref, kinds.POD)]
    stage, waiter = _bare_pods(op, cnf, bare), ReadinessWaiter(op)
    found = workloads.followed(op, waiter, [r for r in records if r not in bare])
    is_chosen = {(v.workload.key, v.pod): v.id in vnfc_ids for v in vnfcs}
    to_replace = []
    for record, obj in found.items():
        pods = {
            pod: is_chosen.get((record.ref.key, pod.ref.name))
            for pod in waiter.cache.pods(obj)
        }
        own = [pod for pod, choice in pods.items() if choice]
        reasons = _irreplaceable(obj, own, waiter.cache)
        raise_if_any(op.problem(record, reason) for reason in reasons)
        spared = {pod.uid for pod, choice in pods.items() if choice is False}
        to_replace.append(PodsToReplace(record, obj, own, spared))
    return Planning(op, Wanted([stage], Policy(), pods_to_replace=to_replace), waiter)


def run(
    op: Operation, cnf: Cnf, vnfcs: Sequence[Vnfc], vnfc_ids: Collection[str]
) -> Result:
    return carry_out(
        op, lambda: _planning(op, cnf, vnfcs, vnfc_ids), cnf.replica_policy
    )
