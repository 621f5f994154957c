"""Typed views of Kubernetes objects, as written or as the API server holds them."""

from functools import cached_property
from typing import Self

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import (
    Json,
    View,
    flag,
    mapping,
    number,
    optional_number,
    part,
    parts,
    text,
    texts,
)
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.parts import (
    ClaimTemplate,
    Condition,
    ContainerStatus,
    CrdVersion,
    Explained,
    IngressRule,
    ManagedFields,
    PodSpec,
    PolicyRule,
    Reference,
    ServicePort,
    WebhookConfig,
)


class KubeObject(View):
    """What every object has. ``view_of`` gives the subclass for its kind."""

    uid = text("metadata.uid")
    generate_name = text("metadata.generateName")
    labels = mapping("metadata.labels")
    annotations = mapping("metadata.annotations")
    created = text("metadata.creationTimestamp")
    generation = number("metadata.generation")
    resource_version = text("metadata.resourceVersion")
    is_terminating = flag("metadata.deletionTimestamp")
    deletion_grace = number("metadata.deletionGracePeriodSeconds")
    # For a Pod, this is when its grace period ends.
    deletion_time = text("metadata.deletionTimestamp")
    finalizers = texts("metadata.finalizers")
    owners = parts(Reference, "metadata.ownerReferences")
    managed_fields = parts(ManagedFields, "metadata.managedFields")
    conditions = parts(Condition, "status.conditions")
    observed_generation = optional_number("status.observedGeneration")

    @cached_property
    def ref(self) -> Ref:
        return Ref.of(self.raw)

    @cached_property
    def owner_uids(self) -> list[str]:
        return [owner.uid for owner in self.owners]

    @property
    def revision(self) -> int:
        return as_revision(self.resource_version)

    def condition(self, name: str) -> Condition:
        return next((c for c in self.conditions if c.type == name), Condition(None))

    def condition_is_true(self, name: str) -> bool:
        return self.condition(name).is_true

    def with_metadata(self, **fields: object) -> Self:
        return type(self)(self.raw | {"metadata": self.raw["metadata"] | fields})


def as_revision(resource_version: str) -> int:
    """Versions of one kind rise with time. An aggregated API may use other text."""
    return int(resource_version) if resource_version.isdecimal() else 0


class RunsPods(KubeObject):
    pod_spec = part(PodSpec, "spec.template.spec")
    pod_annotations = mapping("spec.template.metadata.annotations")
    _has_claim_templates = flag("spec.volumeClaimTemplates")

    @property
    def has_lasting_storage(self) -> bool:
        return self._has_claim_templates or self.pod_spec.has_lasting_volume


class Pod(RunsPods):
    pod_spec = part(PodSpec, "spec")
    pod_annotations = mapping("metadata.annotations")
    phase = text("status.phase")
    status = part(Explained, "status")
    init_statuses = parts(ContainerStatus, "status.initContainerStatuses")
    _main_statuses = parts(ContainerStatus, "status.containerStatuses")

    @property
    def container_statuses(self) -> list[ContainerStatus]:
        return self.init_statuses + self._main_statuses

    @property
    def restarts(self) -> int:
        return sum(status.restarts for status in self.container_statuses)

    @property
    def has_ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


class Job(RunsPods):
    is_suspended = flag("spec.suspend")
    completed = text("status.completionTime")
    seconds_to_live = optional_number("spec.ttlSecondsAfterFinished")


class CronJob(RunsPods):
    pod_spec = part(PodSpec, "spec.jobTemplate.spec.template.spec")


class Controller(RunsPods):
    """Keeps a number of Pods running."""

    replicas = number("spec.replicas")
    written_replicas = optional_number("spec.replicas")
    template = mapping("spec.template")
    is_paused = flag("spec.paused")
    min_ready_seconds = number("spec.minReadySeconds")
    updated = number("status.updatedReplicas")
    _available = optional_number("status.availableReplicas")
    _ready = number("status.readyReplicas")

    @property
    def available(self) -> int:
        # Before 1.22 a StatefulSet counted only its ready replicas.
        return self._ready if self._available is None else self._available


class Deployment(Controller):
    strategy = text("spec.strategy.type")


class StatefulSet(Controller):
    selector = mapping("spec.selector.matchLabels")
    claim_templates = parts(ClaimTemplate, "spec.volumeClaimTemplates")
    when_deleted = text("spec.persistentVolumeClaimRetentionPolicy.whenDeleted")
    when_scaled = text("spec.persistentVolumeClaimRetentionPolicy.whenScaled")
    pod_management = text("spec.podManagementPolicy")
    pods = number("status.replicas")
    first_ordinal = number("spec.ordinals.start")
    strategy = text("spec.updateStrategy.type")
    partition = number("spec.updateStrategy.rollingUpdate.partition")
    update_revision = text("status.updateRevision")


