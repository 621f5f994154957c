"""Turns stages into the record of a revision, and that record back into stages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tacker_k8s_driver.model.applied import (
    AppliedRevision,
    AppliedStage,
    as_texts,
    with_text_keys,
)
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import Controller
from tacker_k8s_driver.package.vnfd import Levels
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.changes import Desired, Handling
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.sources import cluster_values
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.deployed import DeployedRelease
from tacker_k8s_driver.sources.stage import Stage, manifests_of, with_each


def _stored_objects(stage: Stage) -> Json:
    objects = [
        {"body": d.manifest.body, "wave": d.wave}
        | {"file": d.manifest.file, "line": d.manifest.line}
        for d in stage.objects
    ]
    chart = {"crdsOf": ownership.release_name(stage.crds_of)} if stage.crds_of else {}
    return {"objects": objects, **chart}


def _scaling(policy: ReplicaPolicy, manifests: Iterable[Manifest]) -> dict[Key, Json]:
    return {
        m.ref.key: {"initial": vdu.initial, "steps": vdu.steps}
        for m in manifests
        if isinstance(m.view, Controller) and (vdu := policy.vdu_of(m.ref))
        if vdu.steps and vdu.initial is not None
        if m.view.written_replicas == policy.replicas(vdu)
    }


def revision_of(
    context: Context,
    cnf: Cnf,
    stages: Sequence[Stage],
    number: int,
    vnfd_id: str,
    earlier: AppliedRevision | None = None,
) -> AppliedRevision:
    """``earlier`` has the crds/ of a release that was not rendered again."""
    charts, site = {c.ref: c for c in cnf.charts(context)}, cnf.request.customization
    crds = {s.crds_of: s.raw for s in (earlier.stages if earlier else ()) if s.crds_of}
    crds |= {s.crds_of: _stored_objects(s) for s in stages if s.crds_of}
    stored = []
    for stage in (s for s in stages if not s.crds_of):
        if not stage.release:
            stored += [_stored_objects(stage)] if stage.objects else []
            continue
        stored += [crds[stage.release]] if stage.release in crds else []
        stored.append(
            {
                "release": ownership.release_name(stage.release),
                "countPaths": sorted(charts[stage.release].counts),
                "customized": bool(site.digest(site.patches)),
            }
        )
    site_values = [
        {"kind": ref.kind, "namespace": ref.namespace, "name": ref.name, "key": key}
        | {"digest": cluster_values.digest(context, ref, key)}
        for ref, key in cnf.site_keys(context)
    ]
    have_run = (d for s in stages for d in s.objects if Handling.HAS_RUN in d.handling)
    made = {
        "revision": number,
        "vnfdId": vnfd_id,
        "stages": stored,
        "scaling": with_text_keys(_scaling(cnf.replica_policy, manifests_of(stages))),
        "siteValues": site_values,
        "variables": sorted(context.memory.variables | cnf.substitution(context).used),
        "hasRun": as_texts(desired.ref.key for desired in have_run),
    }
    return with_generated_keys(AppliedRevision(made), stages)


def with_generated_keys(
    revision: AppliedRevision, stages: Sequence[Stage]
) -> AppliedRevision:
    known = {s.release: s.generated for s in stages if s.generated is not None}

    def stored(stage: AppliedStage) -> Json:
        if (keys := known.get(stage.release)) is None:
            return stage.raw
        listed = {key: sorted(names) for key, names in keys.items()}
        return stage.raw | {"generated": with_text_keys(listed)}

    return revision.with_fields(stages=list(map(stored, revision.stages)))


def _counted(revision: AppliedRevision, levels: Levels, manifest: Manifest) -> Manifest:
    if not (rule := revision.scaling.get(manifest.ref.key)):
        return manifest
    added = (step * levels.get(aspect, 0) for aspect, step in rule["steps"].items())
    return manifest.with_fields("spec", replicas=rule["initial"] + sum(added))


def at_levels(revision: AppliedRevision, levels: Levels, stage: Stage) -> Stage:
    """The periodic round moves the levels too, and stores no revision for that."""

    def counted(desired: Desired) -> Desired:
        manifest = _counted(revision, levels, desired.manifest)
        if manifest.body == desired.manifest.body:
            return desired
        previous = [manifest.body, *desired.previous[1:]]
        return replace(desired, manifest=manifest, previous=previous)

    return with_each([stage], counted)[0]


def _manifests(stage: AppliedStage) -> list[tuple[Manifest, int]]:
    return [(Manifest(o.body, o.file, o.line), o.wave) for o in stage.objects]


def file_bodies(revision: AppliedRevision, levels: Levels) -> dict[Key, Json]:
    return {
        manifest.ref.key: _counted(revision, levels, manifest).body
        for stage in revision.stages
        for manifest, _ in (() if stage.crds_of else _manifests(stage))
    }


def objects_stage(
    context: Context, revision: AppliedRevision, levels: Levels, stage: AppliedStage
) -> Stage:
    """Return the files or a chart's crds/, each object as applied just so."""
    listed = [(_counted(revision, levels, m), wave) for m, wave in _manifests(stage)]
    manifests = [manifest for manifest, _ in listed]
    context.learn_kinds(manifests)
    unserved = context.unserved(manifests)
    # Somebody may have moved a CRD of crds/ forward by hand, as Helm has them do.
    handling = Handling.CREATE_ONLY if stage.crds_of else Handling.AS_USUAL
    objects = [
        Desired(manifest, wave, previous=[manifest.body], handling=handling)
        for manifest, wave in listed
        if manifest not in unserved
    ]
    return Stage(objects, list(unserved.values()), crds_of=stage.crds_of)


def release_of(context: Context, stage: AppliedStage) -> DeployedRelease:
    assert stage.release
    return DeployedRelease(context, stage.release, dict.fromkeys(stage.count_paths, 0))


def with_tried(stage: Stage, tried: Sequence[Mapping[Key, Json]]) -> Stage:
    """Add the files of half-done updates to what may have been applied."""

    def extended(desired: Desired) -> Desired:
        bodies = [one.get(desired.ref.key, {}) for one in tried]
        return replace(desired, previous=[*desired.previous, *bodies])

    return stage if stage.crds_of else with_each([stage], extended)[0]


def with_handling(stages: Sequence[Stage], revision: AppliedRevision) -> list[Stage]:
    """Mark what a restore has left of the present revision's objects."""

    def marked(desired: Desired) -> Desired:
        key, body = desired.ref.key, desired.manifest.body
        if key in revision.has_run and list(desired.previous[:1]) == [body]:
            desired = desired.handled(Handling.HAS_RUN)
        has_edits = key in revision.has_edits
        return desired.handled(Handling.HAS_EDITS) if has_edits else desired

    def also_for_good(stage: Stage) -> Stage:
        if not (render := stage.render_again):
            return stage
        return replace(stage, render_again=lambda: with_each([render()], marked)[0])

    if not (revision.has_run or revision.has_edits):
        return list(stages)
    return list(map(also_for_good, with_each(stages, marked)))
