"""Keeps for the next instance the passwords that a chart puts into no Secret.

The objects that hold them go with the instance, so a Secret of ours has their copies.
"""

import base64
import contextlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tacker_k8s_driver.helm.records import HelmRelease
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import ConfigMap, KubeObject, RunsPods, Secret
from tacker_k8s_driver.rules import ownership, pieces, redaction
from tacker_k8s_driver.rules.changes import Desired
from tacker_k8s_driver.rules.ownership import Owner
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.rendering import Rendering
from tacker_k8s_driver.sources.stage import Stage

# A label, with the name of the release.
KEPT_FOR = "tacker-k8s-driver/kept-for"


def _settings(obj: KubeObject) -> object:
    if isinstance(obj, ConfigMap):
        return obj.data
    if isinstance(obj, RunsPods):
        spec = obj.pod_spec
        return [container.raw for container in spec.init_containers + spec.containers]
    return None


def candidates(manifests: Sequence[Manifest]) -> list[Manifest]:
    """Return the objects that may hold a password, if their release has any data."""
    has_data = any(
        isinstance(m.view, RunsPods) and m.view.has_lasting_storage for m in manifests
    )
    return [m for m in manifests if has_data and _settings(m.view)]


def _without_secrets(manifests: Sequence[Manifest]) -> dict[Key, str]:
    """What a Secret has too is kept with that."""
    values = {
        v for manifest in manifests for v in redaction.secret_values(manifest.body)
    }
    long = sorted((v for v in values if len(v) >= pieces.SHORTEST), key=len)
    texts = {m.ref.key: json.dumps(_settings(m.view)) for m in candidates(manifests)}
    for value in long:
        texts = {
            k: text.replace(json.dumps(value)[1:-1], "") for k, text in texts.items()
        }
    return texts


def holders(manifests: Sequence[Manifest], again: Sequence[Manifest]) -> list[Key]:
    """Return those of the candidates that another rendering gives otherwise."""
    texts, others = _without_secrets(manifests), _without_secrets(again)
    return [key for key, text in texts.items() if others.get(key, text) != text]


def _secret(release: Ref, name: str, data: Json) -> Manifest:
    stub = kinds.SECRET.within(release.namespace, name).as_stub()
    manifest = Manifest(stub | {"data": data}, "the kept data", 1)
    return manifest.with_marks("labels", {KEPT_FOR: release.name})


def to_leave(release: Ref, owner: Owner, objects: Iterable[Manifest]) -> Manifest:
    stream = "\n".join(json.dumps(manifest.body) for manifest in objects)
    data = {"objects": base64.b64encode(stream.encode()).decode()}
    return _secret(release, f"tacker-k8s-kept.{release.name}.{owner.id}", data)


def left_for(context: Context, release: Ref) -> list[Secret]:
    """Return what earlier instances have kept for a release, the newest last."""
    if not context.cluster:
        return []
    selector = f"{KEPT_FOR}={release.name}"
    found = context.cluster.find_all(
        kinds.SECRET.within(release.namespace), labelSelector=selector
    )
    kept = [
        secret
        for secret in found
        if isinstance(secret, Secret)
        if ownership.KEPT_BY in secret.annotations or context.owner.has_labelled(secret)
    ]
    return sorted(kept, key=lambda secret: secret.created)


def as_rendering(context: Context, release: Ref, secret: Secret) -> Rendering | None:
    with contextlib.suppress(KeyError, ValueError):
        stream = base64.b64decode(secret.data["objects"]).decode()
        rendering = Rendering.of(context, release, HelmRelease({"manifest": stream}))
        return replace(rendering, problems=[])
    return None


def taking_up(context: Context, release: Ref, kept: Sequence[Secret]) -> list[Stage]:
    """They become the instance's, and so go with its next update or its terminate."""
    manifests = [_secret(release, secret.ref.name, secret.data) for secret in kept]
    context.learn_kinds(manifests)
    objects = [Desired(ownership.labelled(m, context.owner)) for m in manifests]
    return [Stage(objects)] if objects else []
