"""Reads what it takes to decide which workloads a change of configuration rolls."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.rules import restarts
from tacker_k8s_driver.sources.stage import Stage


def with_restarts(
    op: Operation, stages: Sequence[Stage], *, is_unsure: bool
) -> tuple[list[Stage], dict[Key, KubeObject]]:
    """Return the stages with their workloads marked, and the live objects read."""
    objects = [desired for stage in stages for desired in stage.objects]
    recorded = [desired for desired in objects if op.inventory.get(desired.ref)]
    concerned = [d for d in recorded if restarts.is_concerned(d.ref)]
    found = op.read(concerned, op.listed(desired.ref for desired in recorded))
    live = {key: obj for key, obj in found.items() if obj and op.owns(obj)}
    hooks = [
        h for s in stages for h in s.upgrade_hooks if restarts.is_configuration(h.ref)
    ]
    rule = restarts.Restarts(op.owner.id, live, is_unsure)
    marked = iter(rule.applied_to([*objects, *hooks]))

    def after_rendering(
        position: int, render: Callable[[], Stage]
    ) -> Callable[[], Stage]:
        return lambda: with_restarts(
            op, [*stages[:position], render()], is_unsure=is_unsure
        )[0][-1]

    return [
        replace(
            stage,
            objects=[next(marked) for _ in stage.objects],
            render_again=stage.render_again
            and after_rendering(position, stage.render_again),
        )
        for position, stage in enumerate(stages)
    ], live
