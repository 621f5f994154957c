"""How each of an instance's objects stands now, by the plan of a repair. Reads only."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tacker_k8s_driver.engine import inspection, present, releases
from tacker_k8s_driver.engine.inspection import KnownLists
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.planning import Planning
from tacker_k8s_driver.engine.present import Divergence
from tacker_k8s_driver.engine.wanted import Wanted
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.applied import AppliedRevision
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import Crd, KubeObject, StatefulSet
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.operations import move, review
from tacker_k8s_driver.package.vnfd import Levels
from tacker_k8s_driver.rules import drift, ownership, readiness, restarts, succession
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import Action, Change, Handling, Policy
from tacker_k8s_driver.rules.ownership import LABEL, Record, Role
from tacker_k8s_driver.rules.revisions import PastUpdates
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.stage import problems_of

# Another driver's objects lack the first two, and are none the worse for it. The others
# only follow from a ConfigMap or Secret that differs.
_MARKS = (LABEL, ownership.KEPT_BY, ownership.CONFIGURATION, restarts.REPAIRED)


@dataclass(frozen=True)
class ObjectStatus:
    ref: Ref
    state: str
    detail: str = ""
    changed: list[str] = field(default_factory=list)
    is_paused: bool = False
    # Why no automatic repair would touch it.
    why_left: str = ""

    @property
    def description(self) -> str:
        changes = f"differs in {', '.join(self.changed)}" if self.changed else ""
        return "; ".join(filter(None, (self.detail, changes)))

    @property
    def is_ready(self) -> bool:
        return self.state in ("ready", "changed")

    @property
    def has_drifted(self) -> bool:
        return bool(self.changed) or self.state in ("changed", "missing", "replaced")


@dataclass(frozen=True)
class Deployed:
    """What should exist now, and what of it has been read already."""

    # None, with the reason, if neither a record nor the package tells.
    revision: AppliedRevision | None = None
    repair: Wanted = field(default_factory=lambda: Wanted([], Policy()))
    live: dict[Key, KubeObject | None] = field(default_factory=dict)
    why_not_compared: str = ""


def deployed(
    op: Operation,
    levels: Levels,
    cnf: Callable[[], Cnf],
    past_updates: Callable[[], PastUpdates],
) -> Deployed:
    """``op`` has the inventory. Only an instance with no record needs the last two."""
    releases.recognize(op)
    present.recall(op)
    try:
        revision = present.recorded(op) or present.from_package(op, cnf())
        past = PastUpdates() if present.last_applied(op) else past_updates()
        repair = move.repair_of(op, revision, levels, past)
        raise_if_any(problems_of(repair.stages))
        return Deployed(revision, repair)
    except DriverError as error:
        if not op.deadline.remaining:
            raise
        return Deployed(why_not_compared=str(error))


def _obstacle_to_repair(op: Operation, divergences: Sequence[Divergence]) -> str:
    if op.records.pending:
        return "an update is half done"
    if not present.recorded(op):
        return drift.NO_RECORD
    of_releases = (d for d in divergences if kinds.is_a(d.ref, kinds.RELEASE))
    return next((f"{d.ref} is not as the driver left it" for d in of_releases), "")


def _of_absent(record: Record, change: Change | None) -> ObjectStatus:
    if change and change.desired and change.action is Action.UNCHANGED:
        return ObjectStatus(record.ref, "ready", "it has run, and was removed")
    return ObjectStatus(record.ref, "missing")


def _is_remarked(change: Change) -> bool:
    """A CRD may differ for good, and what is dropped may stay for a while."""
    is_spared = change.action is Action.KEEP and succession.can_be_needed(change.ref)
    return is_spared or bool(change.desired and isinstance(change.live, Crd))


def _is_only_suspension(change: Change, obj: KubeObject) -> bool:
    """While a Pod stops, a repair would turn ``whenScaled: Delete`` off for a time."""
    handling = change.desired.handling if change.desired else Handling.AS_USUAL
    is_as_written = isinstance(obj, StatefulSet) and obj.when_scaled == "Delete"
    return is_as_written and Handling.RETENTION_SUSPENDED in handling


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
    if change and _is_only_suspension(change, obj):
        paths = [path for path in paths if not path.startswith(drift.RETENTION)]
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
    others = review.divergences(op, revision, repair, plan, cache) if revision else []
    for one in others:
        entry = found.get(one.ref.key, ObjectStatus(one.ref, one.state))
        found[one.ref.key] = replace(entry, state=one.state, detail=one.reason)
        changes.pop(one.ref.key, None)
    obstacle = _obstacle_to_repair(op, others)
    generated = {key for stage in repair.stages for key in stage.generated or ()}
    claims = (live.get(k) for k, e in found.items() if kinds.is_a(e.ref, kinds.CLAIM))
    has_lost_claims = any(not claim or claim.is_terminating for claim in claims)

    def with_why_left(entry: ObjectStatus) -> ObjectStatus:
        obj, change = live.get(entry.ref.key), changes.get(entry.ref.key)
        why = drift.why_left(change, generated, has_lost_claims=has_lost_claims)
        is_paused = bool(obj and drift.is_paused(obj))
        return replace(entry, is_paused=is_paused, why_left=obstacle or why)

    return list(map(with_why_left, found.values()))
