"""Misspelt kinds and request keys, as far as they can be told without a cluster."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, dig, each
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import Crd
from tacker_k8s_driver.model.problems import Problem
from tacker_k8s_driver.package.checks import likely_meant
from tacker_k8s_driver.package.request import FILES

# The kinds of Kubernetes 1.17 to 1.36. A newer one draws only a warning.
BUILT_IN_KINDS = frozenset(kinds.NOT_CREATABLE) | kinds.table(
    core="Binding ConfigMap Endpoints Event LimitRange Namespace Node "
    "PersistentVolume PersistentVolumeClaim Pod PodTemplate ReplicationController "
    "ResourceQuota Secret Service ServiceAccount",
    admissionregistration="MutatingAdmissionPolicy MutatingAdmissionPolicyBinding "
    "MutatingWebhookConfiguration ValidatingAdmissionPolicy "
    "ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    apiextensions="CustomResourceDefinition",
    apiregistration="APIService",
    apps="ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    authentication="SelfSubjectReview TokenReview",
    authorization="LocalSubjectAccessReview SelfSubjectAccessReview "
    "SelfSubjectRulesReview SubjectAccessReview",
    autoscaling="HorizontalPodAutoscaler",
    batch="CronJob Job",
    certificates="CertificateSigningRequest ClusterTrustBundle PodCertificateRequest",
    coordination="Lease LeaseCandidate",
    discovery="EndpointSlice",
    events="Event",
    extensions="DaemonSet Deployment Ingress NetworkPolicy PodSecurityPolicy "
    "ReplicaSet",
    flowcontrol="FlowSchema PriorityLevelConfiguration",
    internal="StorageVersion",
    networking="IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR",
    node="RuntimeClass",
    policy="PodDisruptionBudget PodSecurityPolicy",
    rbac="ClusterRole ClusterRoleBinding Role RoleBinding",
    resource="DeviceClass DeviceTaintRule ResourceClaim ResourceClaimTemplate "
    "ResourcePoolStatusRequest ResourceSlice",
    scheduling="PodGroup PriorityClass Workload",
    storage="CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment "
    "VolumeAttributesClass",
    storagemigration="StorageVersionMigration",
)
_REQUEST_KEYS = (
    "additionalParams",
    "extManagedVirtualLinks",
    "extVirtualLinks",
    "flavourId",
    "instantiationLevelId",
    "localizationLanguage",
    "vimConnectionInfo",
)
_PARAMETERS = (
    FILES,
    "adopt",
    "create_namespace",
    "customize",
    "delete_timeout",
    "failure_grace",
    "helm_replica_values",
    "keep_data",
    "namespace",
    "on_drift",
    "ready_timeout",
    "release_name",
    "run_tests",
    "use_helm",
    "using_helm_install_param",
    "vdu_mapping",
)
_SITE_RELEASE_KEYS = (
    "helmchartversion",
    "helmrepo_secret",
    "helmvalues",
    "helmvalues_files",
    "helmvalues_from",
)
_RELEASE_KEYS = (
    *_SITE_RELEASE_KEYS,
    "exthelmchart",
    "exthelmrepo_url",
    "helmchartfile_path",
    "helmchartname",
    "helmparameter",
    "helmreleasename",
    "helmrepositoryname",
)
_MAPPING_KEYS = ("helmreleasename", "kind", "name")


class _KnownKinds:
    """Those of Kubernetes, and those of the package's own CRDs."""

    def __init__(self, manifests: Sequence[Manifest]) -> None:
        crds = (m.view for m in manifests if isinstance(m.view, Crd))
        self._all = BUILT_IN_KINDS | {crd.defined_kind for crd in crds}
        self._spelt = {(group, kind.lower()): kind for group, kind in self._all}

    def __contains__(self, ref: Ref) -> bool:
        return ref.group_kind in self._all

    def correction(self, ref: Ref) -> str | None:
        """Return what to write, if no cluster can have the kind as it is written."""
        if ref in self:
            return None
        written = ref.kind.lower()
        for singular in (written, written.removesuffix("s")):
            if kind := self._spelt.get((ref.group, singular)):
                return f"write kind: {kind}"
        if kinds.is_custom(ref):
            return None
        homes = sorted(
            (group, kind)
            for group, kind in BUILT_IN_KINDS
            if kind.lower() == written and group != "extensions"
        )
        if homes:
            group, kind = homes[0]
            return f"{kind} is in the API group {group or 'of apiVersion v1'}"
        return None


def wrong_kinds(manifests: Sequence[Manifest]) -> Iterator[Problem]:
    known = _KnownKinds(manifests)
    for manifest in manifests:
        ref = manifest.ref
        if fix := known.correction(ref):
            yield manifest.problem(f"{ref.api_version} has no kind {ref.kind}; {fix}")


def unknown_kinds(manifests: Sequence[Manifest]) -> Iterator[Problem]:
    """Yield kinds of Kubernetes' own groups that only a newer release could have."""
    known = _KnownKinds(manifests)
    for manifest in manifests:
        ref = manifest.ref
        if kinds.is_custom(ref) or ref in known or known.correction(ref):
            continue
        siblings = [kind for group, kind in BUILT_IN_KINDS if group == ref.group]
        reason = f"{ref.api_version} is not known to have a kind {ref.kind}"
        if likely := likely_meant(ref.kind, siblings):
            reason += f"; did you mean {likely}?"
        yield manifest.problem(reason)


def _near_miss(at: str, likely: str) -> Problem:
    return Problem(f"is not read by the driver; did you mean {likely}?", subject=at)


def _misspelt(mapping: Any, known: Sequence[str], at: str) -> Iterator[Problem]:
    for key in mapping if isinstance(mapping, dict) else ():
        likely = None if key in known else likely_meant(key, known)
        if likely and likely not in mapping:
            yield _near_miss(f"{at}{key}", likely)


def misspelt_site_keys(params: Mapping[str, Any]) -> Iterator[Problem]:
    """Yield the near misses that would deploy a site with another's settings.

    An instantiate refuses only these, since it has always ignored other keys.
    """
    for key in params:
        if key != "customize" and key.lower() in ("customize", "customise"):
            yield _near_miss(f"additionalParams.{key}", "customize")
    for index, release in enumerate(each(dict(params), "using_helm_install_param")):
        at = f"additionalParams.using_helm_install_param[{index}]."
        for key in (key for key in release if key not in _RELEASE_KEYS):
            likely = likely_meant(key, _RELEASE_KEYS)
            if likely and likely in _SITE_RELEASE_KEYS:
                yield _near_miss(f"{at}{key}", likely)


def misspelt_keep_data(params: Mapping[str, Any]) -> Iterator[Problem]:
    """A terminate that ignored a near miss would delete the data."""
    for key in params:
        if key != "keep_data" and likely_meant(key, ["keep_data"]):
            yield _near_miss(f"additionalParams.{key}", "keep_data")


def misspelt_keys(request: Json) -> Iterator[Problem]:
    """Yield only keys that are like ours, as management drivers have their own."""
    params = request.get("additionalParams")
    yield from _misspelt(request, _REQUEST_KEYS, "")
    yield from _misspelt(params, _PARAMETERS, "additionalParams.")
    for index, release in enumerate(each(params, "using_helm_install_param")):
        at = f"additionalParams.using_helm_install_param[{index}]."
        yield from _misspelt(release, _RELEASE_KEYS, at)
    vdus = dig(params, "vdu_mapping")
    for vdu, entry in vdus.items() if isinstance(vdus, dict) else ():
        at = f"additionalParams.vdu_mapping.{vdu}."
        yield from _misspelt(entry, _MAPPING_KEYS, at)
