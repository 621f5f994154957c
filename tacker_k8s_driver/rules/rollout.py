"""Whether a controller's Pods are all there, counted as that controller counts them."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from tacker_k8s_driver.model.objects import (
    Controller,
    DaemonSet,
    Deployment,
    Job,
    KubeObject,
    Pod,
    StatefulSet,
)
from tacker_k8s_driver.rules import diagnosis, ownership
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.diagnosis import Finding, State, Status
from tacker_k8s_driver.rules.managers import FieldManagers

_DEPLOYMENT_REVISION = "deployment.kubernetes.io/revision"
_TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"
_POD_GENERATION = "pod-template-generation"
_POD_REVISION = "controller-revision-hash"


@dataclass(frozen=True)
class Expectation:
    """What one operation asks of an object, beyond or short of being ready."""

    # Pods that were there before, which the operation need not cure.
    spared: Collection[str] = ()
    # The count that the operation set.
    replicas: int | None = None
    # Its template may have changed, so the Pods must be of the new one.
    rolled: bool = False
    # A hook's Pod must end, not just run.
    must_finish: bool = False


def cannot_create_pods(obj: KubeObject, cache: ObjectCache) -> list[Finding]:
    """Find why a controller has too few Pods, such as a quota or an admission rule."""
    evidence: list[tuple[str, bool]] = []
    children = (c for c in cache.children(obj.uid) if isinstance(c, Controller))
    for controller in (obj, *children):
        if (failure := controller.condition("ReplicaFailure")).is_true:
            before = cache.earlier(controller)
            is_news = not before or before.condition(failure.type).raw != failure.raw
            evidence.append((failure.explanation, is_news))
        refusals = (e for e in cache.events(controller) if e.reason == "FailedCreate")
        evidence += [(event.explanation, cache.is_news(event)) for event in refusals]
    for pod in cache.pods(obj):
        if pod.phase == "Failed" and not isinstance(obj, Job):
            found = diagnosis.of_named_pod(pod, diagnosis.pod_finding(pod, cache))
            evidence.append((found.reason, cache.is_news(pod)))
    if not evidence:
        return []
    reason, is_news = max(evidence, key=lambda entry: entry[1])
    state = diagnosis.on_evidence(State.STUCK, is_news=is_news)
    return [Finding(obj.uid, state, reason)]


def outdated_pods(obj: Controller, cache: ObjectCache) -> list[Pod]:
    """Return the running Pods that are not of the present template."""
    pods = cache.live_pods(obj)
    if isinstance(obj, StatefulSet):
        return [p for p in pods if p.labels.get(_POD_REVISION) != obj.update_revision]
    if isinstance(obj, DaemonSet):
        # After a way back this also names Pods that the controller finds current.
        generation = obj.annotations.get(_TEMPLATE_GENERATION)
        return [p for p in pods if p.labels.get(_POD_GENERATION) != generation]
    if not isinstance(obj, Deployment):
        before = cache.earlier(obj)
        is_changed = isinstance(before, Controller) and before.template != obj.template
        return [pod for pod in pods if is_changed and cache.earlier(pod)]
    revision = obj.annotations.get(_DEPLOYMENT_REVISION)
    current = {
        child.uid
        for child in cache.children(obj.uid)
        if child.annotations.get(_DEPLOYMENT_REVISION) == revision
    }
    return [pod for pod in pods if not current.intersection(pod.owner_uids)]


def is_rolled_by(obj: Controller, pod: Pod) -> bool:
    """Say whether the controller's strategy replaces a Pod that is outdated."""
    if isinstance(obj, DaemonSet):
        return obj.strategy != "OnDelete"
    if not isinstance(obj, StatefulSet):
        return isinstance(obj, Deployment) and not obj.is_paused
    first = obj.first_ordinal + obj.partition
    return obj.strategy != "OnDelete" and ownership.ordinal(pod.ref) >= first


