"""Which drift may be repaired with nobody asking."""

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.rules.changes import Action, Change

RECONCILE = "tacker-k8s-driver/reconcile"
PAUSED = f"it has {RECONCILE}: disabled"
NO_RECORD = "the instance has no record of what was applied; repair it once by hand"
BY_HAND = "it takes a repair that somebody asks for"


def is_paused(obj: KubeObject) -> bool:
    return str(obj.annotations.get(RECONCILE)).strip().lower() == "disabled"


def why_left(change: Change | None) -> str:
    if change and change.live and is_paused(change.live):
        return PAUSED
    if not (change and change.desired) or change.action is Action.CONFLICT:
        return BY_HAND
    # A claim that is made anew is empty, and its Pods would start as if all were well.
    if kinds.holds_data(change.ref) and change.action is not Action.UPDATE:
        return "it may have held data"
    return "" if change.patch or not change.fields else BY_HAND
