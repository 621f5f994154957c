"""Shows the conductor's last check, in place of a look at the cluster."""

import time

from tacker_k8s_driver.model.check_result import CheckedObject, CheckResult, stamp
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.operations.status import ObjectStatus

NOT_CHECKED = (
    "tacker-k8s-conductor has not checked it since its last operation, "
    "or checks nothing"
)


def age(result: CheckResult) -> str:
    seconds = max(time.time() - result.checked, 0)
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"


def warning(result: CheckResult) -> str:
    """Return why the check cannot be relied on: it is stale, or it has failed."""
    if time.time() > result.expires:
        return f"the checks have stopped: the last is of {stamp(result.checked)}"
    return result.error


def status_of(checked: CheckedObject) -> ObjectStatus:
    ref = Ref(checked.api_version, checked.kind, checked.namespace, checked.name)
    remarks = (
        checked.detail,
        checked.since and f"since {checked.since}",
        checked.why_left and f"not repaired, as {checked.why_left}",
    )
    return ObjectStatus(
        ref,
        checked.state,
        "; ".join(filter(None, remarks)),
        checked.changed,
        checked.is_paused,
    )
