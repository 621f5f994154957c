"""Rebuilds an inventory from the cluster's labels, for a reader with no database."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from tacker_k8s_driver.engine import claims, releases
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import KubeObject, StatefulSet
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import Desired
from tacker_k8s_driver.rules.managers import FieldManagers
from tacker_k8s_driver.rules.ownership import Record, Role
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.stage import Stage

# Says that an object was once made, which tells a Job that expired from one never run.
_UID_OF_THE_GONE = "gone"
# Their controller copies a Service's labels to them.
_COPY_LABELS = kinds.table(core="Endpoints")


def record_releases(op: Operation, cnf: Cnf) -> bool:
    """Say whether a record of Helm's bears the instance's label."""
    is_marked = False
    for position, chart in enumerate(cnf.charts(op.context)):
        history = op.context.history(chart.ref)
        is_marked |= any(op.owner.has_labelled(r.secret) for r in history)
        # Who stored no record of a release ignored the files beside it, too.
        is_by_others = history and not any(r.is_by_driver for r in history)
        source = "" if is_by_others else chart.ref.name
        order = None if is_by_others else position
        op.inventory.write([Record(chart.ref, order, "", source, Role.RELEASE)])
    releases.recognize(op)
    return is_marked


def _record(op: Operation, desired: Desired, obj: KubeObject | None) -> Record | None:
    record = Record(desired.ref, desired.order, "", desired.source)
    record = replace(record, release=desired.release)
    if not obj:
        return replace(record, uid=_UID_OF_THE_GONE)
    if op.owner.has_labelled(obj):
        return replace(record, uid=obj.uid)
    if not kinds.is_shared(obj.ref):
        # The built-in driver labels nothing, and a management driver may drop labels.
        # A record with no order is trusted as that driver's rows are.
        return (
            replace(record, order=None)
            if FieldManagers.of(obj).may_be_tackers
            else record
        )
    is_user = op.owner.id in ownership.users(obj)
    return replace(record, uid=obj.uid, role=Role.SHARED) if is_user else None


def record_objects(
    op: Operation, stages: Sequence[Stage]
) -> dict[Key, KubeObject | None]:
    """Return the live objects of the stages."""
    desired = [d for stage in stages for d in stage.objects]
    desired = [d for d in desired if d.ref.group_kind not in kinds.UNSTORED]
    live = op.read(desired)
    op.inventory.write(filter(None, (_record(op, d, live[d.ref.key]) for d in desired)))
    return live


def record_claims(op: Operation, live: Iterable[KubeObject | None]) -> None:
    sets = [o for o in live if isinstance(o, StatefulSet) and o.claim_templates]
    cache = ObjectCache()
    wanted = {kinds.CLAIM.within(one.ref.namespace) for one in sets}
    for listed in op.cluster.gather(op.cluster.find_all, wanted):
        for claim in listed:
            cache.put(claim, 0)
    op.inventory.write(claims.newly_made(op, cache, sets))


def record_leftovers(op: Operation) -> None:
    """Find what an update made before it failed, in the instance's namespaces."""

    def is_leftover(obj: KubeObject) -> bool:
        is_helms = obj.labels.get("owner") == "helm"
        is_hook = ownership.HELM_HOOK in obj.annotations
        return not (is_helms or is_hook or obj.owners or op.inventory.get(obj.ref))

    known = [record.ref for record in op.inventory if not record.is_note]
    collections: set[Ref] = {ref.within(ref.namespace) for ref in known}
    collections |= {
        kind.within(namespace)
        for kind in op.cluster.discovery.namespaced_kinds()
        if kind.group_kind not in _COPY_LABELS
        for namespace in {ref.namespace for ref in known} - {""}
    }
    found = filter(
        is_leftover, op.cluster.find_labelled(collections, op.owner.selector)
    )
    op.inventory.write(Record(obj.ref, 0, obj.uid) for obj in found)
