"""What is known of kinds without asking a cluster."""

from dataclasses import dataclass

from tacker_k8s_driver.model.keys import Ref

GroupKind = tuple[str, str]

POD = Ref("v1", "Pod")
CLAIM = Ref("v1", "PersistentVolumeClaim")
EVENT = Ref("v1", "Event")
NAMESPACE = Ref("v1", "Namespace")
CONFIG_MAP = Ref("v1", "ConfigMap")
SERVICE = Ref("v1", "Service")
SECRET = Ref("v1", "Secret")
SERVICE_ACCOUNT = Ref("v1", "ServiceAccount")
DAEMON_SET = Ref("apps/v1", "DaemonSet")
DEPLOYMENT = Ref("apps/v1", "Deployment")
REPLICA_SET = Ref("apps/v1", "ReplicaSet")
REVISION = Ref("apps/v1", "ControllerRevision")
STATEFUL_SET = Ref("apps/v1", "StatefulSet")
JOB = Ref("batch/v1", "Job")
CRON_JOB = Ref("batch/v1", "CronJob")
CRD = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition")
API_SERVICE = Ref("apiregistration.k8s.io/v1", "APIService")
PRIORITY_CLASS = Ref("scheduling.k8s.io/v1", "PriorityClass")
STORAGE_CLASS = Ref("storage.k8s.io/v1", "StorageClass")


def table(**kinds_by_group: str) -> frozenset[GroupKind]:
    """Build a set from short group names and kinds parted by spaces."""
    return frozenset(
        (_FULL_GROUP[group], kind)
        for group, kinds in kinds_by_group.items()
        for kind in kinds.split()
    )


_FULL_GROUP = {"core": "", "rbac": "rbac.authorization.k8s.io"}
_FULL_GROUP |= {g: g for g in ("apps", "autoscaling", "batch", "extensions", "policy")}
_FULL_GROUP |= {g: f"{g}.apiserver.k8s.io" for g in ("flowcontrol", "internal")}
_FULL_GROUP |= {
    group: f"{group}.k8s.io"
    for group in (
        *("admissionregistration", "apiextensions", "apiregistration"),
        *("authentication", "authorization", "certificates", "coordination"),
        *("discovery", "events", "networking", "node", "resource", "scheduling"),
        *("storage", "storagemigration"),
    )
}
BUILT_IN_GROUPS = frozenset(_FULL_GROUP.values())

SCALABLE = table(apps="Deployment ReplicaSet StatefulSet", core="ReplicationController")
# Their Pods are the instance's VNFCs.
WORKLOADS = SCALABLE | table(apps="DaemonSet", core="Pod")
RUN_PODS = WORKLOADS | table(batch="Job CronJob")
WEBHOOKS = table(
    admissionregistration="MutatingWebhookConfiguration ValidatingWebhookConfiguration"
)
ROLE_BINDINGS = table(rbac="RoleBinding ClusterRoleBinding")
STORAGE = table(core="PersistentVolume PersistentVolumeClaim")
# No cluster serves this kind. In an inventory it stands for a Helm release.
RELEASE = Ref("helm.sh/v3", "Release")
# The server answers these and stores nothing.
UNSTORED = table(
    core="Binding",
    authentication="TokenReview SelfSubjectReview",
    authorization="LocalSubjectAccessReview SelfSubjectAccessReview "
    "SelfSubjectRulesReview SubjectAccessReview",
)
_PART_OF_A_POD = "is a part of a Pod and has no endpoint of its own; move it into a Pod"
NOT_CREATABLE = {
    ("", "Container"): f"a Container {_PART_OF_A_POD}",
    ("", "Volume"): f"a Volume {_PART_OF_A_POD}",
    ("", "ComponentStatus"): "a ComponentStatus is read-only and cannot be created",
}
# For use offline; a cluster's discovery has the last word.
_CLUSTER_SCOPED = WEBHOOKS | table(
    core="ComponentStatus Namespace Node PersistentVolume",
    admissionregistration="MutatingAdmissionPolicy MutatingAdmissionPolicyBinding "
    "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
    apiextensions="CustomResourceDefinition",
    apiregistration="APIService",
    authentication="SelfSubjectReview TokenReview",
    authorization="SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview",
    certificates="CertificateSigningRequest ClusterTrustBundle",
    flowcontrol="FlowSchema PriorityLevelConfiguration",
    networking="IngressClass IPAddress ServiceCIDR",
    node="RuntimeClass",
    policy="PodSecurityPolicy",
    rbac="ClusterRole ClusterRoleBinding",
    resource="DeviceClass ResourceSlice",
    scheduling="PriorityClass",
    storage="CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
)


@dataclass(frozen=True)
class Resource:
    """A kind as one version of an API serves it."""

    api_version: str
    kind: str
    plural: str
    namespaced: bool
    verbs: frozenset[str] = frozenset(("create", "delete", "get", "list", "watch"))

    @property
    def ref(self) -> Ref:
        return Ref(self.api_version, self.kind)


def is_a(ref: Ref, *examples: Ref) -> bool:
    return any(ref.kind == e.kind and ref.group == e.group for e in examples)


def is_custom(ref: Ref) -> bool:
    return ref.group not in BUILT_IN_GROUPS


def is_shared(ref: Ref) -> bool:
    """Say whether several instances may define the object and all use it."""
    return is_a(ref, NAMESPACE, CRD) or (
        is_a(ref, SERVICE_ACCOUNT) and ref.name == "default"
    )


def holds_data(ref: Ref) -> bool:
    """Say whether deleting the object may destroy what no package can bring back."""
    return ref.group_kind in STORAGE or is_shared(ref)


def is_usually_namespaced(ref: Ref) -> bool:
    return ref.group_kind not in _CLUSTER_SCOPED
