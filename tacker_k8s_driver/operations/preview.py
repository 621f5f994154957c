"""What an update would change, and which Pods it would restart. Writes nothing."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tacker_k8s_driver.engine import inspection, releases
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import Controller, RunsPods
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.operations import update as updates
from tacker_k8s_driver.operations.goal import problems_of_move, states
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.rules import comparison, masking, rollout
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import Action, Change
from tacker_k8s_driver.rules.ownership import Role
from tacker_k8s_driver.rules.revisions import InstanceRevision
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
    doubts: list[Problem]


def _from_secrets(op: Operation, cnfs: Sequence[Cnf]) -> dict[Key, set[str]]:
    """Return the fields that a Secret's value has a part in, however it is encoded."""
    paths: dict[Key, set[str]] = defaultdict(set)
    for cnf in (cnf for cnf in cnfs if cnf.request.reads_secrets):
        real, masked = (
            cnf.to_install(context)
            for context in (op.context, replace(op.context, masks_secrets=True))
        )
        if problems_of(real) or any(stage.doubts for stage in real):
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
    pods = [p for p in cache.pods(live) if not p.is_terminating and not p.has_ended]
    if change.action is not Action.REPLACE:
        after = change.predicted
        is_rolled = any(path.startswith("spec.template") for path in change.fields)
        if not (is_rolled and isinstance(after, Controller)):
            return []
        pods = [pod for pod in pods if rollout.is_rolled_by(after, pod)]
    return sorted(pod.ref.name for pod in pods)


def run(
    op: Operation,
    definition: Definition,
    history: Sequence[InstanceRevision],
    update: Update,
    unfinished: Sequence[Update],
) -> Preview:
    """``unfinished`` has the updates that may have left a part of their work."""
    releases.recognize(op)
    history = updates.with_chart_versions(op, definition, history)
    present, goal = states(definition, history, update)
    move = updates.Move(
        op,
        [present],
        goal,
        updates.policy_of(update, is_unsure=bool(unfinished)),
        goes_back=update.revision is not None,
    )
    change_set = move.convergence.diff(move.live, trusts_forecasts=True)
    shown = [
        change
        for change in change_set.of(*_SHOWN)
        if not (change.desired and change.desired.role is Role.HOOK)
        if change.action is not Action.CONFLICT or change.patch
    ]
    workloads = [c.live for c in shown if isinstance(c.live, RunsPods)]
    cache = inspection.surroundings(op, workloads)
    tried = (_cnf_of(definition, history, one) for one in unfinished)
    cnfs = [present.cnf, goal.cnf, *filter(None, tried)] if shown else []
    confidential = _from_secrets(op, cnfs)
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

    stages = move.convergence.stages
    due = (d for stage in stages for step in stage.steps() for d in step)
    # A StatefulSet's claims are kept too, but no package ever had them.
    is_moving = goal.cnf is not present.cnf and change_set.of(Action.KEEP)
    deployed = present.cnf.as_deployed(op.context) if is_moving else []
    defined = {manifest.ref.key for manifest in manifests_of(deployed)}
    problems = [*update.problems, *problems_of_move(update, present, goal)]
    return Preview(
        list(map(difference, shown)),
        [desired.ref for desired in due if desired.role is Role.HOOK],
        [
            op.problem(change, change.reason)
            for change in change_set.of(Action.KEEP)
            if change.ref.key in defined
        ],
        list(dict.fromkeys(problems + change_set.problems)),
        [doubt for stage in stages for doubt in stage.doubts],
    )