class DaemonSet(Controller):
    replicas = number("status.desiredNumberScheduled")
    updated = number("status.updatedNumberScheduled")
    strategy = text("spec.updateStrategy.type")
    # Pods that still run on a node to which no new one would be sent.
    misscheduled = number("status.numberMisscheduled")
    _available = optional_number("status.numberAvailable")


class Claim(KubeObject):
    phase = text("status.phase")
    storage_class = text("spec.storageClassName")
    volume_name = text("spec.volumeName")
    access_modes = texts("spec.accessModes")


class StorageClass(KubeObject):
    binding_mode = text("volumeBindingMode")


class Event(KubeObject, Explained):
    about = text("involvedObject.uid")
    count = number("count")


class ConfigMap(KubeObject):
    data = mapping("data")
    binary = mapping("binaryData")


class Secret(KubeObject):
    type = text("type")
    data = mapping("data")


class ServiceAccount(KubeObject):
    pull_secrets = parts(Reference, "imagePullSecrets")


class Service(KubeObject):
    cluster_ip = text("spec.clusterIP")
    _ports = parts(ServicePort, "spec.ports")
    _health_check_port = number("spec.healthCheckNodePort")

    @property
    def node_ports(self) -> list[int]:
        return [self._health_check_port, *(port.node_port for port in self._ports)]


class Ingress(KubeObject):
    rules = parts(IngressRule, "spec.rules")


class Binding(KubeObject):
    node_name = text("target.name")


class RbacRole(KubeObject):
    rules = parts(PolicyRule, "rules")


class RoleBinding(KubeObject):
    subjects = parts(Reference, "subjects")
    _role = part(Reference, "roleRef")

    @property
    def role(self) -> Ref:
        namespace = self.ref.namespace if self._role.kind == "Role" else ""
        return Ref(self.ref.api_version, self._role.kind, namespace, self._role.name)


class WebhookConfiguration(KubeObject):
    webhooks = parts(WebhookConfig, "webhooks")


class ApiService(KubeObject):
    service_namespace = text("spec.service.namespace")


class Crd(KubeObject):
    conversion = part(WebhookConfig, "spec.conversion.webhook")
    _group = text("spec.group")
    _kind = text("spec.names.kind")
    _plural = text("spec.names.plural")
    _scope = text("spec.scope")
    _versions = parts(CrdVersion, "spec.versions")
    _v1beta1_version = text("spec.version")

    @property
    def defined_kind(self) -> kinds.GroupKind:
        return self._group, self._kind

    @property
    def resources(self) -> list[kinds.Resource]:
        served = [version.name for version in self._versions if version.served]
        namespaced = self._scope != "Cluster"
        return [
            kinds.Resource(f"{self._group}/{v}", self._kind, self._plural, namespaced)
            for v in filter(None, served or [self._v1beta1_version])
        ]


_VIEWS: dict[kinds.GroupKind, type[KubeObject]] = {
    **dict.fromkeys(kinds.SCALABLE, Controller),
    **dict.fromkeys(kinds.WEBHOOKS, WebhookConfiguration),
    **dict.fromkeys(kinds.table(rbac="Role ClusterRole"), RbacRole),
    **dict.fromkeys(kinds.ROLE_BINDINGS, RoleBinding),
    **dict.fromkeys(kinds.table(networking="Ingress", extensions="Ingress"), Ingress),
    ("", "Binding"): Binding,
    kinds.SERVICE.group_kind: Service,
    kinds.API_SERVICE.group_kind: ApiService,
    kinds.CLAIM.group_kind: Claim,
    kinds.CONFIG_MAP.group_kind: ConfigMap,
    kinds.CRD.group_kind: Crd,
    kinds.CRON_JOB.group_kind: CronJob,
    kinds.DAEMON_SET.group_kind: DaemonSet,
    kinds.DEPLOYMENT.group_kind: Deployment,
    kinds.EVENT.group_kind: Event,
    kinds.JOB.group_kind: Job,
    kinds.POD.group_kind: Pod,
    kinds.SECRET.group_kind: Secret,
    kinds.SERVICE_ACCOUNT.group_kind: ServiceAccount,
    kinds.STATEFUL_SET.group_kind: StatefulSet,
    kinds.STORAGE_CLASS.group_kind: StorageClass,
}


def view_of(raw: Json) -> KubeObject:
    group = raw["apiVersion"].rpartition("/")[0]
    return _VIEWS.get((group, raw["kind"]), KubeObject)(raw)
