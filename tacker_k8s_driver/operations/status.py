"""How each of an instance's objects stands now, by its change set. Reads only."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tacker_k8s_driver.engine import inspection
from tacker_k8s_driver.engine.inspection import KnownLists
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.rules import ownership, readiness
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import Action, Change, Differ, Observed, Policy
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.ownership import LABEL, Record, Role
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.stage import Stage

# Another driver's objects lack them, and are none the worse for it.
_MARKS = (f"metadata.labels.{LABEL}", f"metadata.annotations.{ownership.KEPT_BY}")


@dataclass(frozen=True)
class ObjectStatus:
    ref: Ref
    state: str
    detail: str = ""
    changed: list[str] = field(default_factory=list)

    @property
    def is_ready(self) -> bool:
        return self.state in ("ready", "changed")

    @property
    def has_drifted(self) -> bool:
        return bool(self.changed) or self.state in ("changed", "missing", "replaced")


def _status(
    op: Operation,
    cache: ObjectCache,
    record: Record,
    obj: KubeObject | None,
    change: Change | None,
) -> ObjectStatus:
    if not obj:
        if change and change.action is Action.UNCHANGED:
            return ObjectStatus(
                record.ref, "ready", "removed by its ttlSecondsAfterFinished"
            )
        return ObjectStatus(record.ref, "missing")
    if record.uid not in ("", obj.uid) or not op.owns(obj):
        whose = (
            "with this instance's marks"
            if op.owns(obj)
            else "by somebody else's object"
        )
        return ObjectStatus(record.ref, "replaced", whose)
    paths = change.fields if change else ()
    changed = [op.cluster.redactor.clean(path) for path in paths if path not in _MARKS]
    if obj.is_terminating:
        return ObjectStatus(record.ref, "not ready", "it is being deleted", changed)
    if not (status := readiness.assess(obj, cache)).ready:
        reason = op.cluster.redactor.clean(status.reason())
        return ObjectStatus(record.ref, "not ready", reason, changed)
    return ObjectStatus(record.ref, "changed" if changed else "ready", "", changed)


def of_releases(op: Operation, cnf: Cnf) -> list[ObjectStatus]:
    """Objects match their release's record even after a helm upgrade by hand."""
    found = []
    for chart in cnf.charts(op.context):
        if not chart.is_deployed:
            found.append(ObjectStatus(chart.ref, "missing", "no revision is deployed"))
        elif edit := chart.upgrade_by_hand():
            found.append(ObjectStatus(chart.ref, "changed", edit))
    return found


def of_objects(
    op: Operation,
    stages: Sequence[Stage],
    known: Mapping[Key, KubeObject | None] | None = None,
    lists: KnownLists | None = None,
) -> list[ObjectStatus]:
    """``known`` and ``lists`` hold what has just been read."""
    recorded = [r for r in op.inventory if r.role in (Role.OBJECT, Role.SHARED)]
    recorded.sort(key=lambda r: (r.release, r.order or 0, r.ref.key))
    live = dict(known or {})
    live |= op.read([r for r in op.still_served(recorded) if r.ref.key not in live])
    cache = inspection.surroundings(op, list(filter(None, live.values())), lists)
    differ = Differ(op.owner, op.inventory.by_key, Observed(live), Policy(Scope.DRIFT))
    change_set = differ.change_set([d for stage in stages for d in stage.objects])
    changes = {change.ref.key: change for change in change_set.changes}
    return [
        _status(op, cache, r, live.get(r.ref.key), changes.get(r.ref.key))
        for r in recorded
    ]
