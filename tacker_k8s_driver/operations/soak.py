"""Soak: checks that an instance is ready, and has been for a while. Reads only."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from tacker_k8s_driver.engine import present, releases
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import Controller, Job, KubeObject, Pod, view_of
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.operations.result import Outcome, Result
from tacker_k8s_driver.rules import readiness, soak
from tacker_k8s_driver.rules.changes import GONE
from tacker_k8s_driver.rules.ownership import Record, Role
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.sources.stage import manifests_of

Found = Sequence[tuple[Record, KubeObject]]


def _awaited(op: Operation) -> Found:
    """A Job has had its turn, and it or a bare Pod may be gone for that."""
    releases.recognize(op)
    stubs = {
        record: view_of(record.ref.as_stub())
        for record in op.still_served(op.inventory.having(Role.OBJECT))
    }
    due = [
        record
        for record, stub in stubs.items()
        if readiness.is_awaited(stub) and not isinstance(stub, Job)
    ]
    found = dict(op.locate(due))
    workloads = (record for record in due if isinstance(stubs[record], Controller))
    raise_if_any(op.problem(one, GONE) for one in workloads if one not in found)
    return list(found.items())


def _check(op: Operation, seconds: int) -> None:
    since, waiter = soak.start_of(seconds, datetime.now(UTC)), ReadinessWaiter(op)
    found = _awaited(op)

    def faltered() -> Iterator[Problem]:
        for record, obj in (
            one for one in found if isinstance(one[1], Controller | Pod)
        ):
            for pod in waiter.cache.pods(obj):
                if soak.has_faltered(pod, since):
                    how = (
                        f"was unready during the soak ({pod.restarts} restarts in all)"
                    )
                    yield op.problem(record, f"Pod {pod.ref.name} {how}")

    for record, obj in found:
        waiter.add(record, obj)
    waiter.informer.wait_for_sync()
    raise_if_any(faltered())
    waiter.until_ready()
    raise_if_any(faltered())


def _refs(op: Operation, replica_policy: ReplicaPolicy) -> list[Ref]:
    present.recall(op)
    if not (revision := present.recorded(op)):
        return [record.ref for record in op.inventory.having(Role.OBJECT)]
    stages = present.stages_of(op, revision, replica_policy.levels)
    return [m.ref for m in manifests_of(stages) if op.inventory.get(m.ref)]


def run(op: Operation, replica_policy: ReplicaPolicy, seconds: int) -> Result:
    try:
        _check(op, seconds)
        refs = _refs(op, replica_policy)
    except DriverError as error:
        return Result(Outcome.REFUSED, error.problems)
    return Result(Outcome.COMPLETED, refs=refs, replica_policy=replica_policy)
