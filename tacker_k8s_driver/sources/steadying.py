"""Gives a new rendering the drawn values that are in use, where they may stay."""

import functools
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tacker_k8s_driver.helm import values as helm_values
from tacker_k8s_driver.helm.archive import Chart
from tacker_k8s_driver.helm.records import HelmRelease
from tacker_k8s_driver.helm.values import Values
from tacker_k8s_driver.model.fields import dig
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import RunsPods
from tacker_k8s_driver.model.problems import Problem
from tacker_k8s_driver.package.values_files import overlaid
from tacker_k8s_driver.rules import comparison, pieces, references, restarts
from tacker_k8s_driver.rules.comparison import ABSENT
from tacker_k8s_driver.rules.drawn import CHOICE, Choice, Drawn, Holder, Inputs
from tacker_k8s_driver.sources import generated
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.rendering import Rendered, Rendering


def _guarding_data(manifests: Iterable[Rendered]) -> set[Key]:
    """Return the workloads with lasting storage, and what their Pods read."""
    return {
        key
        for view in (manifest.view for manifest in manifests)
        if isinstance(view, RunsPods) and view.has_lasting_storage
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
        f"{path} is drawn at random, and the value in use may not fit this update; "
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


def _counterpart(
    manifest: Rendered, own: Sequence[Rendered], others: Sequence[Rendered]
) -> Rendered | None:
    """Find an object in another rendering, where its name may differ."""
    named = (m for m in others if m.ref.key == manifest.ref.key)
    if same := sorted(named, key=lambda other: other.file != manifest.file):
        return same[0]

    def unpaired(
        among: Sequence[Rendered], beside: Sequence[Rendered]
    ) -> list[Rendered]:
        keys = {m.ref.key for m in beside}
        alike = (m for m in among if m.ref.group_kind == manifest.ref.group_kind)
        return [m for m in alike if m.ref.key not in keys]

    ours, theirs = unpaired(own, others), unpaired(others, own)
    if len(ours) == len(theirs) == 1:
        return theirs[0]
    ours, theirs = (
        [m for m in one if m.file == manifest.file] for one in (ours, theirs)
    )
    return theirs[ours.index(manifest)] if len(ours) == len(theirs) else None


def _without_published(holder: Holder, context: Context, deployed: Rendering) -> Holder:
    """A Secret's key that the old chart itself gave, such as "changeme", is drawn."""
    known, drawn = holder.bodies.known, context.memory.generated.get(deployed.ref)
    if drawn is None or holder.guards_data or not holder.is_secret or known is ABSENT:
        return holder
    key = Ref.of(known).key
    given = {str(value) for _, value in helm_values.leaves(deployed.release.values)}
    given |= {pieces.encoded(text) for text in given}
    if key not in deployed.objects or Ref.of(holder.bodies.rendered).key != key:
        return holder
    written = deployed.objects[key].body
    lasting = {*drawn.get(key, ()), *holder.rotated}
    sections = {
        section: {
            name: value
            for name, value in known[section].items()
            if name in lasting or value in given or value != dig(written, section, name)
        }
        for section in ("data", "stringData")
        if isinstance(known.get(section), dict)
    }
    return replace(holder, bodies=holder.bodies._replace(known=known | sections))


def _inputs(old: Rendering, new: Rendering, chart: Chart, values: Values) -> Inputs:
    before, after = (
        dict(
            helm_values.assignments(overlaid(dig(r.raw, "chart", "values") or {}, tree))
        )
        for r, tree in ((old.release, old.release.values), (new.release, values.tree))
    )
    changed = [(before[p], v) for p, v in after.items() if before.get(p, v) != v]
    lists = [
        [one.split(",") if isinstance(one, str) else one for one in pair]
        for pair in changed
        if any(isinstance(one, list) or "," in str(one) for one in pair)
    ]
    return Inputs(
        is_same=old.release.chart_digest == chart.digest
        and comparison.same(old.release.values, values.tree),
        changes=[
            (str(was), str(now))
            for was, now in changed
            if all(type(one) in (str, int) and one != "" for one in (was, now))
        ],
        keeps_order=all(
            one == other
            for was, now in lists
            if isinstance(was, list) and isinstance(now, list)
            for one, other in zip(was, now, strict=False)
            if isinstance(one, str) and one and other
        ),
        passwords=functools.cache(
            lambda: helm_values.confidential(
                overlaid(chart.default_values(), values.tree)
            )
        ),
    )


def steadied(
    context: Context,
    deployed: Rendering | None,
    new: Rendering,
    again: Rendering,
    chart: Chart,
    values: Values,
) -> Rendering:
    """``new`` and ``again`` are two renderings of that chart with those values."""
    old = deployed or replace(new, release=HelmRelease(None), objects={}, hooks={})
    guarding = _guarding_data(new.objects.values())
    holders: dict[Rendered, Holder] = {}
    names: dict[str, str] = {}
    for manifest in new.manifests:
        second = again.objects.get(manifest.ref.key)
        if not second or second.body != manifest.body:
            second = _counterpart(manifest, new.manifests, again.manifests)
        if not second or second.body == manifest.body:
            continue
        if second.ref.name != manifest.ref.name:
            names |= dict.fromkeys(
                (manifest.ref.name, second.ref.name), manifest.ref.name
            )
        was = _counterpart(manifest, new.manifests, old.manifests)
        holder = replace(
            generated.holder_of(context, new.ref, manifest, second, was),
            guards_data=manifest.ref.key in guarding,
            templates=chart.source_of(manifest.file),
        )
        is_new_chart = deployed and deployed.release.chart_digest != chart.digest
        holders[manifest] = (
            _without_published(holder, context, old) if is_new_chart else holder
        )
    inputs = replace(_inputs(old, new, chart, values), names=names)
    drawn = Drawn(list(holders.values()), inputs)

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
