"""Scale, and its rollback: the same objects at another level, and no other change."""

from collections.abc import Mapping
from dataclasses import replace

from tacker_k8s_driver.engine import claims, releases, workloads
from tacker_k8s_driver.engine.claims import Retention
from tacker_k8s_driver.engine.converge import Convergence
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import Controller
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations.instance import Attempt, ErrorPoint, VnfInstance
from tacker_k8s_driver.rules.changes import Change, Desired, Policy, Prune
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.ownership import Record
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.rules.rollout import Expectation
from tacker_k8s_driver.rules.vnfcs import PodSnapshot
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.stage import Stage, manifests_of


def _recounted(record: Record, count: int) -> Desired:
    """A file's workload differs in nothing but its count, so the file is not read."""
    stub = record.ref.as_stub()
    return Desired(
        Manifest(stub | {"spec": {"replicas": count}}, "", 0), previous=[stub]
    )


def _with_counts(op: Operation, stage: Stage, counts: Mapping[Key, int]) -> Stage:
    """Have a release's counts written even where its last revision has them already."""
    objects = []
    for desired in stage.objects:
        view, count = desired.manifest.view, counts.get(desired.ref.key)
        if isinstance(view, Controller) and count is not None:
            if view.written_replicas != count:
                reason = f"would not have {count} replicas"
                raise DriverError(
                    op.problem(desired, f"{reason}; check helm_replica_values")
                )
            uncounted = desired.manifest.with_fields("spec", replicas=None)
            desired = replace(desired, previous=[*desired.previous, uncounted.body])
        objects.append(desired)
    return replace(stage, objects=objects)


def _stages(
    op: Operation, cnf: Cnf, aspect: str, attempt: Attempt, counts: Mapping[Record, int]
) -> tuple[list[Stage], Policy]:
    by_key = {record.ref.key: count for record, count in counts.items()}
    stages, within = [], set()
    for chart in cnf.charts(op.context, aspect):
        stage = chart.undone() if attempt is Attempt.ROLLBACK else chart.scaled()
        stages.append(_with_counts(op, stage, by_key))
        within |= chart.applied_keys()
    rendered = {manifest.ref.key for manifest in manifests_of(stages)}
    of_files = [
        _recounted(r, n) for r, n in counts.items() if r.ref.key not in rendered
    ]
    return [Stage(of_files), *stages], Policy(
        Scope.CHANGES, Prune.DROPPED, within=within
    )


def _scale(
    op: Operation, instance: VnfInstance, cnf: Cnf, aspect: str, attempt: Attempt
) -> PodSnapshot:
    releases.take_over(op)
    records = workloads.recorded(op)
    by_ref = cnf.replica_policy.scaled_workloads(aspect, (r.ref for r in records))
    counts = {record: by_ref[record.ref] for record in records if record.ref in by_ref}
    waiter = ReadinessWaiter(op)
    found = workloads.followed(op, waiter, list(counts))
    live = {obj.ref.key: obj for obj in found.values()}
    stages, policy = _stages(op, cnf, aspect, attempt, counts)
    retention = Retention(op, live, is_scale=True)
    convergence = Convergence(op, retention.suspended_in(stages), policy, waiter)
    change_set = convergence.check(live)
    cache, is_first = waiter.cache, attempt is Attempt.FIRST
    if is_first:
        claims.take_stock(op, cache, list(found.values()))
    known = {vnfc.pod for vnfc in instance.vnfcs}
    spared = {
        p.uid for p in cache.of_kind(kinds.POD) if is_first or p.ref.name in known
    }

    def expect(change: Change) -> Expectation:
        is_recounted = change.ref in by_ref and not any(
            p.startswith("spec.template") for p in change.fields
        )
        return Expectation(spared, by_ref.get(change.ref), rolled=not is_recounted)

    instance.reach(ErrorPoint.AT_CLUSTER)
    is_rollback = attempt is Attempt.ROLLBACK
    convergence.apply(change_set, expect, hooks_may_fail=is_rollback)
    retention.resume()
    if is_rollback:
        sizes = [(obj, counts[record]) for record, obj in found.items()]
        workloads.discard_surplus_claims(op, cache, sizes)
    claims.record_made(op, cache)
    return waiter.snapshot()


def run(
    instance: VnfInstance, aspect: str, level: int, attempt: Attempt
) -> tuple[PodSnapshot, ReplicaPolicy]:
    """Set an absolute count, since Tacker repeats every step on a retry."""
    # Until something is written, a rollback has no cause to call the driver.
    is_first = attempt is Attempt.FIRST
    instance.reach(ErrorPoint.BEFORE_CLUSTER if is_first else ErrorPoint.AT_CLUSTER)
    cnf = instance.cnf({aspect: level})
    if attempt is not Attempt.ROLLBACK:
        cnf.replica_policy.check_bounds(aspect)
    with instance.operation("ready_timeout") as op:
        snapshot = _scale(op, instance, cnf, aspect, attempt)
    instance.log.info("Aspect %s is at level %d", aspect, level)
    return snapshot, cnf.replica_policy
