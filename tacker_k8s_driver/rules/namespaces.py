"""Which namespace each object goes to."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import (
    ApiService,
    Crd,
    RoleBinding,
    WebhookConfiguration,
)
from tacker_k8s_driver.model.problems import Problem

DEFAULT = "default"
IsNamespaced = Callable[[Ref], bool]


def _named(manifests: Sequence[Manifest], is_namespaced: IsNamespaced) -> list[str]:
    return sorted({m.ref.namespace for m in manifests if is_namespaced(m.ref)} - {""})


def replaced(
    manifests: Sequence[Manifest], is_namespaced: IsNamespaced, requested: str | None
) -> str | None:
    """Return the package's one namespace, if the request puts another in its place."""
    named = _named(manifests, is_namespaced)
    return named[0] if requested and len(named) == 1 and named != [requested] else None


def principal(manifests: Sequence[Manifest], requested: str | None) -> str:
    """Return the one namespace that stands for an instance in its metadata."""
    named = Counter(m.ref.namespace for m in manifests if m.ref.namespace)
    return requested or max(named, key=named.__getitem__, default=DEFAULT)


def _pointed_at(manifest: Manifest) -> Iterator[str]:
    """Yield the namespaces that the object refers to, which a move would not follow."""
    view = manifest.view
    if isinstance(view, RoleBinding):
        yield from (subject.namespace for subject in view.subjects)
    elif isinstance(view, WebhookConfiguration):
        yield from (webhook.service_namespace for webhook in view.webhooks)
    elif isinstance(view, ApiService):
        yield view.service_namespace
    elif isinstance(view, Crd):
        yield view.conversion.service_namespace


def conflicts(
    manifests: Sequence[Manifest], is_namespaced: IsNamespaced, requested: str | None
) -> list[Problem]:
    named = _named(manifests, is_namespaced)
    if requested and len(named) > 1 and requested not in named:
        reason = (
            f"{requested} is ambiguous, as the package names several namespaces "
            f"({', '.join(named)}); give one of them, or none"
        )
        return [Problem(reason, subject="additionalParams.namespace")]
    old = replaced(manifests, is_namespaced, requested)
    reason = f"refers to namespace {old}, so the request cannot move it to {requested}"
    return [m.problem(reason) for m in manifests if old and old in _pointed_at(m)]


def assign(
    manifests: Sequence[Manifest],
    is_namespaced: IsNamespaced,
    requested: str | None,
    fallback: str = DEFAULT,
) -> list[Manifest]:
    old = replaced(manifests, is_namespaced, requested)
    defined = {m.ref.name for m in manifests if kinds.is_a(m.ref, kinds.NAMESPACE)}

    def placed(manifest: Manifest) -> Manifest:
        ref = manifest.ref
        if is_namespaced(ref):
            namespace = (None if old else ref.namespace) or requested or fallback
            return manifest.with_fields("metadata", namespace=namespace)
        if kinds.is_a(ref, kinds.NAMESPACE) and ref.name == old:
            name = old if requested in defined else requested
            return manifest.with_fields("metadata", name=name, namespace=None)
        if ref.namespace:
            return manifest.with_fields("metadata", namespace=None)
        return manifest

    return [placed(manifest) for manifest in manifests]
