"""Waits for objects to be ready, and gives up early when they cannot be."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from tacker_k8s_driver.kube.informer import Informer
from tacker_k8s_driver.kube.reflector import Subscription
from tacker_k8s_driver.lifecycle.operation import Operation
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, each
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest, uid_of
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.rules import ownership, readiness, vnfcs
from tacker_k8s_driver.rules.grace import FailureGrace
from tacker_k8s_driver.rules.ownership import Record
from tacker_k8s_driver.rules.readiness import Status

# Most of a healthy start's events, which explain nothing.
_ROUTINE_EVENTS = ",".join(
    f"reason!={reason}"
    for reason in (
        *("Scheduled", "Created", "Started", "Killing", "Completed"),
        *("ScalingReplicaSet", "SuccessfulCreate", "SuccessfulDelete"),
    )
)


@dataclass
class _Target:
    item: Record | Manifest
    # None for an object that helm is about to make.
    uid: str | None
    spared: Collection[str] = ()
    said: str = ""


class ReadinessWaiter:
    def __init__(self, op: Operation) -> None:
        self._op = op
        self.informer = Informer(op.cluster)
        self.view = self.informer.view
        self._grace = FailureGrace(op.settings.failure_grace)
        self._targets: dict[Key, _Target] = {}

    def prepare(self, obj: Json) -> None:
        """Start the feeds that judging an object needs.

        Done before it is created, this shows a missing right before any write,
        and catches a Job that is deleted the moment it ends.
        """
        if not readiness.is_awaited(obj):
            return
        ref, follow = Ref.of(obj), self.informer.follow
        here = ref.namespace
        # A cluster's CRDs run to megabytes, so only ours are followed.
        ours = (
            f"{ownership.LABEL}={self._op.owner.id}"
            if kinds.is_a(ref, kinds.CRD)
            else None
        )
        follow(Subscription(ref.within(here), labels=ours))
        is_claim = kinds.is_a(ref, kinds.CLAIM)
        runs_pods = ref.group_kind in kinds.RUN_PODS
        if runs_pods:
            follow(Subscription(kinds.POD.within(here)))
        if kinds.is_a(ref, kinds.DEPLOYMENT):
            follow(Subscription(kinds.REPLICA_SET.within(here)))
        if each(obj, "spec", "volumeClaimTemplates") and runs_pods:
            follow(Subscription(kinds.CLAIM.within(here)))
        if any(
            "persistentVolumeClaim" in v for v in each(kinds.pod_spec(obj), "volumes")
        ):
            follow(Subscription(kinds.CLAIM.within(here)), required=False)
        if is_claim:
            follow(Subscription(kinds.STORAGE_CLASS), required=False)
        if is_claim or runs_pods:
            events = Subscription(kinds.EVENT.within(here), fields=_ROUTINE_EVENTS)
            follow(events, required=False)

    def add(
        self, item: Record | Manifest, obj: Json, spared: Collection[str] = ()
    ) -> None:
        if readiness.is_awaited(obj):
            self.informer.offer(obj)
            self.prepare(obj)
            self._targets[item.ref.key] = _Target(item, uid_of(obj), spared)
        else:
            self._op.progress(item.ref, "ready")

    def look_out_for(self, manifest: Manifest) -> None:
        """Let an object fail the operation early, if it appears, but not hold it up."""
        if readiness.is_awaited(manifest.body):
            self.prepare(manifest.body)
            self._targets[manifest.ref.key] = _Target(manifest, None)

    def stop_looking_out(self) -> None:
        self._targets = {key: t for key, t in self._targets.items() if t.uid}

    def _statuses(self) -> list[tuple[_Target, Status]]:
        statuses = []
        for target in self._targets.values():
            if target.uid:
                obj = self.view.objects.get(target.uid) or self.view.deleted[target.uid]
            elif not (
                found := self.view.named(target.item.ref)
            ) or ownership.is_terminating(found):
                continue
            else:
                obj = found
            status = readiness.assess(obj, self.view, target.spared)
            state = "ready" if status.ready else status.reason()
            if state != target.said:
                target.said = state
                self._op.progress(
                    target.item.ref, self._op.cluster.redactor.clean(state)
                )
            statuses.append((target, status))
        return statuses

    def check(self, *, wait: bool = False) -> list[tuple[_Target, Status]]:
        """Raise if waiting is hopeless; otherwise return what is not ready."""
        self.informer.update(wait=wait)
        statuses = self._statuses()
        if self.informer.blind_spots():
            self._grace.pause()
        findings = [finding for _, status in statuses for finding in status.findings]
        hopeless = set(self._grace.exhausted(findings, time.monotonic()))
        raise_if_any(
            self._op.problem(target.item, status.reason(cause))
            for target, status in statuses
            if (cause := next((f for f in status.findings if f in hopeless), None))
        )
        return [(t, status) for t, status in statuses if t.uid and not status.ready]

    def until_ready(self, only: Callable[[Ref], bool] = lambda _: True) -> None:
        def pending(*, wait: bool) -> list[tuple[_Target, Status]]:
            return [entry for entry in self.check(wait=wait) if only(entry[0].item.ref)]

        self.informer.wait_for_sync()
        waiting = pending(wait=False)
        while waiting and self._op.deadline.remaining:
            waiting = pending(wait=True)
        if waiting:
            late = f"not ready within {self._op.deadline}"
            raise DriverError(
                *self.informer.blind_spots(),
                *(
                    self._op.problem(t.item, f"{late}: {s.reason()}")
                    for t, s in waiting
                ),
            )

    def members(self) -> list[vnfcs.Vnfc]:
        """Return the Pods of the awaited workloads."""
        awaited = (self.view.objects.get(t.uid or "") for t in self._targets.values())
        return vnfcs.members(filter(None, awaited), self.view)
