"""Whether an object is ready: kstatus's rules, with the changes in the manual."""

from dataclasses import replace

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.objects import (
    ApiService,
    Claim,
    Controller,
    Crd,
    Job,
    KubeObject,
    Pod,
    StorageClass,
)
from tacker_k8s_driver.rules import diagnosis, rollout
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.diagnosis import Finding, State, Status
from tacker_k8s_driver.rules.rollout import Expectation

WAIT_FOR = "tacker-k8s-driver/wait-for"
READY = Status(ready=True)
JUST_READY = Expectation()


def has_failed(obj: KubeObject) -> bool:
    """Say whether a Job or a Pod has failed for good."""
    if isinstance(obj, Job):
        return obj.condition_is_true("Failed") or obj.condition_is_true("FailureTarget")
    return isinstance(obj, Pod) and obj.phase == "Failed"


def _job(job: Job, cache: ObjectCache) -> Status:
    if job.condition_is_true("Complete"):
        return Status(True, "", [Finding(job.uid, State.UP)])
    pods = list(cache.pods(job))
    findings = [
        diagnosis.of_named_pod(pod, diagnosis.pod_finding(pod, cache, must_finish=True))
        for pod in pods
    ]
    for verdict in map(job.condition, ("Failed", "FailureTarget")):
        if verdict.is_true:
            causes = [f.reason for f in findings if f.state >= State.STUCK]
            return Status.failure(job, ": ".join([verdict.explanation, *causes[-1:]]))
    if job.is_suspended:
        return READY
    # The Job decides whether a failed Pod is its end, and may try again.
    ended = {pod.uid for pod in pods if pod.phase == "Failed"}
    findings = [
        replace(f, state=State.WAITING) if f.uid in ended else f for f in findings
    ]
    findings = findings or rollout.cannot_create_pods(job, cache)
    return Status(False, "not complete", findings)


def _claim(claim: Claim, cache: ObjectCache) -> Status:
    finding = diagnosis.claim_finding(claim, cache)
    if finding.state is State.UP:
        return READY
    said = [event.reason for event in cache.events(claim)]
    its_class = cache.named(kinds.STORAGE_CLASS.within("", claim.storage_class))
    if isinstance(its_class, StorageClass):
        said.append(its_class.binding_mode)
    # A consumer in the package is itself not ready until the claim is bound.
    consumed = "volume.kubernetes.io/selected-node" in claim.annotations
    if "WaitForFirstConsumer" in said and not consumed and not claim.volume_name:
        return READY
    return Status(False, "", [finding])


def _awaiting(obj: KubeObject, name: str) -> Status:
    found = obj.condition(name)
    if found.is_true:
        return READY
    if not found:
        return Status(False, f"it has no {name} condition yet")
    return Status(False, f"{name} is {found.status}: {found.explanation}".strip(": "))


def _crd(crd: Crd) -> Status:
    names = crd.condition("NamesAccepted")
    if names.status == "False":
        return Status.failure(crd, names.explanation)
    return _awaiting(crd, "Established")


def _custom(obj: KubeObject) -> Status:
    if obj.observed_generation is not None and obj.observed_generation < obj.generation:
        return Status(False, "its controller has not seen this generation")
    if (stalled := obj.condition("Stalled")).is_true:
        return Status.failure(obj, f"Stalled: {stalled.explanation}")
    if (working := obj.condition("Reconciling")).is_true:
        return Status(False, f"Reconciling: {working.explanation}")
    return _awaiting(obj, "Ready") if obj.condition("Ready") else READY


def _by_kind(obj: KubeObject, cache: ObjectCache, expected: Expectation) -> Status:
    match obj:
        case Controller():
            return rollout.assess(obj, cache, expected)
        case Pod():
            found = diagnosis.pod_finding(obj, cache, must_finish=expected.must_finish)
            return Status(found.state is State.UP, "", [found])
        case Job():
            return _job(obj, cache)
        case Claim():
            return _claim(obj, cache)
        case Crd():
            return _crd(obj)
        case ApiService():
            return _awaiting(obj, "Available")
    return _custom(obj) if kinds.is_custom(obj.ref) else READY


def is_awaited(obj: KubeObject) -> bool:
    has_rule = isinstance(obj, Controller | Pod | Job | Claim | Crd | ApiService)
    return has_rule or kinds.is_custom(obj.ref) or WAIT_FOR in obj.annotations


def assess(
    obj: KubeObject, cache: ObjectCache, expected: Expectation = JUST_READY
) -> Status:
    status = _by_kind(obj, cache, expected)
    if status.ready and (name := obj.annotations.get(WAIT_FOR)):
        status = replace(_awaiting(obj, name), findings=status.findings)
    # A Job with a time to live is deleted as soon as it ends.
    gone = obj.is_terminating or obj.uid in cache.deleted
    finished = isinstance(obj, Job) and (status.ready or status.failed)
    if gone and not finished:
        return Status.failure(obj, "it was deleted while the operation waited for it")
    return status
