"""Which drift may be repaired with nobody asking."""

from collections.abc import Collection

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.objects import Job, KubeObject, Pod, StatefulSet
from tacker_k8s_driver.rules.changes import Action, Change, Desired, Handling

RECONCILE = "tacker-k8s-driver/reconcile"
RETENTION = "spec.persistentVolumeClaimRetentionPolicy"
PAUSED = f"it has {RECONCILE}: disabled"
NO_RECORD = "the instance has no record of what was applied; repair it once by hand"
BY_HAND = "it takes a repair that somebody asks for"


def is_paused(obj: KubeObject) -> bool:
    return str(obj.annotations.get(RECONCILE)).strip().lower() == "disabled"


def _runs_once(obj: KubeObject) -> bool:
    if isinstance(obj, Pod):
        return obj.pod_spec.restart_policy not in ("", "Always")
    return isinstance(obj, Job)


def _may_lose_claims(change: Change, desired: Desired) -> bool:
    """Only an operation that waits for the Pods to go can scale such a set in."""
    is_shrinking = Handling.RETENTION_SUSPENDED in desired.handling
    return is_shrinking or any(path.startswith(RETENTION) for path in change.fields)


def why_left(
    change: Change | None, generated: Collection[Key], *, has_lost_claims: bool
) -> str:
    """``generated`` has the objects some of whose values a chart has drawn."""
    if change and change.live and is_paused(change.live):
        return PAUSED
    if not (change and change.desired) or change.action is Action.CONFLICT:
        return BY_HAND
    view = change.desired.manifest.view
    if kinds.holds_data(change.ref):
        return "it may hold data, or have held some"
    if _runs_once(view):
        return "it would run again"
    if change.ref.key in generated and change.action in (Action.CREATE, Action.REPLACE):
        return "its generated values may have been rotated since they were recorded"
    if isinstance(view, StatefulSet) and view.claim_templates:
        if has_lost_claims:
            return "a claim is gone, and a Pod would start on an empty one"
        if _may_lose_claims(change, change.desired):
            return "that might delete claims"
    return "" if change.patch or not change.fields else BY_HAND
