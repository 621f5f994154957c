"""What goes with an object, what must outlive it, and why something will not go."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import (
    Crd,
    Job,
    KubeObject,
    Pod,
    RbacRole,
    RunsPods,
    StatefulSet,
)
from tacker_k8s_driver.rules import order, ownership, references
from tacker_k8s_driver.rules.ownership import Record, Role

_OPERATORS_MAKE = (
    *(kinds.POD, kinds.REPLICA_SET, kinds.DEPLOYMENT),
    *(kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.JOB),
    *(kinds.CONFIG_MAP, kinds.SECRET, kinds.SERVICE),
)
_LIMIT_OTHERS = kinds.table(core="LimitRange ResourceQuota", networking="NetworkPolicy")
_STATEFUL_POD = "statefulset.kubernetes.io/pod-name"


def dependent_kinds(ref: Ref) -> Iterator[tuple[Ref, bool]]:
    """Yield the kinds that an object may own, and whether they must be visible."""
    if kinds.is_custom(ref) and ref.namespace:
        yield from ((kind, False) for kind in _OPERATORS_MAKE)
    if ref.group_kind in kinds.RUN_PODS:
        yield kinds.POD, True
    if kinds.is_a(ref, kinds.DEPLOYMENT):
        yield kinds.REPLICA_SET, True
    if kinds.is_a(ref, kinds.CRON_JOB):
        yield kinds.JOB, True
    if kinds.is_a(ref, kinds.STATEFUL_SET):
        yield kinds.CLAIM, True
    if kinds.is_a(ref, kinds.STATEFUL_SET, kinds.DAEMON_SET):
        yield kinds.REVISION, False


def is_terminating_within(obj: KubeObject, grace: int | None) -> bool:
    """Say whether another delete would change nothing."""
    return obj.is_terminating and (grace is None or obj.deletion_grace <= grace)


def has_fixed_name(pod: Pod) -> bool:
    """Say whether the Pod that replaces this one will have the same name."""
    return not pod.generate_name or _STATEFUL_POD in pod.labels


def outlasts_heal(record: Record, obj: KubeObject | None) -> bool:
    if isinstance(obj, Job) and record.role is Role.OBJECT:
        return obj.condition_is_true("Complete")
    return record.role is Role.HOOK or kinds.is_custom(record.ref)


def is_claim_of(ref: Ref, workloads: Iterable[RunsPods]) -> bool:
    return kinds.is_a(ref, kinds.CLAIM) and any(
        ref.key in references.used_by_pods(workload)
        or (isinstance(workload, StatefulSet) and ownership.template_of(ref, workload))
        for workload in workloads
    )


def _may_manage(
    account: Ref, groups: set[str], package: Mapping[Key, KubeObject]
) -> bool:
    if account.name != "default" and account.key not in package:
        return True  # its rights were given elsewhere
    for binding in references.bindings_of(account, package.values()):
        role = package.get(binding.role.key)
        if not isinstance(role, RbacRole) or any(
            {"*", *groups}.intersection(r.api_groups) for r in role.rules
        ):
            return True
    return False


def possible_operators(
    resources: Collection[Ref], package: Mapping[Key, KubeObject]
) -> set[Key]:
    """Return the workloads that may be needed to see these custom resources go.

    ``package`` has the instance's workloads, accounts, roles, bindings and CRDs.
    """
    groups = {ref.group for ref in resources}
    with_token = [
        obj
        for obj in package.values()
        if isinstance(obj, RunsPods) and obj.pod_spec.mounts_token
    ]
    entitled = {
        obj.ref.key
        for obj in with_token
        if _may_manage(
            kinds.SERVICE_ACCOUNT.within(
                obj.ref.namespace, obj.pod_spec.service_account
            ),
            groups,
            package,
        )
    }
    defined = {o.defined_kind[0] for o in package.values() if isinstance(o, Crd)}
    if entitled or not groups & defined:
        return entitled
    # A package that brings the CRD brings its operator, and nothing says which it
    # is. A Pod that names a resource in an annotation is one of its users.
    names = {ref.name for ref in resources}
    return {
        obj.ref.key
        for obj in with_token
        if not names.intersection(map(str, obj.pod_annotations.values()))
    }


def may_block(ref: Ref) -> bool:
    """Say whether an object can keep others from being written or becoming ready."""
    return order.tier(ref) is order.Tier.INTERCEPTORS or ref.group_kind in _LIMIT_OTHERS


def why_it_stays(obj: KubeObject) -> str:
    reasons = []
    if obj.finalizers:
        reasons.append(f"held by finalizer {', '.join(obj.finalizers)}")
    if kinds.is_a(obj.ref, kinds.NAMESPACE):
        reasons += [c.message for c in obj.conditions if c.is_true]
    if not reasons and isinstance(obj, Pod) and (node := obj.pod_spec.node_name):
        reasons.append(f"node {node} has not reported its containers stopped")
    return "; ".join(reasons) or "it is still terminating"
