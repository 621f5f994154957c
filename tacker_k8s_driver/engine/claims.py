"""Tells the claims that a StatefulSet made from those that were there before it."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import KubeObject, StatefulSet
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.ownership import Record, Role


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


@contextlib.contextmanager
def retained(op: Operation, counts: Iterable[tuple[KubeObject, int]]) -> Iterator[None]:
    """Suspend ``whenScaled: Delete`` where it would take a claim that must stay."""
    lasting = [r.ref for r in op.inventory if r.keep or r.role is Role.PREEXISTING]
    sets = [
        obj
        for obj, replicas in counts
        if isinstance(obj, StatefulSet) and obj.when_scaled == "Delete"
        if any(
            is_beyond(claim, obj, replicas) and not is_beyond(claim, obj, obj.replicas)
            for claim in lasting
            if kinds.is_a(claim, kinds.CLAIM)
        )
    ]

    def set_policy(when_scaled: str) -> None:
        spec = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": when_scaled}}
        for obj in sets:
            op.cluster.patch(obj.ref, {"metadata": {"uid": obj.uid}, "spec": spec})

    set_policy("Retain")
    yield
    # Not after a failure: a Pod that is still there would take its claim along.
    set_policy("Delete")
