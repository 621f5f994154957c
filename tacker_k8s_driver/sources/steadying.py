"""Gives a new rendering the drawn values that are in use, where they may stay."""

import functools
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tacker_k8s_driver.helm import values as helm_values
from tacker_k8s_driver.helm.archive import Chart
from tacker_k8s_driver.helm.values import Values
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.objects import RunsPods, StatefulSet
from tacker_k8s_driver.model.problems import Problem
from tacker_k8s_driver.package.values_files import overlaid
from tacker_k8s_driver.rules import comparison, references, restarts
from tacker_k8s_driver.rules.drawn import CHOICE, Choice, Drawn, Holder
from tacker_k8s_driver.sources import generated
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.rendering import Rendered, Rendering


def _guarding_data(manifests: Iterable[Rendered]) -> set[Key]:
    """Return the workloads with lasting storage, and what their Pods read."""
    return {
        key
        for view in (manifest.view for manifest in manifests)
        if isinstance(view, RunsPods)
        if view.pod_spec.has_lasting_volume
        or (isinstance(view, StatefulSet) and view.claim_templates)
        for key in (view.ref.key, *references.used_by_pods(view))
    }


def _doubt(manifest: Rendered, path: str) -> Problem:
    ref, at = manifest.ref, "/metadata/annotations"
    added = (
        {"path": f"{at}/{CHOICE.replace('/', '~1')}", "value": Choice.KEEP}
        if manifest.view.annotations
        else {"path": at, "value": {CHOICE: Choice.KEEP}}
    )
    target = {"kind": ref.kind, "name": ref.name}
    patch = {"target": target, "patch": [{"op": "add", **added}]}
    return manifest.problem(
        f"{path} is drawn at random, and may also depend on what this update changes; "
        f"to keep it, add {json.dumps(patch)} to customize.patches, or the same with "
        f'"{Choice.RENEW}" to have it drawn anew'
    )


def _configuration(manifests: Iterable[Rendered]) -> dict[Key, Sequence[object]]:
    bodies = {
        manifest.ref.key: comparison.writable(manifest.body)
        for manifest in manifests
        if restarts.is_configuration(manifest.ref)
    }
    return {key: [b.get("data"), b.get("binaryData")] for key, b in bodies.items()}


def steadied(
    context: Context,
    deployed: Rendering | None,
    new: Rendering,
    again: Rendering,
    chart: Chart,
    values: Values,
) -> Rendering:
    """``new`` and ``again`` are two renderings of that chart with those values."""
    old = deployed or replace(new, objects={}, hooks={})
    alike = [
        (m, again.objects.get(k), old.objects.get(k)) for k, m in new.objects.items()
    ]
    alike += [(h, again.hook_like(h), old.hook_like(h)) for h in new.hooks.values()]
    guarding = _guarding_data(new.objects.values())
    holders: dict[Rendered, Holder] = {
        manifest: replace(
            generated.holder_of(context, new.ref, manifest, second, was),
            guards_data=manifest.ref.key in guarding,
            templates=chart.source_of(manifest.file),
        )
        for manifest, second, was in alike
        if second and second.body != manifest.body
    }
    drawn = Drawn(
        list(holders.values()),
        has_same_input=deployed is not None
        and deployed.release.chart_digest == chart.digest
        and deployed.release.values == values.tree,
        passwords=functools.cache(
            lambda: helm_values.confidential(
                overlaid(chart.default_values(), values.tree)
            )
        ),
    )

    def steady(manifest: Rendered, *, renews_checksums: bool = False) -> Rendered:
        if not (holder := holders.get(manifest)):
            return manifest
        return manifest.with_body(drawn.body(holder, renews_checksums=renews_checksums))

    is_new = _configuration(map(steady, new.manifests)) != _configuration(old.manifests)
    result = new.rewritten(
        {key: steady(m, renews_checksums=is_new) for key, m in new.objects.items()},
        {index: steady(m, renews_checksums=is_new) for index, m in new.hooks.items()},
    )
    doubts = [
        _doubt(manifest, path)
        for manifest, holder in holders.items()
        for doubtful, path in drawn.doubts
        if doubtful is holder
    ]
    return replace(result, problems=[*result.problems, *doubts])
