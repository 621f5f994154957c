"""How each of an instance's objects stands now, by the plan of a repair. Reads only."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from tacker_k8s_driver.engine import inspection
from tacker_k8s_driver.engine.inspection import KnownLists
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.planning import Planning
from tacker_k8s_driver.engine.wanted import Wanted
from tacker_k8s_driver.model.applied import AppliedRevision
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import Crd, KubeObject
from tacker_k8s_driver.operations import review
from tacker_k8s_driver.rules import ownership, readiness, restarts, succession
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import Action, Change
from tacker_k8s_driver.rules.ownership import LABEL, Record, Role

# Another driver's objects lack the first two, and are none the worse for it. The others
# only follow from a ConfigMap or Secret that differs.
_MARKS = (LABEL, ownership.KEPT_BY, ownership.CONFIGURATION, restarts.REPAIRED)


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


def _of_absent(record: Record, change: Change | None) -> ObjectStatus:
    if change and change.desired and change.action is Action.UNCHANGED:
        return ObjectStatus(record.ref, "ready", "it has run, and was removed")
    return ObjectStatus(record.ref, "missing")


def _is_remarked(change: Change) -> bool:
    """A CRD may differ for good, and what is dropped may stay for a while."""
    is_spared = change.action is Action.KEEP and succession.can_be_needed(change.ref)
    return is_spared or bool(change.desired and isinstance(change.live, Crd))


def _status(
    op: Operation,
    cache: ObjectCache,
    record: Record,
    obj: KubeObject,
    change: Change | None,
) -> ObjectStatus:
    if not op.owns(obj) and record.uid != obj.uid:
        return ObjectStatus(record.ref, "replaced", "by somebody else's object")
    if record.uid not in ("", obj.uid):
        return ObjectStatus(record.ref, "replaced", "with this instance's marks")
    if change and change.action is Action.PRUNE:
        return ObjectStatus(
            record.ref, "changed", "it is no part of the present revision"
        )
    redactor, paths = op.cluster.redactor, change.fields if change else ()
    changed = [redactor.clean(path) for path in paths if not path.endswith(_MARKS)]
    if obj.is_terminating:
        return ObjectStatus(record.ref, "not ready", "it is being deleted", changed)
    if not (status := readiness.assess(obj, cache)).ready:
        reason = redactor.clean_message(status.reason())
        return ObjectStatus(record.ref, "not ready", reason, changed)
    remark = (
        redactor.clean_message(change.reason) if change and _is_remarked(change) else ""
    )
    return ObjectStatus(record.ref, "changed" if changed else "ready", remark, changed)


def run(
    op: Operation,
    revision: AppliedRevision | None,
    repair: Wanted,
    known: Mapping[Key, KubeObject | None],
    lists: KnownLists | None = None,
) -> list[ObjectStatus]:
    """``known`` and ``lists`` hold what has just been read."""
    recorded = [r for r in op.inventory if r.role in (Role.OBJECT, Role.SHARED)]
    recorded.sort(key=lambda r: (r.release, r.wave, r.ref.key))
    live = dict(known)
    live |= op.read([r for r in op.still_served(recorded) if r.ref.key not in live])
    cache = inspection.surroundings(op, list(filter(None, live.values())), lists)
    plan = Planning(op, repair, live=live).plan()
    changes = {change.ref.key: change for change in plan.change_set.changes}
    found = {}
    for record in recorded:
        key, change = record.ref.key, changes.get(record.ref.key)
        is_needed = (
            not revision or key in revision.claims or (change and change.desired)
        )
        if obj := live.get(key):
            found[key] = _status(op, cache, record, obj, change)
        elif is_needed:
            found[key] = _of_absent(record, change)
    for change in plan.change_set.of(Action.CREATE):
        if change.desired and change.desired.role is Role.OBJECT:
            found.setdefault(change.ref.key, ObjectStatus(change.ref, "missing"))
    for change in changes.values():
        # A CRD that no instance made has no row.
        if isinstance(change.live, Crd) and (change.fields or change.reason):
            state, paths = "changed" if change.fields else "ready", list(change.fields)
            entry = ObjectStatus(change.ref, state, change.reason, paths)
            found.setdefault(change.ref.key, entry)
    for one in (
        review.divergences(op, revision, repair, plan, cache) if revision else ()
    ):
        entry = found.get(one.ref.key, ObjectStatus(one.ref, one.state))
        found[one.ref.key] = replace(entry, state=one.state, detail=one.reason)
    return list(found.values())
