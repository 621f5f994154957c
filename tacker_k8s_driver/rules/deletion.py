"""What goes with an object, what a heal keeps, and why something will not go."""

from collections.abc import Iterator

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, dig, each
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.rules.cache import condition_is_true
from tacker_k8s_driver.rules.ownership import Record, Role, is_terminating

_HOLD_DATA = kinds.table(core="PersistentVolume PersistentVolumeClaim")
_OPERATORS_MAKE = (
    *(kinds.POD, kinds.REPLICA_SET, kinds.DEPLOYMENT),
    *(kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.JOB),
)


def dependent_kinds(ref: Ref) -> Iterator[tuple[Ref, bool]]:
    """Yield the kinds that an object may own, and whether they must be visible."""
    if kinds.is_custom(ref) and ref.namespace:
        yield from ((kind, False) for kind in _OPERATORS_MAKE)
    if ref.group_kind in kinds.RUN_PODS:
        yield kinds.POD, True
    if kinds.is_a(ref, kinds.DEPLOYMENT):
        yield kinds.REPLICA_SET, True
    if kinds.is_a(ref, kinds.CRON_JOB):
        yield kinds.JOB, True
    if kinds.is_a(ref, kinds.STATEFUL_SET):
        yield kinds.CLAIM, True
    if kinds.is_a(ref, kinds.STATEFUL_SET, kinds.DAEMON_SET):
        yield kinds.REVISION, False


def own_grace(pod: Json) -> int:
    return dig(pod, "spec", "terminationGracePeriodSeconds") or 0


def is_terminating_within(obj: Json, grace: int | None) -> bool:
    """Say whether another delete would change nothing."""
    given = dig(obj, "metadata", "deletionGracePeriodSeconds") or 0
    return is_terminating(obj) and (grace is None or given <= grace)


def may_outlast_heal(record: Record) -> bool:
    ref = record.ref
    if record.role is Role.DEPENDENT:
        return False
    lasting = (
        kinds.is_shared(ref) or kinds.is_custom(ref) or ref.group_kind in _HOLD_DATA
    )
    return lasting or record.role is not Role.OBJECT or kinds.is_a(ref, kinds.JOB)


def outlasts_heal(record: Record, obj: Json) -> bool:
    unfinished_job = kinds.is_a(record.ref, kinds.JOB) and not condition_is_true(
        obj, "Complete"
    )
    return may_outlast_heal(record) and not unfinished_job


def why_it_stays(obj: Json) -> str:
    reasons = []
    if finalizers := dig(obj, "metadata", "finalizers"):
        reasons.append(f"held by finalizer {', '.join(finalizers)}")
    if obj["kind"] == "Namespace":
        conditions = each(obj, "status", "conditions")
        reasons += [c.get("message", "") for c in conditions if c["status"] == "True"]
    if not reasons and (node := dig(obj, "spec", "nodeName")):
        reasons.append(f"node {node} has not reported its containers stopped")
    return "; ".join(reasons) or "it is still terminating"
