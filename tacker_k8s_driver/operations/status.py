"""How each of an instance's objects stands now, by its change set. Reads only."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tacker_k8s_driver.engine import releases
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.operations.instance import VnfInstance
from tacker_k8s_driver.rules import ownership, readiness
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import Action, Change, Differ, Observed, Policy
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.ownership import LABEL, Record, Role
from tacker_k8s_driver.sources.stage import Stage, problems_of

# Another driver's objects lack them, and are none the worse for it.
_MARKS = (f"metadata.labels.{LABEL}", f"metadata.annotations.{ownership.KEPT_BY}")


@dataclass(frozen=True)
class ObjectStatus:
    ref: Ref
    state: str
    detail: str = ""
    changed: list[str] = field(default_factory=list)


def _status(
    op: Operation,
    cache: ObjectCache,
    record: Record,
    obj: KubeObject | None,
    change: Change | None,
) -> ObjectStatus:
    if not obj:
        if change and change.action is Action.UNCHANGED:
            return ObjectStatus(
                record.ref, "ready", "removed by its ttlSecondsAfterFinished"
            )
        return ObjectStatus(record.ref, "missing")
    if record.uid not in ("", obj.uid) or not op.owns(obj):
        whose = (
            "with this instance's marks"
            if op.owns(obj)
            else "by somebody else's object"
        )
        return ObjectStatus(record.ref, "replaced", whose)
    paths = change.fields if change else ()
    changed = [op.cluster.redactor.clean(path) for path in paths if path not in _MARKS]
    if obj.is_terminating:
        return ObjectStatus(record.ref, "not ready", "it is being deleted", changed)
    if not (status := readiness.assess(obj, cache)).ready:
        reason = op.cluster.redactor.clean(status.reason())
        return ObjectStatus(record.ref, "not ready", reason, changed)
    return ObjectStatus(record.ref, "changed" if changed else "ready", "", changed)


def report(op: Operation, stages: Sequence[Stage]) -> list[ObjectStatus]:
    listed = [r for r in op.inventory if r.role in (Role.OBJECT, Role.SHARED)]
    listed.sort(key=lambda record: (record.release, record.order or 0, record.ref.key))
    live = op.read(op.still_served(listed))
    waiter = ReadinessWaiter(op)
    for obj in filter(None, live.values()):
        waiter.prepare(obj)
    waiter.informer.wait_for_sync()
    differ = Differ(op.owner, op.inventory.by_key, Observed(live), Policy(Scope.DRIFT))
    change_set = differ.change_set([d for stage in stages for d in stage.objects])
    changes = {change.ref.key: change for change in change_set.changes}
    return [
        _status(op, waiter.cache, r, live.get(r.ref.key), changes.get(r.ref.key))
        for r in listed
    ]


def run(instance: VnfInstance, remark: Callable[[str], None]) -> list[ObjectStatus]:
    with instance.operation("request_timeout") as op:
        releases.recognize(op)
        try:
            stages = instance.cnf().as_deployed(op.context)
            raise_if_any(problems_of(stages))
        except DriverError as error:
            if not op.deadline.remaining:
                raise
            remark(f"Not compared with the package: {error}")
            stages = []
        return report(op, stages)
