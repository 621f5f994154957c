"""Heal of chosen VNFCs: replace their Pods, and wait for the replacements."""

from collections.abc import Callable, Collection, Sequence

from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.lifecycle import removal, workloads
from tacker_k8s_driver.lifecycle.creation import Creation
from tacker_k8s_driver.lifecycle.operation import Operation
from tacker_k8s_driver.lifecycle.watching import ReadinessWaiter
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest, uid_of
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.rules import deletion, ownership
from tacker_k8s_driver.rules.ownership import Record
from tacker_k8s_driver.rules.vnfcs import Vnfc


def _definitions(
    op: Operation, records: list[Record], manifests: list[Manifest]
) -> list[Manifest]:
    defined = {manifest.ref.key: manifest for manifest in manifests}
    lost = "the package no longer defines it, so it cannot be made again"
    raise_if_any(op.problem(r, lost) for r in records if r.ref.key not in defined)
    return [defined[record.ref.key] for record in records]


def _delete_pods(
    op: Operation, watch: ReadinessWaiter, pods: dict[Record, Json]
) -> None:
    def delete(record: Record) -> Json | None:
        try:
            return op.cluster.delete(record.ref, record.uid)
        except ApiError as error:
            if error.status != 409:  # otherwise its replacement is there already
                raise
            return None

    op.require(delete, list(pods))
    op.deadline.extend(max(map(deletion.own_grace, pods.values()), default=0))
    while staying := [r for r in pods if r.uid in watch.view.objects]:
        if not op.deadline.remaining:
            late = f"not gone within {op.deadline}"
            why = {r: deletion.why_it_stays(watch.view.objects[r.uid]) for r in staying}
            raise DriverError(*(op.problem(r, f"{late}: {why[r]}") for r in staying))
        watch.informer.update()


def heal(
    op: Operation,
    stored: Sequence[Vnfc],
    vnfc_ids: Collection[str],
    read_package: Callable[[], list[Manifest]],
) -> workloads.PodSnapshot:
    """``read_package`` is called only for a bare Pod, which nothing else re-creates."""
    chosen = [vnfc for vnfc in stored if vnfc.id in vnfc_ids]
    by_key = {record.ref.key: record for record in workloads.recorded(op)}
    raise_if_any(
        Problem("it belongs to no workload of this instance", subject=f"VNFC {vnfc.id}")
        for vnfc in chosen
        if vnfc.workload.key not in by_key
    )
    records = list(dict.fromkeys(by_key[vnfc.workload.key] for vnfc in chosen))
    bare = [record for record in records if kinds.is_a(record.ref, kinds.POD)]
    manifests = _definitions(op, bare, read_package()) if bare else []
    watch = ReadinessWaiter(op)
    for manifest in manifests:
        watch.prepare(manifest.body)
    found = workloads.watched(op, watch, [r for r in records if r not in bare])
    sick = {(vnfc.workload.key, vnfc.pod) for vnfc in chosen}
    others = {(vnfc.workload.key, vnfc.pod) for vnfc in stored} - sick
    to_delete, spared = {}, set()
    for record, obj in found:
        for pod in watch.view.pods(obj):
            ref = Ref.of(pod)
            if (record.ref.key, ref.name) in sick:
                to_delete[Record(ref, 0, uid_of(pod), record.source)] = pod
            elif (record.ref.key, ref.name) in others and not ownership.is_terminating(
                pod
            ):
                spared.add(uid_of(pod))
    _delete_pods(op, watch, to_delete)
    removal.remove_now(op, [(record, obj) for record, obj in op.locate(bare) if obj])
    Creation(op, watch, {}).run([manifests])
    for record, obj in found:
        watch.add(record, obj, spared)
    watch.until_ready()
    return workloads.PodSnapshot(
        {record.ref.key for record in records}, watch.members()
    )
