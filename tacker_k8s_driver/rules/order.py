"""The order of creation: waves, each of which can be sent concurrently."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum, auto

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import dig
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest


class Tier(IntEnum):
    DEFINITIONS = auto()
    CONFIGURATION = auto()
    # The server checks a binding against its role, and gives a claim the default
    # class, as they stand at that moment.
    BINDINGS_AND_CLAIMS = auto()
    SERVICES = auto()
    WORKLOADS = auto()
    CUSTOM_RESOURCES = auto()
    REVIEWS = auto()
    INTERCEPTORS = auto()


_TIERS = {
    Tier.DEFINITIONS: {kinds.NAMESPACE.group_kind, kinds.CRD.group_kind},
    Tier.BINDINGS_AND_CLAIMS: kinds.table(
        rbac="RoleBinding ClusterRoleBinding", core="PersistentVolumeClaim"
    ),
    Tier.SERVICES: kinds.table(core="Service"),
    Tier.WORKLOADS: kinds.RUN_PODS
    | kinds.table(
        autoscaling="HorizontalPodAutoscaler", networking="Ingress", core="Endpoints"
    ),
    Tier.REVIEWS: kinds.UNSTORED,
    Tier.INTERCEPTORS: kinds.WEBHOOKS
    | {kinds.API_SERVICE.group_kind}
    | kinds.table(
        admissionregistration="ValidatingAdmissionPolicyBinding "
        "MutatingAdmissionPolicyBinding"
    ),
}
_TIER_OF = {kind: tier for tier, members in _TIERS.items() for kind in members}


def tier(ref: Ref) -> Tier:
    other = Tier.CUSTOM_RESOURCES if kinds.is_custom(ref) else Tier.CONFIGURATION
    return _TIER_OF.get(ref.group_kind, other)


def _tier_of(manifest: Manifest) -> Tier:
    # A ServiceAccount's token Secret is deleted if it comes before the account.
    if dig(manifest.body, "type") == "kubernetes.io/service-account-token":
        return Tier.BINDINGS_AND_CLAIMS
    return tier(manifest.ref)


def _provides(manifest: Manifest) -> Key:
    if kinds.is_a(manifest.ref, kinds.CRD):
        return Key(*kinds.kind_defined_by(manifest.body), "", "")
    return manifest.ref.key


def _needs(manifest: Manifest) -> Iterator[Key]:
    """Yield what the server insists on before it creates the object."""
    ref = manifest.ref
    if ref.namespace:
        yield kinds.NAMESPACE.within("", ref.namespace).key
    if kinds.is_custom(ref):
        yield ref.within("").key
    if kinds.is_a(ref, kinds.POD):
        spec = kinds.pod_spec(manifest.body)
        account = spec.get("serviceAccountName") or spec.get("serviceAccount")
        yield kinds.SERVICE_ACCOUNT.within(ref.namespace, str(account or "default")).key
        yield kinds.PRIORITY_CLASS.within("", str(spec.get("priorityClassName"))).key
        yield Key("node.k8s.io", "RuntimeClass", "", str(spec.get("runtimeClassName")))


def waves(manifests: Sequence[Manifest]) -> list[list[Manifest]]:
    """Order by file, then by tier. A needed object joins the first file to need it."""
    files = {f: rank for rank, f in enumerate(dict.fromkeys(m.file for m in manifests))}
    rank = {manifest: files[manifest.file] for manifest in manifests}
    providers = {_provides(manifest): manifest for manifest in manifests}
    # What is needed is of an earlier tier, so one pass carries a move all the way.
    for manifest in sorted(manifests, key=_tier_of, reverse=True):
        for needed in filter(None, map(providers.get, _needs(manifest))):
            rank[needed] = min(rank[needed], rank[manifest])
    grouped = defaultdict(list)
    for manifest in manifests:
        grouped[rank[manifest], _tier_of(manifest)].append(manifest)
    return [grouped[position] for position in sorted(grouped)]
