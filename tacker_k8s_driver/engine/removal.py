"""The planner's steps for what goes: release by release, last first, with its hooks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tacker_k8s_driver.engine.plan import (
    AwaitDeletion,
    Delete,
    DeleteHookObjects,
    Disown,
    ForgetGone,
    ForgetRelease,
    Label,
    LeaveSecrets,
    LeaveShared,
    Orphan,
    PlanStep,
    PutBackSecrets,
    RunDeleteHooks,
)
from tacker_k8s_driver.engine.wanted import DeleteHooks, Found, Wanted
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.objects import Secret, view_of
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.changes import Action, Change, Prune
from tacker_k8s_driver.rules.occupants import Makers
from tacker_k8s_driver.rules.ownership import Record, Role
from tacker_k8s_driver.sources import applied
from tacker_k8s_driver.sources.stage import NewRevision


def dropped_releases(wanted: Wanted, found: Found) -> list[Record]:
    """Return the records of the releases that go with their objects, last first."""
    policy = wanted.policy
    if policy.prune in (Prune.NOTHING, Prune.RENEWABLE) or policy.within is not None:
        return []
    desired = {stage.release for stage in wanted.stages}
    releases = (r for r in found.inventory.values() if r.role is Role.RELEASE)
    dropped = [record for record in releases if record.ref not in desired]
    return sorted(dropped, key=lambda record: record.wave, reverse=True)


def _uninstall(
    wanted: Wanted, found: Found, release: Record, *, has_objects: bool
) -> NewRevision | None:
    """Return the revision whose delete hooks are due, if any is."""
    revision = found.uninstalls.get(release.ref)
    if not revision or wanted.deletion.hooks is DeleteHooks.SKIPPED:
        return None
    was_deployed = any(r.was_deployed for r in found.histories.get(release.ref, ()))
    has_hooks = revision.hooks_at("pre") or revision.hooks_at("post")
    # Otherwise nothing was installed for them to undo.
    return revision if has_hooks and (has_objects or was_deployed) else None


def _deleting(
    wanted: Wanted, found: Found, changes: Sequence[Change], dropped: Sequence[Record]
) -> Iterator[PlanStep]:
    names = {ownership.release_name(record.ref) for record in dropped}
    by_release: dict[str, list[Change]] = defaultdict(list)
    for change in changes:
        if (
            change.action is Action.PRUNE
            and change.record
            and not kinds.is_shared(change.ref)
        ):
            record = change.record
            is_part = record.release in names and record.role is not Role.HOOK
            by_release[record.release if is_part else ""].append(change)
    if not (by_release or dropped):
        return
    rest, has_run_hooks = by_release[""], False
    may_fail = wanted.deletion.hooks is DeleteHooks.TRIED
    for release in dropped:
        own = by_release[ownership.release_name(release.ref)]
        uninstall = _uninstall(wanted, found, release, has_objects=bool(own))
        if uninstall and uninstall.hooks_at("pre"):
            yield AwaitDeletion()  # of the later releases, which may use this one
            yield RunDeleteHooks(uninstall, "pre", may_fail)
        if own:
            yield Delete(own, rest)
        if uninstall and uninstall.hooks_at("post"):
            yield AwaitDeletion()
            yield RunDeleteHooks(uninstall, "post", may_fail)
        has_run_hooks |= uninstall is not None
    if has_run_hooks:
        yield DeleteHookObjects(names, rest)
    elif rest:
        yield Delete(rest)
    yield AwaitDeletion()


def _absent(changes: Sequence[Change]) -> list[Change]:
    return [change for change in changes if change.action is Action.UNCHANGED]


def steps(
    wanted: Wanted, found: Found, changes: Sequence[Change], dropped: Sequence[Record]
) -> Iterator[PlanStep]:
    """Prune a part of an instance that lives on."""
    deleting = list(_deleting(wanted, found, changes, dropped))
    yield from deleting
    if deleting or _absent(changes):
        yield ForgetGone(_absent(changes))
    yield from map(ForgetRelease, dropped)


def _makers(found: Found, changes: Sequence[Change]) -> Makers:
    # A Job may have been removed when it finished.
    record = found.records.applied
    bodies = applied.file_bodies(record.revision, {}) if record else {}
    objects = list(map(view_of, bodies.values()))
    objects += [change.live for change in changes if change.live]
    runs: dict[Key, tuple[str, str]] = {}
    for ref, revision in found.uninstalls.items():
        objects += [hook.manifest.view for hook in revision.hooks]
        # An install's hooks have their times in its revision, and not in the last.
        for stored in found.histories.get(ref, ()):
            times = {
                (h.kind, h.name): h.run_times for h in stored.release.hooks if h.phase
            }
            for view in (hook.manifest.view for hook in revision.hooks):
                if ran := times.get((view.ref.kind, view.ref.name)):
                    runs.setdefault(view.ref.key, ran)
    return Makers.of(objects, runs)


def of_instance(
    wanted: Wanted, found: Found, changes: Sequence[Change]
) -> Iterator[PlanStep]:
    """Delete all of an instance, or all that a whole heal can make again."""
    kept = [change for change in changes if change.action is Action.KEEP]
    if wanted.policy.prune is Prune.RENEWABLE:
        # The row of a CRD that is gone tells that its chart's crds/ are due again.
        unshared = [change for change in changes if not kinds.is_shared(change.ref)]
        yield from steps(wanted, found, unshared, ())
        yield Label([c for c in kept if c.live and found.owner.owns(c.live, c.record)])
        return
    kept = [change for change in kept if not kinds.is_shared(change.ref)]
    if wanted.kept.owned:
        yield Orphan(wanted.kept.owned)
    if wanted.kept.secrets:
        yield LeaveSecrets(wanted.kept.secrets)
    # A retry needs the record to tell what stays, so that goes last.
    last = [c for c in changes if kept and c.record and c.record.role is Role.REVISION]
    keys = {change.ref.key for change in last}
    dropped = dropped_releases(wanted, found)
    yield from _deleting(
        wanted, found, [c for c in changes if c.ref.key not in keys], dropped
    )
    taken_up = found.records.taken_up if wanted.deletion.is_rollback else {}
    if overwritten := [
        (c.live, taken_up[c.ref.key]["data"])
        for c in kept
        if isinstance(c.live, Secret) and c.ref.key in taken_up
    ]:
        yield PutBackSecrets(overwritten)
    if kept:
        yield Disown(kept)
    yield from _deleting(wanted, found, last, ())
    yield from map(ForgetRelease, dropped)
    if any(kinds.is_shared(record.ref) for record in found.inventory.values()):
        yield LeaveShared(_makers(found, changes))
    yield ForgetGone(_absent(changes))
