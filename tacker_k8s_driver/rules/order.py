"""The order of creation: waves, each of which can be sent concurrently."""

from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum, auto

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import Crd, RunsPods, Secret
from tacker_k8s_driver.rules import references


class Tier(IntEnum):
    DEFINITIONS = auto()
    CONFIGURATION = auto()
    # The server checks a binding against its role, and gives a claim the default
    # class, as they stand at that moment.
    BINDINGS_AND_CLAIMS = auto()
    SERVICES = auto()
    # A webhook may refuse a Pod while a resource that it names is absent.
    CUSTOM_RESOURCES_BEFORE_WORKLOADS = auto()
    WORKLOADS = auto()
    CUSTOM_RESOURCES = auto()
    REVIEWS = auto()
    INTERCEPTORS = auto()


_TIERS = {
    Tier.DEFINITIONS: {kinds.NAMESPACE.group_kind, kinds.CRD.group_kind},
    Tier.BINDINGS_AND_CLAIMS: kinds.ROLE_BINDINGS | {kinds.CLAIM.group_kind},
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
TOKEN_SECRET = "kubernetes.io/service-account-token"
_TIER_OF = {kind: tier for tier, members in _TIERS.items() for kind in members}


def tier(ref: Ref) -> Tier:
    other = Tier.CUSTOM_RESOURCES if kinds.is_custom(ref) else Tier.CONFIGURATION
    return _TIER_OF.get(ref.group_kind, other)


def _tiers(manifests: Sequence[Manifest]) -> dict[Manifest, Tier]:
    """Return the tiers of one file's objects, which are given as written."""
    tiers, workload_follows = {}, False
    for manifest in reversed(manifests):
        view, found = manifest.view, tier(manifest.ref)
        workload_follows |= isinstance(view, RunsPods)
        if found is Tier.CUSTOM_RESOURCES and workload_follows:
            found = Tier.CUSTOM_RESOURCES_BEFORE_WORKLOADS
        # A ServiceAccount's token Secret is deleted if it comes before the account.
        if isinstance(view, Secret) and view.type == TOKEN_SECRET:
            found = Tier.BINDINGS_AND_CLAIMS
        tiers[manifest] = found
    return tiers


def _provides(manifest: Manifest) -> Key:
    if isinstance(manifest.view, Crd):
        return Key(*manifest.view.defined_kind, "", "")
    return manifest.ref.key


def waves(
    manifests: Sequence[Manifest], *, as_one_file: bool = False
) -> list[list[Manifest]]:
    """Order by file, then by tier. A needed object joins the first file to need it."""
    files = defaultdict(list)
    for manifest in manifests:
        files["" if as_one_file else manifest.file].append(manifest)
    rank = {m: number for number, file in enumerate(files.values()) for m in file}
    tiers = {m: t for file in files.values() for m, t in _tiers(file).items()}
    providers = {_provides(manifest): manifest for manifest in manifests}
    # What is needed is of an earlier tier, so one pass carries a move all the way.
    for manifest in sorted(manifests, key=tiers.__getitem__, reverse=True):
        for needed in filter(None, map(providers.get, references.needs(manifest))):
            rank[needed] = min(rank[needed], rank[manifest])
    grouped = defaultdict(list)
    # An operator's webhook may want one kind to exist before the next, as a network
    # before its subnet. So custom kinds take turns, as they are first written.
    turns: dict[tuple[int, Tier, kinds.GroupKind], int] = {}
    for manifest in manifests:
        place, turn = (rank[manifest], tiers[manifest]), 0
        if kinds.is_custom(manifest.ref):
            turn = turns.setdefault((*place, manifest.ref.group_kind), len(turns))
        grouped[*place, turn].append(manifest)
    return [grouped[position] for position in sorted(grouped)]
