"""What an update would change, and which Pods it would restart. Writes nothing."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from tacker_k8s_driver.engine import inspection
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.plan import RunHooks, RunTests
from tacker_k8s_driver.engine.planning import Planning
from tacker_k8s_driver.engine.wanted import Wanted
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import (
    Claim,
    Controller,
    Crd,
    KubeObject,
    RunsPods,
    StatefulSet,
)
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.operations import move, review
from tacker_k8s_driver.operations.goal import states
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.rules import comparison, masking, rollout
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import Action, Change, ChangeSet
from tacker_k8s_driver.rules.ownership import Role
from tacker_k8s_driver.rules.revisions import InstanceRevision, PastUpdates
from tacker_k8s_driver.sources import exposure
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.definition import Definition
from tacker_k8s_driver.sources.stage import manifests_of, problems_of

_SHOWN = (Action.CREATE, Action.UPDATE, Action.REPLACE, Action.PRUNE, Action.CONFLICT)


@dataclass(frozen=True)
class Difference:
    """One object's change. Both states are masked, and empty where there is none."""

    ref: Ref
    action: Action
    source: str
    fields: list[str]
    before: Json
    after: Json
    restarted_pods: list[str]


@dataclass(frozen=True)
class Preview:
    differences: list[Difference]
    hooks: list[Ref]
    # No longer in the package, and not to be deleted.
    kept: list[Problem]
    # Why the update would be refused.
    problems: list[Problem]
    warnings: list[Problem]
    # What a repair would settle, other than an object's fields.
    divergences: list[Problem]
    # CRDs that will go on differing from the package's.
    remarks: Sequence[Problem] = ()


def _from_secrets(op: Operation, cnfs: Sequence[Cnf]) -> dict[Key, set[str]]:
    """Return the fields that a Secret's value has a part in, however it is encoded."""
    paths: dict[Key, set[str]] = defaultdict(set)
    for cnf in (cnf for cnf in cnfs if cnf.request.reads_secrets):
        real, masked = (
            cnf.to_install(context)
            for context in (op.context, replace(op.context, masks_secrets=True))
        )
        if problems_of(real) or any(stage.warnings for stage in real):
            return defaultdict(lambda: {masking.EVERY_VALUE})
        bodies = {m.ref.key: m.body for m in manifests_of(masked)}
        for manifest in manifests_of(real):
            other = bodies.get(manifest.ref.key, {})
            paths[manifest.ref.key].update(
                comparison.differing_fields(manifest.body, other)
            )
    return paths


def _cnf_of(
    definition: Definition, history: Sequence[InstanceRevision], tried: Update
) -> Cnf | None:
    """Return what an update was to make, or at least with which values."""
    for update in (tried, replace(tried, vnfd_id=None)):
        with contextlib.suppress(DriverError):
            return states(definition, history, update)[1].cnf
    return None


def _states(change: Change) -> tuple[Json, Json]:
    live = change.live.raw if change.live else {}
    if not change.desired:
        return live, {}
    if change.predicted:
        return live, change.predicted.raw
    if change.patch:
        return live, comparison.patched(live, change.patch)
    return live, live or change.desired.manifest.body


def _restarted_pods(change: Change, cache: ObjectCache) -> list[str]:
    live = change.live
    if not isinstance(live, RunsPods) or change.action is Action.PRUNE:
        return []
    pods = cache.live_pods(live)
    if change.action is not Action.REPLACE:
        after = change.predicted
        is_rolled = any(path.startswith("spec.template") for path in change.fields)
        if not (is_rolled and isinstance(after, Controller)):
            return []
        pods = [pod for pod in pods if rollout.is_rolled_by(after, pod)]
    return sorted(pod.ref.name for pod in pods)


def _dropped(wanted: Wanted, change_set: ChangeSet) -> list[Change]:
    """A StatefulSet's claims are kept too, but no package ever had them."""
    stages = wanted.present.stages if wanted.present else ()
    defined = {manifest.ref.key for manifest in manifests_of(stages)}
    return [c for c in change_set.of(Action.KEEP) if c.ref.key in defined]


def of_wanted(
    op: Operation,
    wanted: Wanted,
    cnfs: Iterable[Cnf],
    known: Mapping[Key, KubeObject | None],
    *,
    is_repair: bool = False,
) -> Preview:
    """``cnfs`` are all whose Secret values an object may hold, or may get."""
    planning = Planning(op, replace(wanted, record=None), live=known)
    plan = planning.plan()
    shown = [
        change
        for change in plan.change_set.of(*_SHOWN)
        if not (change.desired and change.desired.role is Role.HOOK)
        if change.action is not Action.CONFLICT or change.patch
    ]
    live = planning.observed.live.values()
    telling: list[KubeObject] = [c.live for c in shown if isinstance(c.live, RunsPods)]
    telling += [obj for obj in live if isinstance(obj, Claim | StatefulSet)]
    cache = inspection.surroundings(op, telling)
    confidential = _from_secrets(op, list(cnfs) if shown else [])
    clean = op.cluster.redactor.clean

    def difference(change: Change) -> Difference:
        old, new = (masking.as_shown(s) if s else {} for s in _states(change))
        before, after = masking.masked_pair(
            old, new, confidential[change.ref.key], clean
        )
        fields, pods = list(map(clean, change.fields)), _restarted_pods(change, cache)
        return Difference(
            change.ref, change.action, change.source, fields, before, after, pods
        )

    notes = []
    if is_repair and (before := wanted.present):
        notes = review.divergences(op, before.revision, planning.wanted, plan, cache)
    hooks = [
        h for step in plan.of(RunHooks) for h in step.revision.hooks_at(step.moment)
    ]
    hooks += [hook for step in plan.of(RunTests) for hook in step.revision.hooks]
    return Preview(
        list(map(difference, shown)),
        [hook.manifest.ref for hook in hooks],
        [
            op.problem(change, change.reason)
            for change in ([] if is_repair else _dropped(wanted, plan.change_set))
        ],
        plan.problems,
        [warning for stage in planning.wanted.stages for warning in stage.warnings],
        [Problem(one.reason, subject=str(one.ref)) for one in notes],
        [
            op.problem(change, change.reason)
            for change in plan.change_set.left_as_they_are()
            if isinstance(change.live, Crd)
            if all(one.ref != change.ref for one in notes)
        ],
    )


def run(
    op: Operation,
    definition: Definition,
    history: Sequence[InstanceRevision],
    update: Update,
    past: PastUpdates,
    known: Mapping[Key, KubeObject | None],
) -> Preview:
    """``known`` holds what has just been read."""
    for revision in history:  # an older release may have stored a password there
        op.cluster.redactor.add_confidential(exposure.texts(revision.params))
    planned = move.of(op, move.ends(op, definition, history, update), update, past)
    tried = (_cnf_of(definition, history, one) for one in past.unfinished)
    cnfs = itertools.chain([planned.old.cnf, planned.new.cnf], filter(None, tried))
    found = of_wanted(op, planned.wanted, cnfs, known, is_repair=planned.is_repair)
    problems = [*update.problems, *planned.problems, *found.problems]
    return replace(found, problems=list(dict.fromkeys(problems)))
