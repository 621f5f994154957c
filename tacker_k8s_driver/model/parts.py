"""Typed views of the parts that Kubernetes objects are made of."""

from tacker_k8s_driver.model.fields import (
    Field,
    View,
    flag,
    mapping,
    number,
    part,
    parts,
    text,
    texts,
)


class Explained(View):
    """A condition, an event or a state: anything with a reason and a message."""

    reason = text("reason")
    message = text("message")

    @property
    def explanation(self) -> str:
        return ": ".join(filter(None, (self.reason, self.message)))


class Condition(Explained):
    type = text("type")
    # Some operators write a boolean.
    status = Field("status", lambda value: "" if value is None else str(value))
    last_transition = text("lastTransitionTime")

    @property
    def is_true(self) -> bool:
        return self.status == "True"


class Reference(View):
    """An owner, a binding's subject or role, or a Secret that a Pod names."""

    uid = text("uid")
    kind = text("kind")
    namespace = text("namespace")
    name = text("name")


class ManagedFields(View):
    manager = text("manager")
    fields = mapping("fieldsV1")


class Termination(Explained):
    exit_code = number("exitCode")


class ContainerStatus(View):
    name = text("name")
    image = text("image")
    ready = flag("ready")
    restarts = number("restartCount")
    state = mapping("state")
    waiting = part(Explained, "state.waiting")
    terminated = part(Termination, "state.terminated")
    last_terminated = part(Termination, "lastState.terminated")


class _Source(View):
    name = text("name")
    secret_name = text("secretName")
    claim_name = text("claimName")
    optional = flag("optional")


_KIND_OF_SOURCE = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), "Secret"),
    "persistentVolumeClaim": "PersistentVolumeClaim",
}


class Volume(View):
    projected = parts(View, "projected.sources")
    image = text("image.reference")


class _Variable(View):
    value_from = part(View, "valueFrom")


class _ContainerPort(View):
    container_port = number("containerPort")
    host_port = number("hostPort")
    protocol = text("protocol")


class Container(View):
    image = text("image")
    ports = parts(_ContainerPort, "ports")
    env = parts(_Variable, "env")
    env_from = parts(View, "envFrom")


class PodSpec(View):
    node_name = text("nodeName")
    restart_policy = text("restartPolicy")
    grace = number("terminationGracePeriodSeconds")
    has_host_network = flag("hostNetwork")
    priority_class = text("priorityClassName")
    runtime_class = text("runtimeClassName")
    mounts_token = Field("automountServiceAccountToken", lambda v: v is not False)
    pull_secrets = parts(Reference, "imagePullSecrets")
    containers = parts(Container, "containers")
    init_containers = parts(Container, "initContainers")
    volumes = parts(Volume, "volumes")
    _account = text("serviceAccountName")
    _deprecated_account = text("serviceAccount")

    @property
    def service_account(self) -> str:
        return self._account or self._deprecated_account or "default"

    def sources(self, *, required_only: bool = False) -> list[tuple[str, str]]:
        """Return the kind and name of each ConfigMap, Secret and claim that it uses."""
        holders: list[View] = [*self.volumes]
        holders += [source for volume in self.volumes for source in volume.projected]
        for container in self.init_containers + self.containers:
            holders += container.env_from
            holders += [variable.value_from for variable in container.env]
        found = []
        for holder in holders:
            for key in holder.raw.keys() & _KIND_OF_SOURCE.keys():
                source = _Source(holder.raw[key])
                name = source.name or source.secret_name or source.claim_name
                if name and not (required_only and source.optional):
                    found.append((_KIND_OF_SOURCE[key], name))
        return list(dict.fromkeys(found))

    @property
    def host_ports(self) -> list[tuple[str, int]]:
        """The protocol and number of each port that it takes on its node."""
        ports = (port for container in self.containers for port in container.ports)
        return [
            (port.protocol or "TCP", port.host_port or port.container_port)
            for port in ports
            if port.host_port or self.has_host_network
        ]

    @property
    def claim_names(self) -> list[str]:
        return [n for kind, n in self.sources() if kind == "PersistentVolumeClaim"]

    @property
    def has_lasting_volume(self) -> bool:
        kinds = {"persistentVolumeClaim", "hostPath", "nfs", "iscsi", "cephfs", "rbd"}
        return any(kinds & volume.raw.keys() for volume in self.volumes)


class ClaimTemplate(View):
    name = text("metadata.name")
    annotations = mapping("metadata.annotations")


class ServicePort(View):
    node_port = number("nodePort")


class IngressRule(View):
    host = text("host")


class CrdVersion(View):
    name = text("name")
    served = flag("served")


class PolicyRule(View):
    api_groups = texts("apiGroups")
    resources = texts("resources")
    verbs = texts("verbs")


class WebhookConfig(View):
    service_namespace = text("clientConfig.service.namespace")