def stuck_on_old_template(obj: StatefulSet, cache: ObjectCache) -> list[Pod]:
    """Return the Pods that hold a rollout up for good.

    A StatefulSet waits for each Pod to be ready before it replaces any, that one
    included. A Pod that was ready when this try began is left to recover.
    """
    if (obj.observed_generation or 0) < obj.generation:
        return []
    return [
        pod
        for pod in outdated_pods(obj, cache)
        if is_rolled_by(obj, pod) and not pod.condition_is_true("Ready")
        if not (cache.earlier(pod) or pod).condition_is_true("Ready")
    ]


def _left_alone(obj: Controller, cache: ObjectCache) -> list[str]:
    """Name the Pods that keep the old template after a change."""
    pods = [pod for pod in outdated_pods(obj, cache) if not is_rolled_by(obj, pod)]
    names = ", ".join(sorted(pod.ref.name for pod in pods))
    return (
        [f"its update strategy leaves these Pods as they are: {names}"] if pods else []
    )


def _is_updated(obj: Controller, cache: ObjectCache, *, rolled: bool) -> bool:
    if isinstance(obj, DaemonSet):
        return not rolled or obj.strategy == "OnDelete" or obj.updated >= obj.replicas
    if rolled and any(is_rolled_by(obj, pod) for pod in outdated_pods(obj, cache)):
        return False
    return (
        not isinstance(obj, Deployment) or obj.is_paused or obj.updated >= obj.replicas
    )


def _recounted(obj: Controller, expected: int) -> str:
    managers = FieldManagers.of(obj).field("spec").field("replicas").names
    who = ", ".join(sorted(managers)) or "somebody"
    if "kube-controller-manager" in managers:
        who += ", for a HorizontalPodAutoscaler,"
    return f"{who} changed its replicas from {expected} to {obj.replicas}"


def _is_ordered(obj: Controller) -> bool:
    """Such a set makes no Pod while one with a lower ordinal is not ready."""
    return isinstance(obj, StatefulSet) and obj.pod_management != "Parallel"


def lost_predecessor(obj: KubeObject, pod: Pod, cache: ObjectCache) -> Pod | None:
    """Return a Pod on a dead node that would keep this one from being made again."""
    if not isinstance(obj, Controller) or not _is_ordered(obj):
        return None
    ordinal = ownership.ordinal(pod.ref)
    earlier = (p for p in cache.pods(obj) if ownership.ordinal(p.ref) < ordinal)
    return next(filter(diagnosis.is_on_lost_node, earlier), None)


@dataclass
class _Outgoing:
    """What a controller's terminating Pods mean for a wait."""

    findings: list[Finding] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    # The places that such Pods keep empty, and that the wait does without.
    vacancies: int = 0


def _outgoing(
    obj: Controller, cache: ObjectCache, expected: Expectation, *, is_updated: bool
) -> _Outgoing:
    result = _Outgoing()
    terminating = [pod for pod in cache.pods(obj) if pod.is_terminating]
    stranded = {
        p: why for p in terminating if (why := diagnosis.why_stranded(p, cache))
    }
    for pod in terminating:
        if not (why := stranded.get(pod)):
            found = Finding(pod.uid, State.SETTLING, "still terminating")
        elif isinstance(obj, StatefulSet) and not _can_do_without(obj, pod, expected):
            state = State.FAILED if diagnosis.is_on_lost_node(pod) else State.STUCK
            found = Finding(pod.uid, state, f"{why}; {diagnosis.NEVER_FORCED}", "stop")
        elif (
            isinstance(obj, DaemonSet)
            and len(stranded) > obj.misscheduled
            and pod.uid not in expected.spared
        ):
            why += "; the DaemonSet makes no other Pod for that node until it has gone"
            found = Finding(pod.uid, State.STUCK, why, "stop")
        elif (
            isinstance(obj, Deployment)
            and obj.strategy == "Recreate"
            and not is_updated
        ):
            why += "; the strategy Recreate makes no new Pod until it has gone"
            found = Finding(pod.uid, State.STUCK, why, "stop")
        else:
            result.remarks.append(f"Pod {pod.ref.name}: {why}")
            if isinstance(obj, StatefulSet | DaemonSet):
                result.vacancies += 1
            continue
        result.findings.append(diagnosis.of_named_pod(pod, found))
    return result


