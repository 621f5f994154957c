"""Waits for objects to be ready, and gives up early when they cannot be."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from tacker_k8s_driver.deadline import TICK_SECONDS
from tacker_k8s_driver.engine.operation import Located, Operation
from tacker_k8s_driver.kube.informer import Informer
from tacker_k8s_driver.kube.reflector import Subscription
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import (
    Claim,
    Crd,
    Deployment,
    KubeObject,
    Pod,
    RunsPods,
    StatefulSet,
)
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.rules import readiness, vnfcs
from tacker_k8s_driver.rules.diagnosis import Status
from tacker_k8s_driver.rules.grace import FailureGrace
from tacker_k8s_driver.rules.readiness import JUST_READY
from tacker_k8s_driver.rules.rollout import Expectation
from tacker_k8s_driver.rules.vnfcs import PodSnapshot

# Most of a healthy start's events, which explain nothing.
_ROUTINE_EVENTS = ",".join(
    f"reason!={reason}"
    for reason in (
        *("Scheduled", "Created", "Started", "Killing", "Completed"),
        *("ScalingReplicaSet", "SuccessfulCreate", "SuccessfulDelete"),
    )
)
# Time alone changes a verdict, and so does a claim. Judging every object anew for
# that may take a hundredth of the time.
_PAUSE_FOR_EACH_SECOND_OF_JUDGING = 100
_LONGEST_PAUSE = 15


def evidence_on(obj: KubeObject) -> Iterator[tuple[Subscription, bool]]:
    """Yield the collections that tell how an object stands, and whether each must."""
    here = obj.ref.namespace
    if isinstance(obj, RunsPods):
        yield Subscription(kinds.POD.within(here)), True
    if isinstance(obj, Deployment):
        yield Subscription(kinds.REPLICA_SET.within(here)), True
    if isinstance(obj, StatefulSet) and obj.claim_templates:
        yield Subscription(kinds.CLAIM.within(here)), True
    if isinstance(obj, RunsPods) and obj.pod_spec.claim_names:
        yield Subscription(kinds.CLAIM.within(here)), False
    if isinstance(obj, Claim):
        yield Subscription(kinds.STORAGE_CLASS), False
    if isinstance(obj, Claim | RunsPods):
        yield Subscription(kinds.EVENT.within(here), fields=_ROUTINE_EVENTS), False


@dataclass
class _Target:
    item: Located
    uid: str
    expected: Expectation
    status: Status | None = None
    said: str = ""


class ReadinessWaiter:
    """Follows objects from before they are written until all are ready."""

    def __init__(self, op: Operation) -> None:
        self._op = op
        self.informer = Informer(op.cluster)
        self.cache = self.informer.cache
        self._grace = FailureGrace(op.settings.failure_grace)
        self._targets: dict[Key, _Target] = {}
        self._remarked: set[str] = set()
        # Hears of each awaited StatefulSet just before it is judged.
        self.on_stateful_set: Callable[[StatefulSet], object] = lambda _: None
        self._unawaited: dict[Key, str] = {}
        self._judge_all_at = 0.0
        # For the progress line: whether each object that is no target is in place.
        self._applied: dict[Key, bool] = {}

    def announce(self, refs: Iterable[Ref]) -> None:
        """Count objects that are yet to be applied."""
        self._applied = {ref.key: False for ref in refs} | self._applied
        self._op.describe = self._describe

    def _describe(self) -> str:
        targets = self._targets
        ready = self._applied | {
            key: bool(t.status and t.status.ready) for key, t in targets.items()
        }
        line = f"{sum(ready.values())} of {len(ready)} ready"
        waiting = [
            (t, t.status) for k, t in targets.items() if t.status and not ready[k]
        ]
        if not waiting:
            return line
        target, status = max(waiting, key=lambda entry: entry[1].worst_state)
        ref = target.item.ref
        reason = self._op.cluster.redactor.clean_message(status.reason())
        return f"{line}; waiting for {ref.kind} {ref.name}: {reason}"

    def prepare(self, obj: KubeObject) -> None:
        """Start to follow what judging an object needs.

        Done before it is created, this shows a missing right before any write,
        and catches a Job that is deleted the moment it ends.
        """
        if not readiness.is_awaited(obj):
            return
        follow, here = self.informer.follow, obj.ref.namespace
        # A cluster's CRDs run to megabytes, so only ours are followed.
        ours = self._op.owner.selector if isinstance(obj, Crd) else None
        # Of a kind that cannot be listed, the reply to its write is all there is.
        resource = kinds.is_custom(obj.ref) and self._op.cluster.discovery.find(obj.ref)
        if not resource or "list" in resource.verbs:
            follow(Subscription(obj.ref.within(here), labels=ours))
        for subscription, is_required in evidence_on(obj):
            follow(subscription, required=is_required)

    def add(
        self, item: Located, obj: KubeObject, expected: Expectation = JUST_READY
    ) -> None:
        if readiness.is_awaited(obj):
            self.informer.offer(obj)
            self.prepare(obj)
            self._targets[item.ref.key] = _Target(item, obj.uid, expected)
        else:
            self._applied[item.ref.key] = True
            self._op.progress(item.ref, "ready")

    def add_unawaited(self, obj: KubeObject) -> None:
        """Its Pods are VNFCs all the same."""
        self.informer.offer(obj)
        self._applied[obj.ref.key], self._unawaited[obj.ref.key] = True, obj.uid

    def drop(self, ref: Ref) -> None:
        self._targets.pop(ref.key, None)

    def _assess(self, target: _Target) -> Status:
        obj = self.cache.objects.get(target.uid) or self.cache.deleted[target.uid]
        if isinstance(obj, StatefulSet):
            self.on_stateful_set(obj)
        status = target.status = readiness.assess(obj, self.cache, target.expected)
        state = "ready" if status.ready else status.reason()
        if state != target.said:
            target.said = state
            self._op.progress(obj.ref, self._op.cluster.redactor.clean_message(state))
        for remark in status.remarks if status.ready else ():
            if remark not in self._remarked:
                self._remarked.add(remark)
                self._op.log.warning("%s: %s", obj.ref, remark)
        return status

    def note_deleted(self, pod: Pod, lingering: KubeObject | None) -> None:
        """Take a Pod for deleted, before its watch says so."""
        if lingering:
            self.informer.offer(lingering)
        else:
            self.cache.remove(pod)

    def _judge_all(self) -> list[tuple[_Target, Status]]:
        """Raise if waiting is hopeless; otherwise return what is not ready."""
        self._op.describe = self._describe
        self.informer.update(wait=False)
        began = time.thread_time()
        self.cache.take_changed()
        statuses = [(target, self._assess(target)) for target in self._targets.values()]
        if self.informer.blind_spots():
            self._grace.pause()
        findings = [finding for _, status in statuses for finding in status.findings]
        hopeless = set(self._grace.exhausted(findings, time.monotonic()))
        raise_if_any(
            self._op.problem(target.item, status.reason(cause))
            for target, status in statuses
            if (cause := next((f for f in status.findings if f in hopeless), None))
        )
        pause = (time.thread_time() - began) * _PAUSE_FOR_EACH_SECOND_OF_JUDGING
        self._judge_all_at = time.monotonic() + min(pause, _LONGEST_PAUSE)
        return [(target, status) for target, status in statuses if not status.ready]

    def check(self) -> None:
        """Raise if waiting is hopeless. It may be called as often as one likes."""
        if time.monotonic() >= self._judge_all_at:
            self._judge_all()

    def _follow_changes(self, awaited: dict[str, _Target]) -> None:
        """Judge only what changes, until it is time or there is cause to judge all."""
        end = max(self._judge_all_at, time.monotonic() + TICK_SECONDS)
        while awaited and time.monotonic() < end and self._op.deadline.remaining:
            self.informer.update()
            for uid in filter(awaited.__contains__, self.cache.take_changed()):
                if (status := self._assess(awaited[uid])).failed:
                    return
                if status.ready:
                    del awaited[uid]

    def until_ready(self, only: Callable[[Ref], bool] = lambda _: True) -> None:
        def pending() -> list[tuple[_Target, Status]]:
            return [entry for entry in self._judge_all() if only(entry[0].item.ref)]

        self.informer.wait_for_sync()
        while (waiting := pending()) and self._op.deadline.remaining:
            self._follow_changes({target.uid: target for target, _ in waiting})
        if waiting:
            late = f"not ready within {self._op.deadline}"
            raise DriverError(
                *self.informer.blind_spots(),
                *(
                    self._op.problem(t.item, f"{late}: {s.reason()}")
                    for t, s in waiting
                ),
            )

    def until_crds_are_established(self) -> None:
        self.until_ready(lambda ref: kinds.is_a(ref, kinds.CRD))

    def snapshot(self) -> PodSnapshot:
        """Return the Pods of the workloads that were written or awaited."""
        uids = self._unawaited | {key: t.uid for key, t in self._targets.items()}
        keys = {key for key in uids if (key.group, key.kind) in kinds.WORKLOADS}
        present = filter(None, map(self.cache.objects.get, uids.values()))
        return PodSnapshot(keys, vnfcs.members(present, self.cache))
