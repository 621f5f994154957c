"""Tells the claims that a StatefulSet made from those that were there before it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import Claim, KubeObject, StatefulSet
from tacker_k8s_driver.rules import comparison, ownership
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import Desired, Handling
from tacker_k8s_driver.rules.ownership import Provenance, Record, Role
from tacker_k8s_driver.sources.stage import Stage, manifests_of, with_each


def _unrecorded(
    op: Operation, cache: ObjectCache, objects: Iterable[KubeObject]
) -> Iterator[tuple[StatefulSet, KubeObject]]:
    """Yield each set with those of its claims that have no record."""
    if not (sets := [obj for obj in objects if isinstance(obj, StatefulSet)]):
        return
    by_prefix = defaultdict(list)
    for claim in cache.of_kind(kinds.CLAIM):
        record = op.inventory.get(claim.ref)
        if not record or record.uid not in ("", claim.uid):
            by_prefix[claim.ref.name.rpartition("-")[0]].append(claim)
    for owner in sets:
        for template in owner.claim_templates:
            for claim in by_prefix.get(f"{template.name}-{owner.ref.name}", ()):
                if ownership.template_of(claim.ref, owner):
                    yield owner, claim


def note_preexisting(
    op: Operation, cache: ObjectCache, objects: Iterable[KubeObject]
) -> list[KubeObject]:
    """Call before the sets exist. What they will adopt may hold restored data.

    Return the claims that an earlier instance has kept, which are now this one's.
    """
    records, taken_up = [], []
    for owner, claim in _unrecorded(op, cache, objects):
        if ownership.was_left_for(claim, owner) and (
            parent := op.inventory.get(owner.ref)
        ):
            taken_up.append(claim)
            made = _record(claim, parent)
            records.append(replace(made, provenance=Provenance.EARLIER_INSTANCE))
        elif not op.owner.has_labelled(claim):
            records.append(Record(claim.ref, 0, claim.uid, role=Role.PREEXISTING))
    op.inventory.write(records)
    return taken_up


def _record(claim: KubeObject, parent: Record) -> Record:
    # As if created before the set, so deleted after it.
    made = Record(claim.ref, parent.wave - 1, claim.uid, parent.source)
    return replace(made, release=parent.release, keep=ownership.is_kept(claim))


def newly_made(
    op: Operation, cache: ObjectCache, objects: Iterable[KubeObject]
) -> list[Record]:
    """Return records for the claims that these sets made and that have none yet."""
    return [
        _record(claim, parent)
        for owner, claim in _unrecorded(op, cache, objects)
        if (parent := op.inventory.get(owner.ref)) and op.owner.made_claim(claim, owner)
    ]


def record_made(op: Operation, cache: ObjectCache) -> None:
    sets = (obj for obj in cache.of_kind(kinds.STATEFUL_SET) if op.owns(obj))
    op.inventory.write(newly_made(op, cache, sets))


def find_and_record(op: Operation, live: Iterable[KubeObject | None]) -> None:
    """Like ``record_made``, where no watch has shown the claims."""
    sets = [o for o in live if isinstance(o, StatefulSet) and o.claim_templates]
    cache = _listed(op, (one.ref.namespace for one in sets))
    op.inventory.write(newly_made(op, cache, sets))


def sets_to_record(op: Operation, *, has_unfinished_update: bool) -> set[Key]:
    """After a half-done update, a claim with no record may be that one's."""
    refs = () if has_unfinished_update else (record.ref for record in op.inventory)
    return {ref.key for ref in refs if kinds.is_a(ref, kinds.STATEFUL_SET)}


def _listed(op: Operation, namespaces: Iterable[str]) -> ObjectCache:
    cache, wanted = ObjectCache(), {kinds.CLAIM.within(one) for one in namespaces}
    for listed in op.cluster.gather(op.cluster.find_all, wanted):
        for claim in listed:
            cache.put(claim, 0)
    return cache


def of_pods(stateful_set: StatefulSet) -> Iterator[Ref]:
    """Yield the claims that its Pods use at its present count."""
    ref, first = stateful_set.ref, stateful_set.first_ordinal
    for template in stateful_set.claim_templates:
        for ordinal in range(first, first + stateful_set.replicas):
            name = f"{template.name}-{ref.name}-{ordinal}"
            yield kinds.CLAIM.within(ref.namespace, name)


def uids_in_use(cache: ObjectCache, stages: Iterable[Stage]) -> dict[Key, str]:
    refs = []
    for manifest in manifests_of(stages):
        if isinstance(manifest.view, Claim):
            refs.append(manifest.ref)
        elif isinstance(live := cache.named(manifest.ref), StatefulSet):
            refs += of_pods(live)
    return {ref.key: claim.uid for ref in refs if (claim := cache.named(ref))}


def is_beyond(claim: Ref, stateful_set: StatefulSet, replicas: int) -> bool:
    """Say whether it is the claim of a Pod that the set will not have."""
    return bool(ownership.template_of(claim, stateful_set)) and (
        ownership.ordinal(claim) >= stateful_set.first_ordinal + replicas
    )


def is_surplus(claim: Key, stateful_sets: Iterable[StatefulSet]) -> bool:
    ref = kinds.CLAIM.within(claim.namespace, claim.name)
    return any(is_beyond(ref, one, one.replicas) for one in stateful_sets)


def when_scaled(policy: str) -> Json:
    return {"spec": {"persistentVolumeClaimRetentionPolicy": {"whenScaled": policy}}}


def with_retention_suspended(
    stages: Iterable[Stage],
    live: Mapping[Key, KubeObject | None],
    inventory: Mapping[Key, Record],
    *,
    is_scale: bool,
) -> list[Stage]:
    """Suspend ``whenScaled: Delete`` while a StatefulSet shrinks.

    An update may yet be undone, so it deletes no claim. A scale-in lets the policy
    hold, unless that would take a claim that is kept or somebody else's.
    """

    def would_lose_claims(wanted: StatefulSet, now: StatefulSet) -> bool:
        count, present = wanted.written_replicas, max(now.replicas, now.pods)
        policy = wanted.when_scaled or (is_scale and now.when_scaled)
        if count is None or count >= present or policy != "Delete":
            return False
        lasting = (
            r.ref for r in inventory.values() if r.keep or r.role is Role.PREEXISTING
        )
        return not is_scale or any(
            is_beyond(claim, now, count) and not is_beyond(claim, now, present)
            for claim in lasting
            if kinds.is_a(claim, kinds.CLAIM)
        )

    def retaining(desired: Desired) -> Desired:
        wanted, now = desired.manifest.view, live.get(desired.ref.key)
        if not (isinstance(wanted, StatefulSet) and isinstance(now, StatefulSet)):
            return desired
        if not would_lose_claims(wanted, now):
            return desired
        body = comparison.patched(desired.manifest.body, when_scaled("Retain"))
        return desired.with_body(body).handled(Handling.RETENTION_SUSPENDED)

    return with_each(stages, retaining)