def _can_do_without(obj: StatefulSet, pod: Pod, expected: Expectation) -> bool:
    """Only a heal of other Pods can: a scale would end at a level that is not true."""
    is_counted = 0 <= ownership.ordinal(pod.ref) - obj.first_ordinal < obj.replicas
    return is_counted and pod.uid in expected.spared and expected.replicas is None


def _of_live_pod(pod: Pod, cache: ObjectCache, *, holds_up_others: bool) -> Finding:
    found = diagnosis.pod_finding(pod, cache)
    if holds_up_others and diagnosis.is_on_lost_node(pod):
        reason = f"{found.reason}, and the StatefulSet waits for each Pod in order"
        return replace(found, state=State.STUCK, reason=reason)
    return found


def _not_yet_available(obj: Controller, cache: ObjectCache) -> list[Finding]:
    """Find the Pods that are ready, and that the controller does not count yet."""
    least = obj.min_ready_seconds
    reason = f"not yet ready for minReadySeconds ({least} s)"
    ready = [pod for pod in cache.pods(obj) if pod.condition_is_true("Ready")]
    # A controller that looks too early waits the whole time again (kubernetes#119352).
    longest = 2 * least if obj.available < len(ready) else least
    return [
        diagnosis.of_named_pod(pod, Finding(pod.uid, State.SETTLING, reason))
        for pod in ready
        if cache.seconds_ready(pod) < longest
    ]


def assess(obj: Controller, cache: ObjectCache, expected: Expectation) -> Status:
    if expected.replicas not in (None, obj.replicas):
        return Status.failure(obj, _recounted(obj, expected.replicas or 0))
    live = cache.live_pods(obj)
    is_observed = (obj.observed_generation or 0) >= max(obj.generation, 1)
    is_updated = _is_updated(obj, cache, rolled=expected.rolled)
    outgoing = _outgoing(obj, cache, expected, is_updated=is_updated)
    count = obj.replicas - outgoing.vacancies
    if isinstance(obj, DaemonSet):
        count += obj.misscheduled
    outdated = set()
    if expected.rolled and not (is_observed and is_updated):
        outdated = {p.uid for p in (outdated_pods(obj, cache) if is_observed else live)}
    # Then a Pod that is not ready may be the reason, spared or not.
    is_held_up = _is_ordered(obj) and len(live) < count
    findings, excused = [], outgoing.vacancies
    for pod in live:
        found = _of_live_pod(pod, cache, holds_up_others=is_held_up)
        if found.state is not State.UP and pod.uid in outdated:
            found = replace(found, state=State.WAITING)  # its successor may be well
        if (
            found.state is not State.UP
            and pod.uid in expected.spared
            and not is_held_up
        ):
            excused += 1
        else:
            findings.append(diagnosis.of_named_pod(pod, found))
    up = sum(finding.state is State.UP for finding in findings)
    summary = f"{up} of {count} replicas ready"
    if obj.is_paused and len(live) < count:
        summary += " (paused)"
    if len(live) < count or not is_updated:
        findings += cannot_create_pods(obj, cache)
    # An old controller that cannot create Pods writes no status at all.
    if not is_observed:
        unseen = "" if findings else ": its controller has not seen it"
        return Status(False, summary + unseen, findings)
    findings += outgoing.findings
    remarks = outgoing.remarks
    if expected.rolled:
        remarks += _left_alone(obj, cache)
        summary += "" if is_updated else f", {obj.updated} updated"
    ready = (
        len(live) == count
        and is_updated
        and all(finding.state is State.UP for finding in findings)
        and obj.available >= obj.replicas - excused
    )
    if not ready:
        findings += _not_yet_available(obj, cache)
    return Status(ready, summary, findings, remarks)
