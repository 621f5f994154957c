"""Tells the claims that a StatefulSet made from those that it merely adopted."""

from collections.abc import Iterable

from tacker_k8s_driver.lifecycle.operation import Operation
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import uid_of
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.ownership import Record, Role


def _unrecorded(op: Operation, view: ObjectCache, stateful_set: Json) -> list[Json]:
    def is_recorded(claim: Json) -> bool:
        record = op.inventory.get(Ref.of(claim))
        return record is not None and record.uid in ("", uid_of(claim))

    used = (
        c for c in view.of_kind(kinds.CLAIM) if ownership.claim_is_for(c, stateful_set)
    )
    return [claim for claim in used if not is_recorded(claim)]


def note_adopted(op: Operation, view: ObjectCache, manifests: Iterable[Json]) -> None:
    """Call before the sets exist. What they will adopt may hold restored data."""
    op.inventory.write(
        Record(Ref.of(claim), 0, uid_of(claim), role=Role.PREEXISTING)
        for manifest in manifests
        if kinds.is_a(Ref.of(manifest), kinds.STATEFUL_SET)
        for claim in _unrecorded(op, view, manifest)
        if not op.owner.has_labelled(claim)
    )


def newly_made(
    op: Operation, view: ObjectCache, objects: Iterable[Json]
) -> list[Record]:
    """Return records for the claims that these sets made and that have none yet."""
    records = []
    for obj in objects:
        parent = op.inventory.get(Ref.of(obj))
        if parent and kinds.is_a(parent.ref, kinds.STATEFUL_SET):
            # As if created before the set, so deleted after it.
            order = (parent.order or 0) - 1
            records += [
                Record(Ref.of(claim), order, uid_of(claim), parent.source)
                for claim in _unrecorded(op, view, obj)
                if op.owner.made_claim(claim, obj)
            ]
    return records
