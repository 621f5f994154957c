"""Returns to what ran before an update. It renders nothing, and runs no Job again."""

from dataclasses import replace

from tacker_k8s_driver.engine import present, releases
from tacker_k8s_driver.engine.executor.steps import Executor
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.planning import Planning
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.engine.wanted import Wanted
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.applied import AppliedStage, RestorePoint, as_texts
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.operations.result import Outcome, Result
from tacker_k8s_driver.rules import order
from tacker_k8s_driver.rules.changes import (
    Desired,
    Handling,
    OnImmutable,
    Policy,
    Prune,
)
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.sources import applied
from tacker_k8s_driver.sources.stage import (
    Stage,
    in_waves,
    manifests_of,
    without_repeats,
)


def _as_applied(
    op: Operation, point: RestorePoint, policy: ReplicaPolicy
) -> list[Stage]:
    context, revision, levels = op.context, point.revision, policy.levels
    tried = present.tried_files(op, levels)

    def stage_of(stored: AppliedStage) -> Stage:
        if not stored.release:
            objects = applied.objects_stage(context, revision, levels, stored)
            return applied.with_tried(objects, tried)
        release = applied.release_of(context, stored)
        if (
            not (number := point.releases.get(release.ref.name))
            or not release.is_deployed
        ):
            return present.unknown_release(release.ref)
        restored = replace(release.restored(number), generated=stored.generated)
        return applied.at_levels(revision, levels, restored)

    stages = list(map(stage_of, revision.stages))
    if revision.is_partial:
        known = {manifest.ref.key for manifest in manifests_of(stages)}
        copies = [
            Manifest(body, "as it ran", 1)
            for key, body in point.bodies.items()
            if key not in known
        ]
        stages.insert(
            0, applied.with_tried(Stage(in_waves(order.waves(copies))), tried)
        )
    return applied.with_handling(without_repeats(stages), revision)


def as_it_ran(
    desired: Desired, live: KubeObject | None, point: RestorePoint
) -> Desired | None:
    """Return None for an object that is not to be there."""
    key = desired.ref.key
    if key in point.bodies:
        desired = desired.with_body(point.bodies[key])
    if key in point.not_ready or key in point.missing:
        desired = desired.handled(Handling.NOT_AWAITED)
    if key not in point.one_time:
        return None if key in point.missing and not live else desired
    if point.one_time[key] is None:  # it had not finished, and is left to itself
        return (
            desired.handled(Handling.CREATE_ONLY | Handling.NOT_AWAITED)
            if live
            else None
        )
    return desired if live and live.uid == point.one_time[key] else None


def _planning(
    op: Operation, replica_policy: ReplicaPolicy, *, replaces: bool
) -> Planning:
    point = op.records.restore_point
    stages = _as_applied(op, point, replica_policy)
    objects = [
        d
        for stage in stages
        for d in stage.objects
        if op.cluster.discovery.serves(d.ref)
    ]
    live = op.read([d for d in objects if d.ref.group_kind not in kinds.UNSTORED])
    gone: set[Key] = set()

    def restored(stage: Stage) -> Stage:
        ran = {
            d.ref.key: as_it_ran(d, live.get(d.ref.key), point) for d in stage.objects
        }
        gone.update(key for key, desired in ran.items() if not desired)
        return replace(stage, objects=list(filter(None, ran.values())))

    stages = list(map(restored, stages))
    finished = {key for key in gone if point.one_time.get(key) is not None}
    record = point.revision.with_fields(
        hasRun=as_texts(point.revision.has_run | finished),
        hasEdits=as_texts(point.revision.has_edits | point.drifted),
    )
    policy = Policy(
        Scope.OUR_FIELDS,
        Prune.DROPPED,
        has_unfinished_update=True,
        replace_immutable=replaces,
        on_immutable=OnImmutable.LEAVE,
    )
    wanted = Wanted(stages, policy, hooks_may_fail=True, record=record)
    return Planning(op, wanted, ReadinessWaiter(op), live)


def run(op: Operation, replica_policy: ReplicaPolicy, *, replaces: bool) -> Result:
    """Raise if it cannot be done. ``op`` has the update's pending record."""
    op.is_restoring = True
    releases.record_made_by_helm(op)
    planning = _planning(op, replica_policy, replaces=replaces)
    executor = Executor(op, planning, planning.checked_plan())
    executor.run()
    executor.finish()
    left = [change.ref for change in executor.plan.change_set.left_as_they_are()]
    pods = planning.waiter.snapshot()
    return Result(Outcome.RESTORED, (), planning.refs, pods, replica_policy, left)
