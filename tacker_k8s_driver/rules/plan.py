"""From the manifests as written to the objects as they will be sent."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import dig
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import Problem
from tacker_k8s_driver.package.request import NAMESPACE
from tacker_k8s_driver.rules import namespaces, order, ownership
from tacker_k8s_driver.rules.replicas import ReplicaPolicy

# The API server's own choices for generateName: no vowels, and 63 in all.
_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_SUFFIX_LENGTH = 5
_PREFIX_LENGTH = 58


@dataclass
class Plan:
    waves: list[list[Manifest]]
    problems: list[Problem] = field(default_factory=list)
    replaced_namespace: str | None = None

    @property
    def manifests(self) -> list[Manifest]:
        return [manifest for wave in self.waves for manifest in wave]

    @property
    def stored(self) -> list[Manifest]:
        return [m for m in self.manifests if m.ref.group_kind not in kinds.UNSTORED]


def offline_scope(manifests: Sequence[Manifest]) -> namespaces.IsNamespaced:
    """Tell scopes from the package's CRDs and from what is known of built-in kinds."""
    defined = {
        Ref(resource.api_version, resource.kind).group_kind: resource.namespaced
        for resource in kinds.resources_defined_in(manifests)
    }
    return lambda ref: defined.get(ref.group_kind, kinds.is_usually_namespaced(ref))


def _named(manifests: Sequence[Manifest], owner: ownership.Owner) -> list[Manifest]:
    """Turn each generateName into a name that is the same on every try."""
    counts: dict[str, int] = {}

    def named(manifest: Manifest) -> Manifest:
        prefix = dig(manifest.body, "metadata", "generateName")
        if manifest.ref.name or not prefix or manifest.ref.group_kind in kinds.UNSTORED:
            return manifest
        counts[prefix] = counts.get(prefix, 0) + 1
        digest = hashlib.sha256(
            f"{owner.id} {prefix} {counts[prefix]}".encode()
        ).digest()
        letters = [_SUFFIX_LETTERS[byte % len(_SUFFIX_LETTERS)] for byte in digest]
        name = prefix[:_PREFIX_LENGTH] + "".join(letters[:_SUFFIX_LENGTH])
        return manifest.with_fields("metadata", name=name)

    return [named(manifest) for manifest in manifests]


def _refusal(manifest: Manifest) -> str | None:
    ref = manifest.ref
    if ref.group_kind in kinds.NOT_CREATABLE:
        return kinds.NOT_CREATABLE[ref.group_kind]
    if not ref.name and ref.group_kind not in kinds.UNSTORED:
        return "metadata.name is missing"
    if ref.namespace and not NAMESPACE.fullmatch(ref.namespace):
        return "metadata.namespace must be up to 63 lower-case letters, digits and -"
    return None


def make_plan(
    manifests: Sequence[Manifest],
    is_namespaced: namespaces.IsNamespaced,
    owner: ownership.Owner,
    namespace: str | None,
    replica_policy: ReplicaPolicy,
    fallback_namespace: str = namespaces.DEFAULT,
) -> Plan:
    problems = namespaces.conflicts(manifests, is_namespaced, namespace)
    placed = namespaces.assign(manifests, is_namespaced, namespace, fallback_namespace)
    seen: dict[Key, Manifest] = {}
    chosen = []
    for manifest in _named(placed, owner):
        if reason := _refusal(manifest):
            problems.append(manifest.problem(reason))
        elif manifest.ref.group_kind in kinds.UNSTORED:
            chosen.append(manifest)
        elif (first := seen.setdefault(manifest.ref.key, manifest)) is manifest:
            chosen.append(ownership.labelled(replica_policy.applied(manifest), owner))
        elif first.body != manifest.body:
            problems.append(
                manifest.problem(f"is defined differently at {first.source}")
            )
    problems += replica_policy.mapping_problems([manifest.ref for manifest in chosen])
    replaced = namespaces.replaced(manifests, is_namespaced, namespace)
    return Plan(order.waves(chosen), problems, replaced)
