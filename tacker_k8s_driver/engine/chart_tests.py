"""Finds the ``test`` hooks of the releases that an operation wants. No write."""

from dataclasses import replace

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.wanted import Wanted
from tacker_k8s_driver.helm import records
from tacker_k8s_driver.helm.records import HelmRelease
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import raise_if_any
from tacker_k8s_driver.package.customization import Customization
from tacker_k8s_driver.rules import adoption, hooks, ownership
from tacker_k8s_driver.rules.hooks import Hook
from tacker_k8s_driver.rules.ownership import Record, Role
from tacker_k8s_driver.sources.customizer import Customizer
from tacker_k8s_driver.sources.rendering import Rendering
from tacker_k8s_driver.sources.stage import WAVE_OF_HOOKS, NewRevision


def _of_release(
    op: Operation, ref: Ref, release: HelmRelease, site: Customization
) -> NewRevision:
    """A site's mirror serves its tests too, but a patch is written for the CNF."""
    rendering = Rendering.of(op.context, ref, release, tests=True)
    raise_if_any(rendering.problems)
    customizer = Customizer(op.context, replace(site, patches=()))
    bodies = customizer.bodies_of(list(rendering.hooks.values()))
    tests = [
        Hook(ownership.labelled(manifest.with_body(body), op.owner), index)
        for (index, manifest), body in zip(rendering.hooks.items(), bodies, strict=True)
    ]
    return NewRevision(ref, release, tests, hooks.TEST, "")


def due(op: Operation, wanted: Wanted) -> list[NewRevision]:
    if not (site := wanted.tests_with):
        return []
    found = []
    for stage in wanted.stages:
        if stage.revision:
            found.append(
                _of_release(op, stage.revision.ref, stage.revision.release, site)
            )
        elif stage.release and (
            deployed := records.last_deployed(op.context.history(stage.release))
        ):
            found.append(_of_release(op, stage.release, deployed.release, site))
    return [revision for revision in found if revision.hooks]


def record_left_by_helm(op: Operation, tests: NewRevision) -> None:
    """``helm test`` leaves its Pods, under the names that the next test needs."""
    name = ownership.release_name(tests.ref)
    op.inventory.write(
        Record(obj.ref, WAVE_OF_HOOKS, obj.uid, role=Role.HOOK, release=name)
        for obj in op.read([hook.manifest for hook in tests.hooks]).values()
        if obj and not op.owns(obj) and adoption.can_adopt(obj, op.owner, name)
        if Hook(Manifest(obj.raw, "", 1), 0).is_test
    )
