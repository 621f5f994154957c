"""Why a Pod or a claim is not ready, and whether waiting may help."""

from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from typing import Self

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.objects import Claim, Event, KubeObject, Pod
from tacker_k8s_driver.model.parts import ContainerStatus, Termination
from tacker_k8s_driver.rules import deletion
from tacker_k8s_driver.rules.cache import ObjectCache

# A crashing container with no readiness probe looks ready between its crashes.
STEADY_SECONDS = 10
_FINAL_REASONS = {"InvalidImageName"}
_PULL_REASONS = {
    *("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "ImageInspectError"),
    *("RegistryUnavailable", "SignatureValidationFailed"),
}
_ROUTINE_REASONS = {"", "ContainerCreating", "PodInitializing", "CrashLoopBackOff"}
# The kubelet may not try again for five minutes.
_BACKOFF_REASONS = {"ImagePullBackOff", "CrashLoopBackOff"}
_POD_BLOCKERS = {"FailedMount", "FailedCreatePodSandBox", "FailedAttachVolume"}
# What a cluster autoscaler says of a Pod, and whether a node is then on its way.
_NODE_IS_COMING = {"TriggeredScaleUp": True, "Nominated": True}
_NODE_IS_COMING |= {"NotTriggerScaleUp": False, "FailedScaleUp": False}
# A kubelet that is alive reports a Pod stopped this soon after it has killed it.
_SECONDS_TO_REPORT = 10
NEVER_FORCED = (
    "a Pod whose name is used again is never deleted by force, as it may still run; "
    "mend the node, or delete its Node once it is surely off"
)
# The runtime writes these messages. Any other comes from the container itself,
# and may hold anything that it knows.
_RUNTIME_FAILURES = {"StartError", "ContainerCannotRun"}


class State(IntEnum):
    """From the best to the worst."""

    UP = auto()
    # Stopping, or waiting out minReadySeconds. That ends, and others may wait for it.
    SETTLING = auto()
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


@dataclass(frozen=True)
class Status:
    """Whether an object is ready, with what was found of it and of its Pods."""

    ready: bool
    summary: str = ""
    findings: list[Finding] = field(default_factory=list)
    # What is amiss and holds nothing up, for the log.
    remarks: list[str] = field(default_factory=list)

    @classmethod
    def failure(cls, obj: KubeObject, reason: str) -> Self:
        return cls(False, "", [Finding(obj.uid, State.FAILED, reason)])

    @property
    def failed(self) -> bool:
        return any(finding.state is State.FAILED for finding in self.findings)

    @property
    def worst_state(self) -> State:
        return max((finding.state for finding in self.findings), default=State.UP)

    def reason(self, finding: Finding | None = None) -> str:
        """Explain with the given finding, or else with the worst."""
        troubles = (f for f in self.findings if f.state is not State.UP)
        worst = finding or max(troubles, key=lambda f: f.state, default=None)
        return ": ".join(filter(None, (self.summary, worst.reason if worst else "")))


def on_evidence(state: State, *, is_news: bool) -> State:
    """A controller that backs off leaves its last failure standing, cured or not."""
    return State.WAITING if state is State.STUCK and not is_news else state


def _exit(ended: Termination) -> str:
    words = f"exit code {ended.exit_code} ({ended.reason or 'Error'})"
    return f"{words}: {ended.message}" if ended.reason in _RUNTIME_FAILURES else words


def _container(pod: Pod, status: ContainerStatus) -> Finding | None:
    is_init = status in pod.init_statuses
    name = f"init container {status.name}" if is_init else f"container {status.name}"
    waiting, ended = status.waiting, status.terminated
    if waiting.reason not in _ROUTINE_REASONS:
        state = State.UNPULLABLE if waiting.reason in _PULL_REASONS else State.STUCK
        state = State.FAILED if waiting.reason in _FINAL_REASONS else state
        reason = f"{name}: {waiting.explanation}"
        if state > State.STUCK and status.image not in reason:
            reason += f" (image {status.image})"
        return Finding(pod.uid, state, reason, state.name)
    may_finish = is_init or pod.pod_spec.restart_policy != "Always"
    if ended and may_finish and not ended.exit_code:
        return None
    crash = ended or status.last_terminated
    if not crash or (status.ready and not ended):
        return None
    state = State.STUCK if ended or waiting else State.RESTARTED
    count = status.restarts
    loop = f"CrashLoopBackOff after {count} restarts: " if count else ""
    reason = f"{name}: {loop}{_exit(crash)}"
    return Finding(pod.uid, state, reason, "crash", pod.restarts)


def _container_in_this_try(
    pod: Pod, status: ContainerStatus, cache: ObjectCache
) -> Finding | None:
    found, before = _container(pod, status), cache.earlier(pod)
    is_backing_off = status.waiting.reason in _BACKOFF_REASONS
    if not (found and is_backing_off and isinstance(before, Pod)):
        return found
    is_unchanged = any(old.raw == status.raw for old in before.container_statuses)
    return replace(found, state=State.WAITING) if is_unchanged else found


def claim_finding(claim: Claim, cache: ObjectCache) -> Finding:
    if claim.phase == "Bound":
        return Finding(claim.uid, State.UP)
    if claim.phase == "Lost":
        return Finding(claim.uid, State.FAILED, "its volume is lost")
    events = cache.events(claim)
    # That one is repeated for as long as the claim is pending, and hides the rest.
    telling = [e for e in events if e.reason != "ExternalProvisioning"] or events
    latest = telling[0] if telling else Event(None)
    state = _CLAIM_STATES.get(latest.reason, State.WAITING)
    return Finding(
        claim.uid,
        on_evidence(state, is_news=cache.is_news(latest)),
        f"not bound: {latest.explanation or claim.phase}",
    )


def _unscheduled(pod: Pod, cache: ObjectCache) -> Finding:
    for name in pod.pod_spec.claim_names:
        claim = cache.named(kinds.CLAIM.within(pod.ref.namespace, name))
        if isinstance(claim, Claim):
            found = claim_finding(claim, cache)
            if found.state not in (State.UP, State.WAITING):
                reason = f"PersistentVolumeClaim {name}: {found.reason}"
                return Finding(pod.uid, found.state, reason, "claim")
    verdicts = [e for e in cache.events(pod) if e.reason in _NODE_IS_COMING]
    if verdicts and _NODE_IS_COMING[verdicts[0].reason]:
        return Finding(pod.uid, State.STARTING, verdicts[0].explanation, "node")
    scheduled = pod.condition("PodScheduled")
    state = State.STUCK if scheduled.reason == "Unschedulable" else State.STARTING
    return Finding(pod.uid, state, scheduled.explanation or "not scheduled", "node")


def _failure(pod: Pod) -> str:
    for status in pod.container_statuses:
        if status.terminated.exit_code and (found := _container(pod, status)):
            return found.reason
    return pod.status.explanation or "it failed"


def pod_finding(pod: Pod, cache: ObjectCache, *, must_finish: bool = False) -> Finding:
    if pod.phase == "Succeeded":
        return Finding(pod.uid, State.UP)
    if pod.phase == "Failed":
        return Finding(pod.uid, State.FAILED, _failure(pod))
    if not pod.pod_spec.node_name:
        return _unscheduled(pod, cache)
    if is_on_lost_node(pod):  # it is evicted in time, unless the node comes back
        reason = f"its node {pod.pod_spec.node_name} does not answer"
        return Finding(pod.uid, State.WAITING, reason, "node")
    found = (_container_in_this_try(pod, s, cache) for s in pod.container_statuses)
    if troubles := list(filter(None, found)):
        return max(troubles, key=lambda finding: finding.state)
    ready = pod.condition("Ready")
    if ready.is_true and not must_finish:
        if pod.restarts and cache.seconds_ready(pod) < STEADY_SECONDS:
            reason = f"restarted, and has not yet been ready for {STEADY_SECONDS} s"
            return Finding(pod.uid, State.RESTARTED, reason, "crash", pod.restarts)
        return Finding(pod.uid, State.UP)
    began = any("waiting" not in status.state for status in pod.container_statuses)
    events = cache.events(pod)
    latest = events[0] if events else Event(None)
    if not began and latest.reason in _POD_BLOCKERS:
        state = on_evidence(State.STUCK, is_news=cache.is_news(latest))
        tries = sum(event.count or 1 for event in events)
        return Finding(pod.uid, state, latest.explanation, "start", tries)
    probe = latest if latest.reason == "Unhealthy" else ready
    doing = "running" if ready.is_true else f"{pod.phase}, not ready"
    reason = ": ".join(filter(None, (doing, probe.explanation)))
    return Finding(pod.uid, State.STARTING, reason)


def is_on_lost_node(pod: Pod) -> bool:
    """The node controller turns Ready off, and cannot speak for the containers."""
    ready = pod.condition("Ready")
    overruled = ready.status == "False" and pod.condition_is_true("ContainersReady")
    return overruled and ready.reason != "ReadinessGatesNotReady"


def why_stranded(pod: Pod, cache: ObjectCache) -> str | None:
    """Explain why a terminating Pod will not go by itself, if it will not."""
    node = pod.pod_spec.node_name
    if not pod.is_terminating:
        return None
    if is_on_lost_node(pod):
        return f"it stays Terminating, as its node {node} does not answer"
    if cache.seconds_overdue(pod) < _SECONDS_TO_REPORT:
        return None
    return f"it stays Terminating past its grace period: {deletion.why_it_stays(pod)}"


def of_named_pod(pod: Pod, finding: Finding) -> Finding:
    """Put the Pod's name before the reason, for the report of its workload."""
    joint = ", " if finding.reason.startswith(("container ", "init ")) else ": "
    return replace(finding, reason=f"Pod {pod.ref.name}{joint}{finding.reason}")
