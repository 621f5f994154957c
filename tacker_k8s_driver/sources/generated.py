"""Keeps what a chart generates, such as passwords, through a new rendering."""

import base64
import contextlib
import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tacker_k8s_driver.helm import records
from tacker_k8s_driver.helm.archive import Chart
from tacker_k8s_driver.helm.values import Values
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import Controller, KubeObject, Secret
from tacker_k8s_driver.rules import ownership, redaction
from tacker_k8s_driver.rules.comparison import ABSENT, data_of
from tacker_k8s_driver.rules.drawn import Drawn, Holder, Inputs
from tacker_k8s_driver.rules.managers import FieldManagers
from tacker_k8s_driver.rules.renderings import Versions, with_difference
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.rendering import Rendered, Rendering

# Helm's functions whose result may differ from one rendering to the next. `keys`
# and `values` are among them, since Go walks a map in random order.
_DRAWS = re.compile(
    rb"\b(rand[A-Z]|gen[A-Z]|uuidv4|htpasswd|bcrypt|encryptAES|shuffle|now\b|lookup\b"
    rb"|(keys|values) [.$(]|keys *[|)}])"
)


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


def may_generate(chart: Chart, values: Values) -> bool:
    # A value may be a template too.
    texts = (*chart.files.values(), json.dumps(values.tree).encode())
    return any(_DRAWS.search(text) for text in texts if b"{{" in text)


def differing_keys(
    secrets: Sequence[Manifest], again: Sequence[Manifest]
) -> dict[Key, list[str]]:
    """Return the keys of each Secret that another rendering gives otherwise."""
    others = {m.ref.key: m.body for m in again if isinstance(m.view, Secret)}
    found = {}
    for secret in secrets:
        other = data_of(others.get(secret.ref.key, {}))
        data = data_of(secret.body)
        if keys := sorted(key for key in data if data[key] != other.get(key)):
            found[secret.ref.key] = keys
    return found


def _failed_renderings(context: Context, release: Ref) -> list[Rendering]:
    failed = (
        r for r in records.in_effect(context.history(release)) if not r.was_deployed
    )
    return [Rendering.of_record(context, release, revision) for revision in failed]


def _data_that_ran(
    context: Context, release: Ref, key: Key, live: Secret | None
) -> dict[str, str]:
    """Return a Secret's keys as they ran, whatever a failed revision has put there."""
    earlier = data_of(context.memory.earlier.get(key, {}))
    if not live:
        return earlier
    return earlier | _rotated_data(live, _failed_renderings(context, release))


def _last_known(
    context: Context,
    release: Ref,
    rendered: Rendered,
    deployed: Any,
    live: Secret | None,
) -> Any:
    """Return an object as it was deployed, and a Secret with its keys as they ran."""
    key = rendered.ref.key
    if not isinstance(rendered.view, Secret):
        return (
            context.memory.earlier.get(key, ABSENT) if deployed is ABSENT else deployed
        )
    # A failed try may have started a database with a password that it drew.
    data = (live.data if live else {}) | _data_that_ran(context, release, key, live)
    if deployed is ABSENT:
        data = _data_in_history(context, release, key) | data
    return _with_data(rendered, deployed, data) if data else deployed


def _data_in_history(context: Context, release: Ref, key: Key) -> dict[str, str]:
    """A rollback by hand drops a Secret, and no record of the instance tells."""
    for revision in reversed(context.history(release)):
        objects = Rendering.of_record(context, release, revision).objects
        if key in objects:
            return data_of(objects[key].body)
    return {}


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


def holder_of(
    context: Context,
    release: Ref,
    manifest: Rendered,
    again: Rendered,
    deployed: Rendered | None,
) -> Holder:
    """``deployed`` may have another name."""
    name = (deployed or manifest).ref.name
    as_it_was = manifest.with_fields("metadata", name=name)
    live = _live_secret(context, release, as_it_was)
    known = _last_known(context, release, as_it_was, _body(deployed), live)
    holder = Holder(Versions(manifest.body, again.body, known))
    if not live:
        return holder
    managers = FieldManagers.of(live)
    written = data_of(deployed.body if deployed else {})

    def is_rotated(key: str) -> bool:
        if managers.is_tracked:
            of_key = managers.field("data").field(key)
            return not of_key.only_us and bool(of_key.names - managers.makers)
        return key in written and written[key] != live.data[key]

    return replace(holder, rotated=set(filter(is_rotated, live.data)))


def password(context: Context, deployed: Rendering, name: str, key: str) -> str | None:
    """Return a key of one of the release's Secrets, as it is in use."""
    for secret in deployed.manifests:
        if isinstance(secret.view, Secret) and secret.ref.name == name:
            live = _live_secret(context, deployed.ref, secret)
            known = _last_known(context, deployed.ref, secret, secret.body, live)
            with contextlib.suppress(KeyError, ValueError):
                return base64.b64decode(data_of(known)[key]).decode()
    return None


def _listed(context: Context, secrets: Iterable[Rendered]) -> dict[Key, KubeObject]:
    refs, cluster = [manifest.ref for manifest in secrets], context.cluster
    return cluster.find_among(refs, context.owner.selector) if cluster else {}


def has_edited_secret(context: Context, deployed: Rendering) -> bool:
    """Say whether a Secret's data is no longer what the release deployed."""
    secrets = {k: m for k, m in deployed.objects.items() if isinstance(m.view, Secret)}
    listed = _listed(context, secrets.values())
    return any(
        _with_data(m, m.body, live.data) != m.body
        for key, m in secrets.items()
        if (live := _live_secret(context, deployed.ref, m, listed.get(key)))
    )


def may_find_earlier(context: Context, new: Rendering) -> bool:
    """Say whether a release with no record may have values from an earlier one."""
    return any(
        m.ref.key in context.memory.earlier or _live_secret(context, new.ref, m)
        for m in new.manifests
    )


def _rotated_data(live: Secret, failed: Sequence[Rendering]) -> dict[str, str]:
    """Return a Secret's keys, but for what a failed revision has put there."""
    tried = [
        data_of(r.objects[live.ref.key].body)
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


def with_rotated_keys(
    context: Context, deployed: Rendering, generated: Mapping[Key, Collection[str]]
) -> dict[Key, Rendered]:
    """Return the deployed objects, each generated key of a Secret as it last ran."""
    objects, release = dict(deployed.objects), deployed.ref
    secrets = {key: objects[key] for key in objects if generated.get(key)}
    listed = _listed(context, secrets.values())
    for key, old in secrets.items():
        live = _live_secret(context, release, old, listed.get(key))
        data = _data_that_ran(context, release, key, live)
        rotated = {name: data[name] for name in generated[key] if name in data}
        objects[key] = old.with_body(_with_data(old, old.body, rotated))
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
        body = hook.body
        if first and second and first.body != second.body:
            holder = holder_of(
                context, after.ref, first, second, deployed.hook_like(hook)
            )
            steady = Drawn([holder], Inputs(is_same=True)).body(holder)
            body = with_difference(steady, first.body, hook.body, second.body)
        hooks[index] = hook.with_body(body)
    return after.rewritten(objects, hooks)
