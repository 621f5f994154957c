"""Rebuilds an inventory from the cluster's labels, for a reader with no database."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from tacker_k8s_driver.engine import releases
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.revision_records import SEQUENCE
from tacker_k8s_driver.helm import records
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.changes import Desired
from tacker_k8s_driver.rules.managers import FieldManagers
from tacker_k8s_driver.rules.ownership import TACKER_LABEL, Provenance, Record, Role
from tacker_k8s_driver.sources.rendering import Rendering
from tacker_k8s_driver.sources.stage import Stage

# Their controller copies a Service's labels to them.
_COPY_LABELS = kinds.table(core="Endpoints")


def record_releases(op: Operation, refs: Sequence[Ref]) -> bool:
    """Say whether a record of Helm's bears the instance's label."""
    is_marked = False
    for position, ref in enumerate(refs):
        history = op.context.history(ref)
        is_marked |= any(op.owner.has_labelled(r.secret) for r in history)
        record = Record(ref, position, "", ref.name, Role.RELEASE)
        # The built-in driver marks no revision, and ignores files beside a chart.
        if history and not any(r.is_by_driver for r in history):
            record = replace(record, source="", provenance=Provenance.BUILT_IN_DRIVER)
        op.inventory.write([record])
    releases.recognize(op)
    return is_marked


def _record(op: Operation, desired: Desired, obj: KubeObject | None) -> Record | None:
    record = Record(desired.ref, desired.wave, "", desired.source)
    record = replace(record, release=desired.release)
    if not obj:
        return replace(record, provenance=Provenance.SURVEY)
    if op.owner.has_labelled(obj) or obj.labels.get(TACKER_LABEL) == op.owner.id:
        return replace(record, uid=obj.uid)
    if not kinds.is_shared(obj.ref):
        # The built-in driver labels nothing, and a management driver may drop labels.
        return (
            replace(record, provenance=Provenance.BUILT_IN_DRIVER)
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


def record_tried(op: Operation) -> None:
    """Find what the half-done updates that are on record have made."""
    tried = [
        Desired(Manifest(one.body, one.file, one.line), one.wave)
        for record in op.records.pending
        for stage in record.revision.stages
        for one in stage.objects
    ]
    for ref, history in releases.own_histories(op).items():
        for stored in records.in_effect(history):
            rendered = Rendering.of_record(op.context, ref, stored).objects.values()
            tried += [Desired(m, release=ownership.release_name(ref)) for m in rendered]
    unknown = [
        d
        for d in tried
        if not op.inventory.get(d.ref) and d.ref.group_kind not in kinds.UNSTORED
        if op.cluster.discovery.serves(d.ref)
    ]
    live = op.read(unknown)
    op.inventory.write(
        Record(d.ref, d.wave, obj.uid, d.source, release=d.release)
        for d in unknown
        if (obj := live[d.ref.key]) and op.owns(obj)
    )


def unrecorded(
    op: Operation, selector: str, namespaces: Iterable[str] = ()
) -> list[KubeObject]:
    """Return what has a label and no row, in the instance's namespaces and these."""

    def is_leftover(obj: KubeObject) -> bool:
        is_helms = obj.labels.get("owner") == "helm"
        is_hook = ownership.HELM_HOOK in obj.annotations
        is_known = SEQUENCE in obj.labels or op.inventory.get(obj.ref)
        return not (is_helms or is_hook or obj.owners or is_known)

    known = [record.ref for record in op.inventory if not record.is_reference]
    collections: set[Ref] = {ref.within(ref.namespace) for ref in known}
    collections |= {
        kind.within(namespace)
        for kind in op.cluster.discovery.namespaced_kinds()
        if kind.group_kind not in _COPY_LABELS
        for namespace in {*namespaces, *(ref.namespace for ref in known)} - {""}
    }
    return list(filter(is_leftover, op.cluster.find_labelled(collections, selector)))


def record_leftovers(op: Operation) -> None:
    """Find what an update made before it failed."""
    found = unrecorded(op, op.owner.selector)
    op.inventory.write(Record(obj.ref, 0, obj.uid) for obj in found)
