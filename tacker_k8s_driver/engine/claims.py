"""Tells the claims that a StatefulSet made from those that were there before it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import KubeObject, StatefulSet
from tacker_k8s_driver.rules import comparison, ownership
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import Desired
from tacker_k8s_driver.rules.ownership import Record, Role
from tacker_k8s_driver.sources.stage import Stage


def _unrecorded(
    op: Operation, cache: ObjectCache, owner: StatefulSet
) -> list[KubeObject]:
    def is_recorded(claim: KubeObject) -> bool:
        record = op.inventory.get(claim.ref)
        return record is not None and record.uid in ("", claim.uid)

    used = (
        c for c in cache.of_kind(kinds.CLAIM) if ownership.template_of(c.ref, owner)
    )
    return [claim for claim in used if not is_recorded(claim)]


def note_preexisting(
    op: Operation, cache: ObjectCache, objects: Iterable[KubeObject]
) -> None:
    """Call before the sets exist. What they will adopt may hold restored data."""
    op.inventory.write(
        Record(claim.ref, 0, claim.uid, role=Role.PREEXISTING)
        for obj in objects
        if isinstance(obj, StatefulSet)
        for claim in _unrecorded(op, cache, obj)
        if not op.owner.has_labelled(claim)
    )


def newly_made(
    op: Operation, cache: ObjectCache, objects: Iterable[KubeObject]
) -> list[Record]:
    """Return records for the claims that these sets made and that have none yet."""
    return [
        Record(
            claim.ref,
            (parent.order or 0)
            - 1,  # as if created before the set, so deleted after it
            claim.uid,
            parent.source,
            release=parent.release,
            keep=ownership.is_kept(claim),
        )
        for obj in objects
        if isinstance(obj, StatefulSet) and (parent := op.inventory.get(obj.ref))
        for claim in _unrecorded(op, cache, obj)
        if op.owner.made_claim(claim, obj)
    ]


def record_made(op: Operation, cache: ObjectCache) -> None:
    sets = (obj for obj in cache.of_kind(kinds.STATEFUL_SET) if op.owns(obj))
    op.inventory.write(newly_made(op, cache, sets))


def take_stock(
    op: Operation, cache: ObjectCache, objects: Sequence[KubeObject]
) -> None:
    """Record all claims of these sets, so that a new one is known as this try's."""
    op.inventory.write(newly_made(op, cache, objects))
    note_preexisting(op, cache, objects)


def is_beyond(claim: Ref, stateful_set: StatefulSet, replicas: int) -> bool:
    """Say whether it is the claim of a Pod that the set will not have."""
    return bool(ownership.template_of(claim, stateful_set)) and (
        ownership.ordinal(claim) >= stateful_set.first_ordinal + replicas
    )


def _when_scaled(policy: str) -> Json:
    return {"spec": {"persistentVolumeClaimRetentionPolicy": {"whenScaled": policy}}}


class Retention:
    """Suspends ``whenScaled: Delete`` while a StatefulSet shrinks.

    An update may yet be undone, so it deletes no claim. A scale-in lets the policy
    hold, unless that would take a claim that is kept or somebody else's.
    """

    def __init__(
        self, op: Operation, live: Mapping[Key, KubeObject], *, is_scale: bool
    ) -> None:
        self._op, self._live, self._is_scale = op, live, is_scale
        self._suspended: list[Ref] = []

    def _would_lose_claims(self, wanted: StatefulSet, live: StatefulSet) -> bool:
        count, present = wanted.written_replicas, max(live.replicas, live.pods)
        policy = wanted.when_scaled or (self._is_scale and live.when_scaled)
        if count is None or count >= present or policy != "Delete":
            return False
        lasting = (
            r.ref for r in self._op.inventory if r.keep or r.role is Role.PREEXISTING
        )
        return not self._is_scale or any(
            is_beyond(claim, live, count) and not is_beyond(claim, live, present)
            for claim in lasting
            if kinds.is_a(claim, kinds.CLAIM)
        )

    def _retaining(self, desired: Desired) -> Desired:
        wanted, live = desired.manifest.view, self._live.get(desired.ref.key)
        if not (isinstance(wanted, StatefulSet) and isinstance(live, StatefulSet)):
            return desired
        if not self._would_lose_claims(wanted, live):
            return desired
        self._suspended.append(live.ref)
        body = comparison.patched(desired.manifest.body, _when_scaled("Retain"))
        return replace(desired, manifest=replace(desired.manifest, body=body))

    def suspended_in(self, stages: Iterable[Stage]) -> list[Stage]:
        return [
            replace(s, objects=list(map(self._retaining, s.objects))) for s in stages
        ]

    def resume(self) -> None:
        """Call only once the Pods are gone, as one that stays takes its claim along."""
        for ref in self._suspended:
            if (now := self._op.cluster.get(ref)) and self._op.owns(now):
                self._op.cluster.patch(
                    ref, {"metadata": {"uid": now.uid}} | _when_scaled("Delete")
                )
