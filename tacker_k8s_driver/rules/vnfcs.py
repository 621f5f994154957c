"""Keeps each VNFC's id while Pods come and go."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import KubeObject, Pod
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.redaction import LAST_APPLIED
from tacker_k8s_driver.rules.replicas import ReplicaPolicy

# The built-in driver's word for a VNFC whose Pod is gone.
POD_NOT_FOUND = "POD_NOT_FOUND"


@dataclass(frozen=True)
class Vnfc:
    workload: Ref
    pod: str
    vdu_id: str = ""
    id: str = ""
    # Labels and annotations, from which the built-in driver re-creates a bare Pod.
    metadata: Json = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class PodSnapshot:
    """The Pods of some workloads, as an operation left them."""

    workloads: Collection[Key]
    members: list[Vnfc]
    # The instance has no other workload.
    is_whole: bool = False


def _kept_metadata(workload: KubeObject) -> Json:
    notes = workload.annotations if isinstance(workload, Pod) else {}
    notes = {key: value for key, value in notes.items() if key != LAST_APPLIED}
    return {"labels": workload.labels, "annotations": notes or None}


def members(workloads: Iterable[KubeObject], cache: ObjectCache) -> list[Vnfc]:
    """Return a VNFC, as yet with no id, for each live Pod of the workloads."""

    def is_member(pod: Pod, workload: KubeObject) -> bool:
        has_done_its_work = pod is workload and pod.phase == "Succeeded"
        return not pod.is_terminating and (has_done_its_work or not pod.has_ended)

    return [
        Vnfc(workload.ref, name, metadata=_kept_metadata(workload))
        for workload in workloads
        if workload.ref.group_kind in kinds.WORKLOADS
        for name in sorted(
            pod.ref.name for pod in cache.pods(workload) if is_member(pod, workload)
        )
    ]


def reconcile(
    stored: Iterable[Vnfc], snapshot: PodSnapshot, policy: ReplicaPolicy
) -> list[Vnfc]:
    """Bring the VNFCs of the snapshot's workloads in line with their Pods.

    A new Pod takes over the id of one that went, or else that of a placeholder
    for its VDU, which a grant may have named.
    """
    workloads = snapshot.workloads
    if snapshot.is_whole:
        stored = [vnfc for vnfc in stored if vnfc.workload.key in workloads]
    seen = (replace(v, vdu_id=policy.vdu_id(v.workload)) for v in snapshot.members)
    unmatched = {(vnfc.workload.key, vnfc.pod): vnfc for vnfc in seen}
    result: dict[str, Vnfc | None] = {}
    vacant: dict[Key | str, list[str]] = defaultdict(list)
    for old in stored:
        result[old.id] = None
        if not old.pod:
            vacant[old.vdu_id].append(old.id)
        elif old.workload.key not in workloads:
            result[old.id] = old
        elif new := unmatched.pop((old.workload.key, old.pod), None):
            result[old.id] = replace(new, id=old.id)
        else:
            vacant[old.workload.key].append(old.id)
            if old.workload.kind == "Pod":  # only a heal of this VNFC brings it back
                result[old.id] = replace(old, pod=POD_NOT_FOUND)
    for new in unmatched.values():
        free = vacant[new.workload.key] or vacant[new.vdu_id]
        vnfc_id = free.pop(0) if free else str(uuid.uuid4())
        result[vnfc_id] = replace(new, id=vnfc_id)
    return [vnfc for vnfc in result.values() if vnfc]
