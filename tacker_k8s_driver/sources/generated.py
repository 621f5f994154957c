"""Keeps what a chart generates, such as passwords, through a new rendering."""

import base64
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import Controller, KubeObject, Secret
from tacker_k8s_driver.rules import comparison, ownership, redaction
from tacker_k8s_driver.rules.comparison import ABSENT
from tacker_k8s_driver.rules.managers import FieldManagers
from tacker_k8s_driver.rules.renderings import with_difference, with_generated_values
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.rendering import Rendered, Rendering


def _body(manifest: Rendered | None) -> Any:
    return manifest.body if manifest else ABSENT


def _live_secret(
    context: Context, release: Ref, rendered: Rendered, listed: KubeObject | None = None
) -> Secret | None:
    """Return a Secret that the instance owns, or that was kept for its release."""
    if not context.cluster or not isinstance(rendered.view, Secret):
        return None
    live = listed or context.cluster.get(rendered.ref)
    if not isinstance(live, Secret):
        return None
    notes = ownership.release_annotations(ownership.release_name(release))
    is_ours = context.owner.owns(live, context.inventory.get(rendered.ref.key))
    if is_ours or ownership.was_left_for(
        live, rendered.with_marks("annotations", notes).view
    ):
        context.cluster.redactor.add(redaction.secret_values(live.raw))
        return live
    return None


def _with_live_secret(
    context: Context, release: Ref, rendered: Rendered, deployed: Any
) -> Any:
    """Return a deployed Secret with its keys as they are now, rotated or not."""
    live = _live_secret(context, release, rendered)
    return _with_data(rendered, deployed, live.data) if live else deployed


def _with_data(rendered: Rendered, deployed: Any, data: Mapping[str, str]) -> Json:
    plain = {}
    for key, value in data.items():
        with contextlib.suppress(ValueError):
            plain[key] = base64.b64decode(value).decode()
    body = rendered.body if deployed is ABSENT else deployed
    return dict(body) | {
        section: (body.get(section) or {}) | {k: now[k] for k in written if k in now}
        for section, now in (("data", data), ("stringData", plain))
        if isinstance(written := rendered.body.get(section), dict)
    }


def is_same(one: Rendering, other: Rendering) -> bool:
    def contents(rendering: Rendering) -> list[Json]:
        return [manifest.body for manifest in rendering.manifests]

    return contents(one) == contents(other)


def kept_in(
    context: Context, deployed: Rendering, new: Rendering, again: Rendering
) -> Rendering:
    """Return a new rendering, with the old value wherever a second one differs."""

    def steady(m: Rendered, second: Rendered | None, old: Rendered | None) -> Rendered:
        if not second or second.body == m.body:
            return m
        was = _with_live_secret(context, new.ref, m, _body(old))
        return m.with_body(with_generated_values(m.body, second.body, was))

    return new.rewritten(
        {
            key: steady(manifest, again.objects.get(key), deployed.objects.get(key))
            for key, manifest in new.objects.items()
        },
        {
            index: steady(hook, again.hook_like(hook), deployed.hook_like(hook))
            for index, hook in new.hooks.items()
        },
    )


def edited_secrets(context: Context, deployed: Rendering) -> dict[Key, Secret]:
    """Return the release's Secrets whose data is no longer what it deployed."""
    secrets = {k: m for k, m in deployed.objects.items() if isinstance(m.view, Secret)}
    if not context.cluster:
        return {}
    refs = (manifest.ref for manifest in secrets.values())
    listed = context.cluster.find_among(refs, context.owner.selector)
    return {
        key: live
        for key, m in secrets.items()
        if (live := _live_secret(context, deployed.ref, m, listed.get(key)))
        if _with_data(m, m.body, live.data) != m.body
    }


def may_find_secret(context: Context, new: Rendering) -> bool:
    """Say whether a release with no record may have a Secret from an earlier one."""
    return any(
        _live_secret(context, new.ref, m)
        for key, m in new.objects.items()
        if key in context.inventory or ownership.is_kept(m.view)
    )


def _rotated_data(live: Secret, failed: Sequence[Rendering]) -> dict[str, str]:
    """Return a Secret's keys, but for what a failed revision has put there."""
    tried = [
        comparison.writable(r.objects[live.ref.key].body).get("data") or {}
        for r in failed
        if live.ref.key in r.objects
    ]
    managers = FieldManagers.of(live).field("data")
    return {
        key: value
        for key, value in live.data.items()
        if all(data.get(key) != value for data in tried)
        or (managers.is_tracked and not managers.field(key).only_us)
    }


def with_live_secrets(
    edited: Mapping[Key, Secret],
    deployed: Rendering,
    new: Rendering,
    failed: Sequence[Rendering],
) -> dict[Key, Rendered]:
    """Return the deployed objects, each generated key of a Secret as it is now."""
    objects = dict(deployed.objects)
    for key, old in deployed.objects.items():
        if key in new.objects and (live := edited.get(key)):
            now = _with_data(old, old.body, _rotated_data(live, failed))
            objects[key] = old.with_body(
                with_generated_values(old.body, new.objects[key].body, now)
            )
    return objects


def differ_only_in_replicas(one: Rendering, other: Rendering) -> bool:
    def uncounted(rendering: Rendering) -> Rendering:
        objects = {
            key: m.with_fields("spec", replicas=None)
            if isinstance(m.view, Controller)
            else m
            for key, m in rendering.objects.items()
        }
        return replace(rendering, objects=objects)

    return is_same(uncounted(one), uncounted(other))


def rescaled(
    context: Context,
    deployed: Rendering,
    before: Rendering,
    after: Rendering,
    before_again: Rendering,
) -> Rendering:
    """Return what is deployed, with just the step from one count to another.

    Whatever else a new rendering would change, as for being an upgrade, stays.
    """
    named_at_random = {
        manifest.file
        for key, manifest in before.objects.items()
        if key not in before_again.objects
    }
    objects = {}
    for key, manifest in (after.objects | deployed.objects).items():
        versions = [_body(r.objects.get(key)) for r in (before, after, before_again)]
        old = _body(deployed.objects.get(key))
        is_foreign_to_count = old is ABSENT and (
            key in before.objects or manifest.file in named_at_random
        )
        body = ABSENT if is_foreign_to_count else with_difference(old, *versions)
        if body is not ABSENT:
            new = after.objects.get(key)
            objects[key] = new if new and new.body == body else manifest.with_body(body)
    hooks = {}
    for index, hook in after.hooks.items():
        first, second = before.hook_like(hook), before_again.hook_like(hook)
        was = _with_live_secret(
            context, after.ref, hook, _body(deployed.hook_like(hook))
        )
        body = hook.body
        if first and second and first.body != second.body:
            steady = with_generated_values(first.body, second.body, was)
            body = with_difference(steady, first.body, hook.body, second.body)
        hooks[index] = hook.with_body(body)
    return after.rewritten(objects, hooks)
