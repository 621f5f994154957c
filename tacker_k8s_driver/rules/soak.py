"""Whether a Pod has stayed ready, by what the cluster remembers of it."""

from datetime import datetime, timedelta

from tacker_k8s_driver.model.objects import Pod
from tacker_k8s_driver.rules.cache import CLOCK_SKEW_SECONDS


def start_of(seconds: float, now: datetime) -> datetime:
    """Leave out a little, as the node's clock may be ahead of ours."""
    return now - timedelta(seconds=seconds - min(CLOCK_SKEW_SECONDS, seconds / 10))


def has_faltered(pod: Pod, since: datetime) -> bool:
    """A Pod that was made since then needs its time to start, but no restart."""
    if pod.is_terminating or pod.has_ended:
        return False
    if datetime.fromisoformat(pod.created) > since:
        return pod.restarts > 0
    ready = pod.condition("Ready")
    changed = ready.last_transition and datetime.fromisoformat(ready.last_transition)
    return not ready.is_true or bool(changed and changed > since)
