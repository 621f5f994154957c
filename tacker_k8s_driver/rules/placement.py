"""From the manifests as written to the objects as they will be sent."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.manifest import Manifest, resources_defined_in
from tacker_k8s_driver.model.problems import Problem
from tacker_k8s_driver.package.request import NAMESPACE
from tacker_k8s_driver.rules import namespaces, order, ownership
from tacker_k8s_driver.rules.replicas import ReplicaPolicy

# The API server's own choices for generateName: no vowels, and 63 in all.
_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_SUFFIX_LENGTH = 5
_PREFIX_LENGTH = 58
AnyManifest = TypeVar("AnyManifest", bound=Manifest)


@dataclass
class Placement:
    waves: list[list[Manifest]]
    problems: list[Problem] = field(default_factory=list)
    replaced_namespace: str | None = None

    @property
    def manifests(self) -> list[Manifest]:
        return [manifest for wave in self.waves for manifest in wave]


def offline_scope(manifests: Sequence[Manifest]) -> namespaces.IsNamespaced:
    """Tell scopes from the package's CRDs and from what is known of built-in kinds."""
    defined = {
        resource.ref.group_kind: resource.namespaced
        for resource in resources_defined_in(manifests)
    }
    return lambda ref: defined.get(ref.group_kind, kinds.is_usually_namespaced(ref))


def with_names(manifests: Sequence[AnyManifest], seed: str) -> list[AnyManifest]:
    """Turn each generateName into a name that is the same on every try."""
    counts: dict[str, int] = {}

    def named(manifest: AnyManifest) -> AnyManifest:
        prefix = manifest.view.generate_name
        if manifest.ref.name or not prefix or manifest.ref.group_kind in kinds.UNSTORED:
            return manifest
        counts[prefix] = counts.get(prefix, 0) + 1
        digest = hashlib.sha256(f"{seed} {prefix} {counts[prefix]}".encode()).digest()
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


def distinct(
    manifests: Sequence[AnyManifest],
) -> tuple[list[AnyManifest], list[Problem]]:
    """Return the objects that can be sent, each once, and why the others cannot."""
    seen: dict[Key, AnyManifest] = {}
    chosen, problems = [], []
    for manifest in manifests:
        if reason := _refusal(manifest):
            problems.append(manifest.problem(reason))
        elif (
            manifest.ref.group_kind in kinds.UNSTORED
            or (first := seen.setdefault(manifest.ref.key, manifest)) is manifest
        ):
            chosen.append(manifest)
        elif first.body != manifest.body:
            clash = manifest.problem(f"is defined differently at {first.source}")
            problems.append(replace(clash, related=first.source))
    return chosen, problems


def place(
    manifests: Sequence[Manifest],
    is_namespaced: namespaces.IsNamespaced,
    owner: ownership.Owner,
    namespace: str | None,
    replica_policy: ReplicaPolicy,
    fallback_namespace: str = namespaces.DEFAULT,
    customized: Callable[[list[Manifest]], list[Manifest]] = list,
) -> Placement:
    placed = namespaces.assign(manifests, is_namespaced, namespace, fallback_namespace)
    chosen, problems = distinct(with_names(placed, owner.id))
    counted = map(replica_policy.applied, customized(chosen))
    labelled = (ownership.labelled(manifest, owner) for manifest in counted)
    return Placement(
        order.waves([ownership.with_tacker_label(m, owner) for m in labelled]),
        namespaces.conflicts(manifests, is_namespaced, namespace) + problems,
        namespaces.replaced(manifests, is_namespaced, namespace),
    )
