"""Why a Pod or a claim is not ready, and whether waiting may help."""

from dataclasses import dataclass, replace
from enum import IntEnum, auto

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, dig, each
from tacker_k8s_driver.model.manifest import uid_of
from tacker_k8s_driver.rules.cache import (
    ObjectCache,
    condition,
    condition_is_true,
    container_statuses,
    explained,
    restarts,
)

# A crashing container with no readiness probe looks ready between its crashes.
STEADY_SECONDS = 10
_FINAL_REASONS = {"InvalidImageName"}
_PULL_REASONS = {
    *("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "ImageInspectError"),
    *("RegistryUnavailable", "SignatureValidationFailed"),
}
_ROUTINE_REASONS = {None, "ContainerCreating", "PodInitializing", "CrashLoopBackOff"}
_POD_BLOCKERS = {"FailedMount", "FailedCreatePodSandBox", "FailedAttachVolume"}
# The runtime writes these messages. Any other comes from the container itself,
# and may hold anything that it knows.
_RUNTIME_FAILURES = {"StartError", "ContainerCannotRun"}


class State(IntEnum):
    """From the best to the worst."""

    UP = auto()
    WAITING = auto()
    STARTING = auto()
    # Running again after a crash: a recovery, or the next turn of a loop.
    RESTARTED = auto()
    STUCK = auto()
    UNPULLABLE = auto()
    FAILED = auto()


_CLAIM_STATES = {
    "Provisioning": State.STARTING,
    "ProvisioningFailed": State.STUCK,
    "FailedBinding": State.STUCK,
    "VolumeMismatch": State.STUCK,
}


@dataclass(frozen=True)
class Finding:
    uid: str
    state: State
    reason: str = ""
    # Tells one trouble of an object from the next, so each gets its own grace.
    cause: str = ""
    # How often Kubernetes has tried, where it tries again with a backoff.
    attempts: int | None = None


def _exit(ended: Json) -> str:
    text = f"exit code {ended.get('exitCode')} ({ended.get('reason', 'Error')})"
    if ended.get("reason") in _RUNTIME_FAILURES:
        text += f": {ended.get('message')}"
    return text


def _container(pod: Json, status: Json) -> Finding | None:
    is_init = status in each(pod, "status", "initContainerStatuses")
    name = f"{'init ' * is_init}container {status['name']}"
    waiting = dig(status, "state", "waiting") or {}
    ended = dig(status, "state", "terminated")
    reason = waiting.get("reason")
    if reason not in _ROUTINE_REASONS:
        state = State.UNPULLABLE if reason in _PULL_REASONS else State.STUCK
        state = State.FAILED if reason in _FINAL_REASONS else state
        text = f"{name}: {explained(waiting)}"
        if state > State.STUCK and status.get("image", "") not in text:
            text += f" (image {status['image']})"
        return Finding(uid_of(pod), state, text, state.name)
    may_finish = is_init or dig(pod, "spec", "restartPolicy") != "Always"
    if ended and may_finish and not ended.get("exitCode"):
        return None
    crash = ended or dig(status, "lastState", "terminated")
    if not crash or (status.get("ready") and not ended):
        return None
    state = State.STUCK if ended or waiting else State.RESTARTED
    count = status.get("restartCount", 0)
    loop = f"CrashLoopBackOff after {count} restarts: " if count else ""
    text = f"{name}: {loop}{_exit(crash)}"
    return Finding(uid_of(pod), state, text, "crash", restarts(pod))


def claim_finding(claim: Json, view: ObjectCache) -> Finding:
    phase = dig(claim, "status", "phase")
    if phase == "Bound":
        return Finding(uid_of(claim), State.UP)
    if phase == "Lost":
        return Finding(uid_of(claim), State.FAILED, "its volume is lost")
    events = view.events(claim)
    # That one is repeated for as long as the claim is pending, and hides the rest.
    telling = [e for e in events if e.get("reason") != "ExternalProvisioning"] or events
    latest = telling[0] if telling else {}
    state = _CLAIM_STATES.get(latest.get("reason", ""), State.WAITING)
    return Finding(uid_of(claim), state, f"not bound: {explained(latest) or phase}")


def _unscheduled(pod: Json, view: ObjectCache) -> Finding:
    for volume in each(pod, "spec", "volumes"):
        name = dig(volume, "persistentVolumeClaim", "claimName")
        claim = view.named(kinds.CLAIM.within(pod["metadata"]["namespace"], name or ""))
        if not claim or (found := claim_finding(claim, view)).state is State.UP:
            continue
        if found.state is not State.WAITING:
            reason = f"PersistentVolumeClaim {name}: {found.reason}"
            return Finding(uid_of(pod), found.state, reason, "claim")
    scheduled = condition(pod, "PodScheduled")
    state = (
        State.STUCK if scheduled.get("reason") == "Unschedulable" else State.STARTING
    )
    return Finding(uid_of(pod), state, explained(scheduled) or "not scheduled", "node")


def _failure(pod: Json) -> str:
    for status in container_statuses(pod):
        if dig(status, "state", "terminated", "exitCode") and (
            found := _container(pod, status)
        ):
            return found.reason
    return explained(pod["status"]) or "it failed"


def pod_finding(pod: Json, view: ObjectCache, *, must_finish: bool = False) -> Finding:
    uid, phase = uid_of(pod), dig(pod, "status", "phase")
    if phase == "Succeeded":
        return Finding(uid, State.UP)
    if phase == "Failed":
        return Finding(uid, State.FAILED, _failure(pod))
    if not dig(pod, "spec", "nodeName"):
        return _unscheduled(pod, view)
    if troubles := [f for s in container_statuses(pod) if (f := _container(pod, s))]:
        return max(troubles, key=lambda finding: finding.state)
    if condition_is_true(pod, "Ready") and not must_finish:
        if restarts(pod) and view.seconds_ready(pod) < STEADY_SECONDS:
            reason = f"restarted, and has not yet been ready for {STEADY_SECONDS} s"
            return Finding(uid, State.RESTARTED, reason, "crash", restarts(pod))
        return Finding(uid, State.UP)
    began = any("waiting" not in s.get("state", {}) for s in container_statuses(pod))
    latest = next(iter(view.events(pod)), {})
    if not began and latest.get("reason") in _POD_BLOCKERS:
        tries = sum(event.get("count", 1) for event in view.events(pod))
        return Finding(uid, State.STUCK, explained(latest), "start", tries)
    probe = latest if latest.get("reason") == "Unhealthy" else condition(pod, "Ready")
    doing = "running" if condition_is_true(pod, "Ready") else f"{phase}, not ready"
    return Finding(
        uid, State.STARTING, ": ".join(filter(None, (doing, explained(probe))))
    )


def of_named_pod(pod: Json, finding: Finding) -> Finding:
    """Put the Pod's name before the reason, for the report of its workload."""
    joint = ", " if finding.reason.startswith(("container ", "init ")) else ": "
    return replace(
        finding, reason=f"Pod {pod['metadata']['name']}{joint}{finding.reason}"
    )
