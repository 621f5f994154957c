"""Scale, and its rollback: the same objects at another level, and no other change."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto

from tacker_k8s_driver.engine import present, releases, workloads
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.planning import Planning
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.engine.wanted import PodsToReplace, Rescale, Wanted
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import Controller, KubeObject, StatefulSet
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations.result import Result, carry_out
from tacker_k8s_driver.rules.changes import Desired, Policy, Prune
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.ownership import Record
from tacker_k8s_driver.rules.vnfcs import Vnfc
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.stage import Stage, manifests_of


class Attempt(Enum):
    FIRST = auto()
    # An earlier try may have written.
    RETRY = auto()
    ROLLBACK = auto()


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


def _added_pods(
    waiter: ReadinessWaiter,
    live: Mapping[Key, KubeObject],
    counts: Mapping[Record, int],
    known: Collection[str],
) -> Iterator[PodsToReplace]:
    """Among ready Pods of about one age, a controller removes any, and not the newest.

    So a rollback deletes those that the scale added, if the earlier ones suffice.
    """
    for record, count in counts.items():
        if not isinstance(workload := live[record.ref.key], StatefulSet):
            pods = [
                pod for pod in waiter.cache.pods(workload) if not pod.is_terminating
            ]
            ready = [pod for pod in pods if pod.condition_is_true("Ready")]
            added = [pod for pod in ready if pod.ref.name not in known]
            if added and len(ready) - len(added) >= count:
                yield PodsToReplace(record, workload, added)


def _planning(
    op: Operation, cnf: Cnf, aspect: str, attempt: Attempt, vnfcs: Sequence[Vnfc]
) -> Planning:
    is_first, is_rollback = attempt is Attempt.FIRST, attempt is Attempt.ROLLBACK
    if not is_rollback:
        cnf.replica_policy.check_bounds(aspect)
    cnf.learn_secrets(op.context)
    releases.record_made_by_helm(op)
    records = workloads.recorded(op)
    by_ref = cnf.replica_policy.scaled_workloads(aspect, (r.ref for r in records))
    counts = {record: by_ref[record.ref] for record in records if record.ref in by_ref}
    waiter = ReadinessWaiter(op)
    live = {o.ref.key: o for o in workloads.followed(op, waiter, list(counts)).values()}
    sets = {
        k for k, o in live.items() if isinstance(o, StatefulSet) and o.claim_templates
    }
    # Only new claims and a chart's new Secrets concern the record.
    if sets or cnf.charts(op.context, aspect):
        present.recall(op)
    known = {vnfc.pod for vnfc in vnfcs}
    pods = waiter.cache.of_kind(kinds.POD)
    spared = {pod.uid for pod in pods if is_first or pod.ref.name in known}
    added = _added_pods(waiter, live, counts, known) if is_rollback else ()
    wanted = Wanted(
        *_stages(op, cnf, aspect, attempt, counts),
        pods_to_replace=list(added),
        hooks_may_fail=is_rollback,
        rescale=Rescale({ref.key: n for ref, n in by_ref.items()}, spared, is_rollback),
        claims_to_record=sets if is_first else (),
        record=None if op.records.pending else present.recorded(op),
    )
    return Planning(op, wanted, waiter, live)


def run(
    op: Operation, cnf: Cnf, aspect: str, attempt: Attempt, vnfcs: Sequence[Vnfc]
) -> Result:
    """``cnf`` is at the level to reach, so a repeated scale changes nothing more."""
    return carry_out(
        op, lambda: _planning(op, cnf, aspect, attempt, vnfcs), cnf.replica_policy
    )
