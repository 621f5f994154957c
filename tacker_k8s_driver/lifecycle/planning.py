"""Makes the plan for a package on one cluster."""

from dataclasses import dataclass, field

from tacker_k8s_driver.lifecycle.operation import Operation
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.package.reader import Contents
from tacker_k8s_driver.rules import namespaces, redaction
from tacker_k8s_driver.rules.plan import Plan, make_plan, offline_scope
from tacker_k8s_driver.rules.replicas import ReplicaPolicy


@dataclass(frozen=True)
class Package:
    """What a request asks for, read but not yet checked against a cluster."""

    contents: Contents
    namespace: str | None = None
    replica_policy: ReplicaPolicy = field(default_factory=ReplicaPolicy)
    fallback_namespace: str = namespaces.DEFAULT


def _refusal(op: Operation, ref: Ref) -> str | None:
    resource = op.cluster.discovery.find(ref)
    if ref.group_kind in kinds.NOT_CREATABLE:
        return None  # the plan has said why
    if not resource:
        return op.cluster.discovery.why_unknown(ref)
    return None if "create" in resource.verbs else "this kind is read-only"


def learn_kinds(op: Operation, manifests: list[Manifest]) -> namespaces.IsNamespaced:
    discovery = op.cluster.discovery
    op.cluster.redactor.add(
        v for m in manifests for v in redaction.secret_values(m.body)
    )
    discovery.expect(kinds.resources_defined_in(manifests))
    discovery.load(manifest.ref for manifest in manifests)
    guess = offline_scope(manifests)
    return lambda ref: (
        found.namespaced if (found := discovery.find(ref)) else guess(ref)
    )


def without_unknown_kinds(op: Operation, plan: Plan) -> Plan:
    """Move what the cluster cannot create from the waves to the problems."""
    all_kinds = {manifest.ref.within("") for manifest in plan.manifests}
    refusals = {kind: why for kind in all_kinds if (why := _refusal(op, kind))}
    refused = {
        m: why for m in plan.manifests if (why := refusals.get(m.ref.within("")))
    }
    waves = [[m for m in wave if m not in refused] for wave in plan.waves]
    problems = [*plan.problems, *(m.problem(why) for m, why in refused.items())]
    return Plan([wave for wave in waves if wave], problems, plan.replaced_namespace)


def plan_for(op: Operation, package: Package) -> Plan:
    manifests = package.contents.manifests
    plan = make_plan(
        manifests,
        learn_kinds(op, manifests),
        op.owner,
        package.namespace,
        package.replica_policy,
        package.fallback_namespace,
    )
    plan.problems[:0] = package.contents.problems
    if old := plan.replaced_namespace:
        op.log.info("The request's namespace %s replaces %s", package.namespace, old)
    return without_unknown_kinds(op, plan)
