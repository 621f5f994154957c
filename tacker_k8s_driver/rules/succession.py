"""What a pruned object holds that its successor needs, and what Pods still need."""

from collections.abc import Collection, Iterable, Mapping

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import dig
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import (
    Controller,
    Ingress,
    KubeObject,
    Pod,
    RunsPods,
    Service,
)
from tacker_k8s_driver.rules import references


def held_by(obj: KubeObject | None, sharable: Collection[Key] = ()) -> set[object]:
    """Return the ports, addresses, routes and claims that no second object can have.

    ``sharable`` has the claims that Pods on several nodes may mount.
    """
    if isinstance(obj, Service):
        taken = {*obj.node_ports, obj.cluster_ip}
        return {("Service", one) for one in taken - {0, "", "None"}}
    if isinstance(obj, Ingress):
        return {("Ingress", rule.host) for rule in obj.rules}
    if isinstance(obj, Controller | Pod):
        names = obj.pod_spec.claim_names
        claims = (kinds.CLAIM.within(obj.ref.namespace, name).key for name in names)
        return {*obj.pod_spec.host_ports, *(k for k in claims if k not in sharable)}
    return set()


def scaled_by(obj: KubeObject) -> Key | None:
    """Return the workload of an autoscaler, such as Kubernetes' own or KEDA's."""
    target = dig(obj.raw, "spec", "scaleTargetRef")
    if not isinstance(target, dict):
        return None
    version = target.get("apiVersion", "apps/v1")
    kind = target.get("kind", "Deployment")
    return Ref(str(version), str(kind), obj.ref.namespace, str(target.get("name"))).key


def is_named_in(refusal: str, ref: Ref) -> bool:
    words = (word.strip("\"'`.,:;()[]") for word in refusal.split())
    return any(word.rpartition("/")[2] == ref.name for word in words)


def can_be_needed(ref: Ref) -> bool:
    return kinds.is_a(ref, kinds.CONFIG_MAP, kinds.SECRET, kinds.SERVICE_ACCOUNT)


def _needs(obj: RunsPods, *, required_only: bool) -> list[Key]:
    spec, here = obj.pod_spec, obj.ref.namespace
    keys = references.used_by_pods(obj, required_only=required_only)
    keys.append(kinds.SERVICE_ACCOUNT.within(here, spec.service_account).key)
    if not required_only:
        keys += [kinds.SECRET.within(here, s.name).key for s in spec.pull_secrets]
    return keys


def still_needed(
    workloads: Iterable[RunsPods], outdated_pods: Iterable[Pod]
) -> Mapping[Key, str]:
    """Return what the desired workloads and the Pods that remain use, with the user.

    A package that drops an object and leaves an optional use of it means it to go.
    """
    users = [(obj, True) for obj in workloads] + [(pod, False) for pod in outdated_pods]
    return {
        key: f"{user.ref.kind} {user.ref.name} still uses it"
        for user, is_desired in users
        for key in _needs(user, required_only=is_desired)
    }
