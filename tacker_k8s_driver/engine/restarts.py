"""Reads what it takes to decide which workloads a change of configuration rolls."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.preflight import Preflight
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.rules import restarts
from tacker_k8s_driver.rules.changes import Observed, Policy
from tacker_k8s_driver.rules.differ import Differ
from tacker_k8s_driver.sources.stage import Stage


def read_live(op: Operation, stages: Sequence[Stage]) -> dict[Key, KubeObject]:
    """Return at least the instance's workloads, ConfigMaps and Secrets."""
    objects = (desired for stage in stages for desired in stage.objects)
    recorded = [desired for desired in objects if op.inventory.get(desired.ref)]
    concerned = [d for d in recorded if restarts.is_concerned(d.ref)]
    found = op.read(concerned, op.listed(desired.ref for desired in recorded))
    return {key: obj for key, obj in found.items() if obj and op.owns(obj)}


def as_admitted(
    op: Operation,
    stages: Sequence[Stage],
    policy: Policy,
    live: Mapping[Key, KubeObject],
) -> set[Key]:
    """Return the ConfigMaps and Secrets whose data only admission has changed."""
    suspects = [
        desired.with_body(restarts.with_marks_of(desired.manifest.body, obj))
        for stage in stages
        for desired in stage.objects
        if restarts.is_configuration(desired.ref) and desired.is_as_before
        if (obj := live.get(desired.ref.key))
        if restarts.has_other_data(desired.manifest.body, desired, obj)
    ]
    if not suspects:
        return set()
    observed = Observed(dict(live), has_record=bool(op.records.applied))
    Preflight(op, policy, observed).run([suspects])
    changes = map(
        Differ(op.owner, op.inventory.by_key, observed, policy).change, suspects
    )
    return {c.ref.key for c in changes if not any(map(restarts.is_data, c.fields))}


def with_restarts(stages: Sequence[Stage], rule: restarts.Restarts) -> list[Stage]:
    """Return the stages with the marks by which their workloads roll."""
    objects = [desired for stage in stages for desired in stage.objects]
    hooks = [
        h for s in stages for h in s.upgrade_hooks if restarts.is_configuration(h.ref)
    ]
    marked = iter(rule.applied_to([*objects, *hooks]))
    return [replace(s, objects=[next(marked) for _ in s.objects]) for s in stages]
