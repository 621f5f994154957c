"""Whether an object is ready: kstatus's rules, with the changes in the manual."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import uid_of
from tacker_k8s_driver.rules import diagnosis
from tacker_k8s_driver.rules.cache import (
    ObjectCache,
    condition,
    condition_is_true,
    explained,
    generation,
)
from tacker_k8s_driver.rules.diagnosis import Finding, State
from tacker_k8s_driver.rules.ownership import annotations, is_terminating

WAIT_FOR = "tacker-k8s-driver/wait-for"


@dataclass(frozen=True)
class Status:
    ready: bool
    summary: str = ""
    findings: list[Finding] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return any(finding.state is State.FAILED for finding in self.findings)

    def reason(self, finding: Finding | None = None) -> str:
        """Explain with the given finding, or else with the worst."""
        troubles = (f for f in self.findings if f.state is not State.UP)
        worst = finding or max(troubles, key=lambda f: f.state, default=None)
        return ": ".join(filter(None, (self.summary, worst.reason if worst else "")))


READY = Status(ready=True)


def _failed(obj: Json, reason: str) -> Status:
    return Status(False, "", [Finding(uid_of(obj), State.FAILED, reason)])


def _unobserved(obj: Json, *, required: bool) -> bool:
    observed = dig(obj, "status", "observedGeneration")
    if not isinstance(observed, int):
        return required
    return observed < generation(obj)


def is_live(pod: Json) -> bool:
    return not is_terminating(pod) and dig(pod, "status", "phase") != "Failed"


def desired_replicas(workload: Json) -> int:
    if workload["kind"] == "DaemonSet":
        return dig(workload, "status", "desiredNumberScheduled") or 0
    return dig(workload, "spec", "replicas") or 0


def _cannot_create_pods(obj: Json, view: ObjectCache) -> list[Finding]:
    """Find why a controller has too few Pods, such as a quota or an admission rule."""
    reasons = [
        explained(condition(controller, "ReplicaFailure"))
        for controller in (obj, *view.children(uid_of(obj)))
        if condition_is_true(controller, "ReplicaFailure")
    ]
    reasons += [explained(e) for e in view.events(obj) if e["reason"] == "FailedCreate"]
    reasons += [
        diagnosis.of_named_pod(pod, diagnosis.pod_finding(pod, view)).reason
        for pod in view.pods(obj)
        if dig(pod, "status", "phase") == "Failed" and obj["kind"] != "Job"
    ]
    return [Finding(uid_of(obj), State.STUCK, reason) for reason in reasons[:1]]


def _counted_as_available(workload: Json, desired: int) -> bool:
    status = workload.get("status") or {}
    if workload["kind"] == "DaemonSet":
        return bool(status.get("numberAvailable", 0) >= desired)
    if workload["kind"] == "Deployment" and status.get("updatedReplicas", 0) < desired:
        return False
    # Before 1.22 a StatefulSet counted only its ready replicas.
    return bool(
        status.get("availableReplicas", status.get("readyReplicas", 0)) >= desired
    )


def _workload(obj: Json, view: ObjectCache, spared: Collection[str] = ()) -> Status:
    """``spared`` Pods were there before a scale or heal, which need not cure them."""
    desired = desired_replicas(obj)
    pods = list(view.pods(obj))
    live = [pod for pod in pods if is_live(pod)]
    judged = {uid_of(pod): diagnosis.pod_finding(pod, view) for pod in live}
    excused = {u for u, f in judged.items() if u in spared and f.state is not State.UP}
    findings = [
        diagnosis.of_named_pod(pod, judged[uid_of(pod)])
        for pod in live
        if uid_of(pod) not in excused
    ]
    up = sum(finding.state is State.UP for finding in findings)
    summary = f"{up} of {desired} replicas ready"
    if len(live) < desired:
        findings += _cannot_create_pods(obj, view)
        summary += " (paused)" * bool(dig(obj, "spec", "paused"))
    # An old controller that cannot create Pods writes no status at all.
    if _unobserved(obj, required=True):
        unseen = "" if findings else ": its controller has not seen it"
        return Status(False, summary + unseen, findings)
    for pod in filter(is_terminating, pods):
        stopping = Finding(uid_of(pod), State.WAITING, "still terminating")
        findings.append(diagnosis.of_named_pod(pod, stopping))
    ready = (
        len(live) == desired
        and all(finding.state is State.UP for finding in findings)
        and _counted_as_available(obj, desired - len(excused))
    )
    return Status(ready, summary, findings)


def _pod(obj: Json, view: ObjectCache) -> Status:
    finding = diagnosis.pod_finding(obj, view)
    return Status(finding.state is State.UP, "", [finding])


def _job(obj: Json, view: ObjectCache) -> Status:
    if condition_is_true(obj, "Complete"):
        return Status(True, "", [Finding(uid_of(obj), State.UP)])
    findings = [
        diagnosis.of_named_pod(pod, diagnosis.pod_finding(pod, view, must_finish=True))
        for pod in view.pods(obj)
    ]
    for name in ("Failed", "FailureTarget"):
        if condition_is_true(obj, name):
            causes = [f.reason for f in findings if f.state >= State.STUCK]
            return _failed(
                obj, ": ".join([explained(condition(obj, name)), *causes[-1:]])
            )
    if dig(obj, "spec", "suspend"):
        return READY
    # The Job decides whether a failed Pod is its end, and may try again.
    ended = {uid_of(p) for p in view.pods(obj) if dig(p, "status", "phase") == "Failed"}
    findings = [
        replace(f, state=State.WAITING) if f.uid in ended else f for f in findings
    ]
    return Status(False, "not complete", findings or _cannot_create_pods(obj, view))


def _claim(obj: Json, view: ObjectCache) -> Status:
    finding = diagnosis.claim_finding(obj, view)
    if finding.state is State.UP:
        return READY
    class_name = dig(obj, "spec", "storageClassName") or ""
    storage_class = view.named(kinds.STORAGE_CLASS.within("", class_name))
    on_first_use = dig(
        storage_class, "volumeBindingMode"
    ) == "WaitForFirstConsumer" or any(
        event["reason"] == "WaitForFirstConsumer" for event in view.events(obj)
    )
    # A consumer in the package is itself not ready until the claim is bound.
    consumed = "volume.kubernetes.io/selected-node" in annotations(obj)
    if on_first_use and not consumed and not dig(obj, "spec", "volumeName"):
        return READY
    return Status(False, "", [finding])


def _awaiting(obj: Json, name: str) -> Status:
    if condition_is_true(obj, name):
        return READY
    found = condition(obj, name)
    if not found:
        return Status(False, f"it has no {name} condition yet")
    return Status(
        False, f"{name} is {found.get('status')}: {explained(found)}".strip(": ")
    )


def _crd(obj: Json, _view: ObjectCache) -> Status:
    names = condition(obj, "NamesAccepted")
    if names.get("status") == "False":
        return _failed(obj, explained(names))
    return _awaiting(obj, "Established")


def _api_service(obj: Json, _view: ObjectCache) -> Status:
    return _awaiting(obj, "Available")


def _custom(obj: Json, _view: ObjectCache) -> Status:
    if _unobserved(obj, required=False):
        return Status(False, "its controller has not seen this generation")
    if condition_is_true(obj, "Stalled"):
        return _failed(obj, f"Stalled: {explained(condition(obj, 'Stalled'))}")
    if condition_is_true(obj, "Reconciling"):
        return Status(False, f"Reconciling: {explained(condition(obj, 'Reconciling'))}")
    return _awaiting(obj, "Ready") if condition(obj, "Ready") else READY


_RULES: dict[kinds.GroupKind, Callable[[Json, ObjectCache], Status]] = {
    kinds.POD.group_kind: _pod,
    kinds.JOB.group_kind: _job,
    kinds.CLAIM.group_kind: _claim,
    kinds.CRD.group_kind: _crd,
    kinds.API_SERVICE.group_kind: _api_service,
}


def is_awaited(obj: Json) -> bool:
    ref = Ref.of(obj)
    has_rule = ref.group_kind in _RULES or ref.group_kind in kinds.WORKLOADS
    return has_rule or kinds.is_custom(ref) or WAIT_FOR in annotations(obj)


def assess(obj: Json, view: ObjectCache, spared: Collection[str] = ()) -> Status:
    ref = Ref.of(obj)
    if rule := _RULES.get(ref.group_kind):
        status = rule(obj, view)
    elif ref.group_kind in kinds.WORKLOADS:
        status = _workload(obj, view, spared)
    else:
        status = _custom(obj, view) if kinds.is_custom(ref) else READY
    if status.ready and (name := annotations(obj).get(WAIT_FOR)):
        status = replace(_awaiting(obj, name), findings=status.findings)
    # A Job with a time to live is deleted as soon as it ends.
    gone = is_terminating(obj) or uid_of(obj) in view.deleted
    finished = kinds.is_a(ref, kinds.JOB) and (status.ready or status.failed)
    if gone and not finished:
        return _failed(obj, "it was deleted while the operation waited for it")
    return status
