"""How each of an instance's objects stands now. Reads only."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tacker_k8s_driver.lifecycle import terminate
from tacker_k8s_driver.lifecycle.operation import Operation
from tacker_k8s_driver.lifecycle.watching import ReadinessWaiter
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest, uid_of
from tacker_k8s_driver.rules import drift, ownership, readiness
from tacker_k8s_driver.rules.ownership import Record, Role


@dataclass(frozen=True)
class Standing:
    ref: Ref
    state: str
    detail: str = ""
    changed: list[str] = field(default_factory=list)


def _standing(
    op: Operation,
    watch: ReadinessWaiter,
    record: Record,
    obj: Json | None,
    manifest: Manifest | None,
) -> Standing:
    if not obj:
        expires = manifest and "ttlSecondsAfterFinished" in (
            manifest.body.get("spec") or {}
        )
        if expires and record.uid:
            return Standing(
                record.ref, "ready", "removed by its ttlSecondsAfterFinished"
            )
        return Standing(record.ref, "missing")
    if not op.owns(obj) or record.uid not in ("", uid_of(obj)):
        whose = (
            "with this instance's label"
            if op.owns(obj)
            else "by somebody else's object"
        )
        return Standing(record.ref, "replaced", whose)
    changed = []
    if manifest and record.role is Role.OBJECT:
        label = f"metadata.labels.{ownership.LABEL}"
        changed = [p for p in drift.changed_fields(manifest.body, obj) if p != label]
    if ownership.is_terminating(obj):
        return Standing(record.ref, "not ready", "it is being deleted", changed)
    if not (status := readiness.assess(obj, watch.view)).ready:
        reason = op.cluster.redactor.clean(status.reason())
        return Standing(record.ref, "not ready", reason, changed)
    return Standing(record.ref, "changed" if changed else "ready", "", changed)


def report(op: Operation, manifests: Sequence[Manifest]) -> list[Standing]:
    listed = [r for r in op.inventory if r.role in (Role.OBJECT, Role.SHARED)]
    listed.sort(key=lambda record: (record.order or 0, record.ref.key))
    served = terminate.still_served(op, listed)
    found = {
        r.ref.key: obj for r, obj in op.require(lambda r: op.cluster.get(r.ref), served)
    }
    watch = ReadinessWaiter(op)
    for obj in filter(None, found.values()):
        watch.prepare(obj)
    watch.informer.wait_for_sync()
    defined = {manifest.ref.key: manifest for manifest in manifests}
    return [
        _standing(
            op, watch, record, found.get(record.ref.key), defined.get(record.ref.key)
        )
        for record in listed
    ]
