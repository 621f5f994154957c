"""Notes what runs just before an update writes, from the update's change set."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from tacker_k8s_driver.engine.wanted import Found, Present
from tacker_k8s_driver.helm import records
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.applied import RestorePoint, as_texts, with_text_keys
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import Job, KubeObject, Pod, Secret
from tacker_k8s_driver.rules import (
    as_it_ran,
    ownership,
    readiness,
    revisions,
)
from tacker_k8s_driver.rules.changes import Action, Change, ChangeSet, Desired, Handling
from tacker_k8s_driver.rules.comparison import data_of
from tacker_k8s_driver.rules.ownership import KEPT_BY, Role
from tacker_k8s_driver.sources.stage import Stage, with_hooks


def _has_finished(obj: KubeObject) -> bool:
    if isinstance(obj, Job):
        return obj.condition_is_true("Complete")
    return isinstance(obj, Pod) and obj.phase == "Succeeded"


def _has_run_and_gone(old: Desired, change: Change) -> bool:
    view, was_created = old.manifest.view, change.record and change.record.was_created
    expires = isinstance(view, Job) and view.seconds_to_live is not None
    return Handling.HAS_RUN in old.handling or bool(expires and was_created)


def _with_later_rotation(noted: Json, live: Secret, change: Change) -> Json:
    """A value that no update has written since was rotated by somebody."""
    tried = list(map(data_of, change.desired.previous)) if change.desired else []
    rotated = {k: v for k, v in live.data.items() if all(t.get(k) != v for t in tried)}
    known = data_of(noted)
    return noted | {"data": known | {k: v for k, v in rotated.items() if k in known}}


class _Notes:
    """After a half-done update, what that one noted still holds."""

    def __init__(self, present: Present, found: Found) -> None:
        self._present, self._found = present, found
        earlier = found.records.restore_point
        self.bodies, self.one_time = dict(earlier.bodies), dict(earlier.one_time)
        self.seen, self.drifted = set(earlier.seen), set(earlier.drifted)
        self.not_ready, self.missing = set(earlier.not_ready), set(earlier.missing)

    def _live(self, change: Change) -> KubeObject | None:
        live = change.live
        is_ours = live and self._found.owner.owns(live, change.record)
        return live if live and is_ours and not live.is_terminating else None

    def take(self, change: Change, old: Desired | None) -> None:
        key, live = change.ref.key, self._live(change)
        if key in self.seen:
            if isinstance(live, Secret) and key in self.bodies and change.desired:
                self.bodies[key] = _with_later_rotation(self.bodies[key], live, change)
            return
        self.seen.add(key)
        if not live:
            if old and _has_run_and_gone(old, change):
                self.one_time[key] = ""
            elif old and not kinds.is_shared(change.ref):
                self.missing.add(key)
        elif old or self._present.revision.is_partial:
            body = old.manifest.body if old else as_it_ran.copy_of(live)
            self._take_standing(change, live, body, is_known=bool(old))

    def _take_standing(
        self, change: Change, live: KubeObject, body: Json, *, is_known: bool
    ) -> None:
        key, ran = change.ref.key, body
        if not self._present.is_disturbed:
            ran, has_drifted = as_it_ran.manifest_of(body, live, change)
            self.drifted |= {key} if has_drifted else set()
            if not readiness.assess(live, self._found.cache).ready:
                self.not_ready.add(key)
        if ran != body or not is_known or isinstance(live, Secret):
            self.bodies[key] = ran
        if _has_finished(live):
            self.one_time[key] = live.uid
        elif isinstance(live, Job):
            self.one_time[key] = None


def make(present: Present, change_set: ChangeSet, found: Found) -> RestorePoint:
    old = {d.ref.key: d for stage in present.stages for d in stage.objects}
    notes, earlier = _Notes(present, found), found.records.restore_point
    for change in change_set.changes:
        item = change.desired or change.record
        if item and item.role is Role.OBJECT and change.action is not Action.KEEP:
            notes.take(change, old.get(change.ref.key))
    deployed = {
        ref.name: revision.number
        for ref, history in found.histories.items()
        if (revision := records.last_deployed(history))
    }
    return RestorePoint(
        {
            "revision": (earlier.revision or present.revision).raw,
            "releases": earlier.releases if earlier else deployed,
            "bodies": with_text_keys(notes.bodies),
            "seen": as_texts(notes.seen),
            "drifted": as_texts(notes.drifted),
            "notReady": as_texts(notes.not_ready),
            "missing": as_texts(notes.missing),
            "oneTime": with_text_keys(notes.one_time),
        }
    )


def of_taken_up(change_set: ChangeSet, found: Found) -> RestorePoint:
    """Note the kept Secrets that an instantiate overwrites, for its rollback."""
    bodies = {
        change.ref.key: {"data": dict(live.data)}
        for change in change_set.changes
        if isinstance(live := change.live, Secret) and change.desired
        if KEPT_BY in live.annotations and not live.raw.get("immutable")
        if live.data != data_of(change.desired.manifest.body)
    }
    bodies |= found.records.taken_up
    return RestorePoint({"bodies": with_text_keys(bodies)} if bodies else None)


def _tried_passwords(
    change_set: ChangeSet, found: Found
) -> Iterator[tuple[Secret, Json]]:
    """A half-done update may have started a database, whose claim stays."""
    tried = [s for r in found.records.pending for s in r.revision.stages if s.release]
    for change in change_set.changes:
        live, record = change.live, change.record
        if not (isinstance(live, Secret) and record and found.owner.owns(live, record)):
            continue
        names = {
            name
            for stage in tried
            if stage.release and ownership.release_name(stage.release) == record.release
            for name in _generated_in(stage.generated, live.ref.key, live.data)
        }
        yield live, {name: live.data[name] for name in names}


def _generated_in(
    generated: Mapping[Key, Collection[str]] | None, key: Key, data: Json
) -> list[str]:
    """Where that is not known, any key may be generated."""
    return [
        name for name in data if generated is None or name in generated.get(key, ())
    ]


def passwords(stages: Sequence[Stage]) -> Json:
    """Return the generated keys' values, to outlive their Secret and release."""
    found = {}
    for stage in (s for s in stages if s.generated):
        for manifest in with_hooks([stage]):
            key, data = manifest.ref.key, data_of(manifest.body)
            if names := _generated_in(stage.generated, key, data):
                found[key] = {name: data[name] for name in names}
    return with_text_keys(found)


