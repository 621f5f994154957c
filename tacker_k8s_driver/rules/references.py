"""The other objects that an object refers to."""

from collections.abc import Iterable, Iterator, Sequence

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import (
    Claim,
    KubeObject,
    Pod,
    RoleBinding,
    RunsPods,
)
from tacker_k8s_driver.model.problems import Problem

# Every namespace gets these from the cluster.
_ALWAYS_THERE = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}


def needs(manifest: Manifest) -> Iterator[Key]:
    """Yield what the server insists on before it creates the object.

    A custom kind is needed as the key with no namespace and no name.
    """
    ref, view = manifest.ref, manifest.view
    if ref.namespace:
        yield kinds.NAMESPACE.within("", ref.namespace).key
    if kinds.is_custom(ref):
        yield ref.within("").key
    if isinstance(view, Pod):
        spec = view.pod_spec
        yield kinds.SERVICE_ACCOUNT.within(ref.namespace, spec.service_account).key
        yield kinds.PRIORITY_CLASS.within("", spec.priority_class).key
        yield Key("node.k8s.io", "RuntimeClass", "", spec.runtime_class)


def consulted_by_admission(manifest: Manifest) -> Iterator[Key]:
    """Yield the objects whose absence can make the server refuse this one."""
    view = manifest.view
    yield from needs(manifest)
    if isinstance(view, RoleBinding):
        yield view.role.key  # without the right to bind, its rules are compared
    elif isinstance(view, Claim):
        yield kinds.STORAGE_CLASS.within("", view.storage_class).key
    elif isinstance(view, Pod):
        yield from used_by_pods(view)


def used_by_pods(obj: RunsPods, *, required_only: bool = False) -> list[Key]:
    """Return the ConfigMaps, Secrets and claims that its Pods mount or read."""
    sources = obj.pod_spec.sources(required_only=required_only)
    return [Key("", kind, obj.ref.namespace, name) for kind, name in sources]


def bindings_of(account: Ref, objects: Iterable[KubeObject]) -> Iterator[RoleBinding]:
    """Yield the bindings that give a ServiceAccount a role."""
    for obj in objects:
        if isinstance(obj, RoleBinding) and any(
            subject.name == account.name
            and (subject.namespace or obj.ref.namespace) == account.namespace
            for subject in obj.subjects
        ):
            yield obj


def undefined(manifests: Sequence[Manifest]) -> Iterator[Problem]:
    """Yield what a package's Pods use, and the package does not define."""
    defined = {(m.ref.kind, m.ref.namespace, m.ref.name) for m in manifests}
    for manifest in manifests:
        if not isinstance(manifest.view, RunsPods):
            continue
        spec = manifest.view.pod_spec
        used = [("ServiceAccount", spec.service_account)]
        used += [("Secret", secret.name) for secret in spec.pull_secrets if secret.name]
        for kind, name in dict.fromkeys(used + spec.sources(required_only=True)):
            there = (kind, manifest.ref.namespace, name) in defined
            if not there and (kind, name) not in _ALWAYS_THERE:
                yield manifest.problem(
                    f"uses {kind} {name}, which the package does not define"
                )
