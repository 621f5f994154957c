"""Scale, and its rollback: set an absolute count, and wait for the difference."""

from collections.abc import Callable, Sequence
from enum import Enum, auto

from tacker_k8s_driver.lifecycle import claims, removal, workloads
from tacker_k8s_driver.lifecycle.operation import Operation
from tacker_k8s_driver.lifecycle.watching import ReadinessWaiter
from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import uid_of
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.rules import readiness
from tacker_k8s_driver.rules.ownership import Record
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.rules.vnfcs import Vnfc


class Attempt(Enum):
    FIRST = auto()
    RETRY = auto()
    ROLLBACK = auto()


def _beyond(claim: Record, stateful_set: Json, count: int) -> bool:
    first = dig(stateful_set, "spec", "ordinals", "start") or 0
    return int(claim.ref.name.rpartition("-")[2]) >= first + count


def scale(
    op: Operation,
    replica_policy: ReplicaPolicy,
    aspect: str,
    stored: Sequence[Vnfc],
    attempt: Attempt,
    before_writing: Callable[[], None],
    resize: Callable[[], None] | None = None,
) -> workloads.PodSnapshot:
    """``replica_policy`` holds the level to reach, and ``stored`` the earlier VNFCs.

    ``resize`` sets the counts through Helm, in place of a patch to each workload.
    """
    if attempt is not Attempt.ROLLBACK:
        replica_policy.check_bounds(aspect)
    records = workloads.recorded(op)
    counts = replica_policy.scaled_workloads(aspect, (record.ref for record in records))
    watch = ReadinessWaiter(op)
    found = dict(workloads.watched(op, watch, [r for r in records if r.ref in counts]))
    view = watch.view
    if attempt is Attempt.FIRST:
        # Then every claim that has no record is this operation's.
        op.inventory.write(claims.newly_made(op, view, found.values()))
        claims.note_adopted(op, view, found.values())
    known = {(vnfc.workload.key, vnfc.pod) for vnfc in stored}
    spared = {
        uid_of(pod)
        for record, obj in found.items()
        for pod in view.pods(obj)
        if attempt is Attempt.FIRST or (record.ref.key, Ref.of(pod).name) in known
    }

    def set_replicas(record: Record) -> Json:
        # The UID makes the server refuse if somebody has replaced the workload.
        change = {"metadata": {"uid": uid_of(found[record])}}
        return op.cluster.patch(
            record.ref, change | {"spec": {"replicas": counts[record.ref]}}
        )

    before_writing()
    if resize:
        resize()
        resized = workloads.watched(op, watch, list(found))
    else:
        resized = op.require(set_replicas, list(found))
    for record, obj in resized:
        if (count := readiness.desired_replicas(obj)) != counts[record.ref]:
            reason = f"has {count} replicas, not {counts[record.ref]}"
            reason += "; check helm_replica_values" if resize else ""
            raise DriverError(op.problem(record, reason))
        watch.add(record, obj, spared)
    watch.until_ready()
    if attempt is Attempt.ROLLBACK:
        _remove_new_claims(op, watch, found, counts)
    op.inventory.write(claims.newly_made(op, view, found.values()))
    return workloads.PodSnapshot({record.ref.key for record in found}, watch.members())


def _remove_new_claims(
    op: Operation,
    watch: ReadinessWaiter,
    found: dict[Record, Json],
    counts: dict[Ref, int],
) -> None:
    surplus = [
        (claim, watch.view.objects[claim.uid])
        for record, obj in found.items()
        for claim in claims.newly_made(op, watch.view, [obj])
        if _beyond(claim, obj, counts[record.ref])
    ]
    removal.remove_now(op, surplus)
    for _, claim in surplus:
        watch.view.remove(claim)