def retired(
    present: Present,
    stages: Sequence[Stage],
    point: RestorePoint,
    change_set: ChangeSet,
    found: Found,
) -> Json:
    """Return what charts have generated and the stages lack, for a later way back."""
    number, entries = present.revision.number, dict(present.revision.retired)
    wanted = {manifest.ref.key: manifest.body for manifest in with_hooks(stages)}

    def earlier(key: Key) -> Json:
        return data_of(entries[key]["body"]) if key in entries else {}

    for live, data in _tried_passwords(change_set, found):
        body = _secret(as_it_ran.copy_of(live), data | earlier(live.ref.key))
        entries[live.ref.key] = {"revision": number, "body": body}
    for stage in (s for s in present.stages if s.release):
        for manifest in with_hooks([stage]):
            key, body = manifest.ref.key, manifest.body
            if isinstance(manifest.view, Secret):
                data = data_of(point.bodies.get(key, body))
                names = _generated_in(stage.generated, key, data)
                body = _secret(
                    body, earlier(key) | {name: data[name] for name in names}
                )
            entries[key] = {"revision": number, "body": body}

    has_claims = any(kinds.is_a(r.ref, kinds.CLAIM) for r in found.inventory.values())

    def remaining(key: Key, entry: Json) -> Json | None:
        is_old = number - entry["revision"] >= revisions.KEPT
        if not kinds.is_a(Ref.of(entry["body"]), kinds.SECRET):
            return None if is_old or key in wanted else entry
        given = data_of(wanted.get(key, {}))
        data = {k: v for k, v in data_of(entry["body"]).items() if k not in given}
        # A claim outlives any number of revisions, and so does what may open it.
        if not data or (is_old and not has_claims):
            return None
        return entry | {"body": _secret(entry["body"], data)}

    left = {key: remaining(key, entry) for key, entry in entries.items()}
    return with_text_keys({key: entry for key, entry in left.items() if entry})


def _secret(body: Json, data: Json) -> Json:
    return {key: value for key, value in body.items() if key != "stringData"} | {
        "data": data
    }
