"""Instantiate, and its retry: create what is missing, and correct what a try left."""

from dataclasses import dataclass

from tacker_k8s_driver.engine import claims, releases
from tacker_k8s_driver.engine.converge import Convergence
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import raise_if_any
from tacker_k8s_driver.operations.instance import Attempt, ErrorPoint, VnfInstance
from tacker_k8s_driver.rules.changes import Policy, Prune
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.vnfcs import PodSnapshot
from tacker_k8s_driver.sources.cnf import Cnf
from tacker_k8s_driver.sources.stage import Stage

# With a failure certain, a cluster that does not answer is not waited for long.
_SECONDS_FOR_MORE_PROBLEMS = 15


@dataclass(frozen=True)
class Deployed:
    refs: list[Ref]
    snapshot: PodSnapshot


def policy(attempt: Attempt = Attempt.FIRST) -> Policy:
    """A retry leaves what somebody has mended by hand since the failure."""
    scope = Scope.DRIFT if attempt is Attempt.FIRST else Scope.OUR_FIELDS
    return Policy(
        scope, Prune.DROPPED, is_fresh=True, reruns_failed=True, replace_immutable=True
    )


def prepare(instance: VnfInstance) -> Cnf:
    """Read the files, and fail without the cluster if none can be read."""
    instance.reach(ErrorPoint.AT_CLUSTER)
    cnf = instance.cnf()
    if not cnf.contents.manifests:
        raise_if_any(cnf.contents.problems)
    return cnf


def bring_up(op: Operation, stages: list[Stage], allowed: Policy) -> Deployed:
    convergence = Convergence(op, stages, allowed)
    change_set = convergence.check()
    try:
        convergence.apply(change_set)
    finally:
        claims.record_made(op, convergence.waiter.cache)
    return Deployed(convergence.refs, convergence.waiter.snapshot())


def deploy(op: Operation, cnf: Cnf, attempt: Attempt = Attempt.FIRST) -> Deployed:
    if cnf.contents.problems:
        op.deadline.extend(min(_SECONDS_FOR_MORE_PROBLEMS - op.deadline.remaining, 0))
    releases.take_over(op)
    return bring_up(op, cnf.to_install(op.context), policy(attempt))


def record(instance: VnfInstance, cnf: Cnf, deployed: Deployed) -> list[Ref]:
    # The wait has just seen the Pods, so no request that could fail is needed.
    instance.set_vnfcs(deployed.snapshot, cnf.replica_policy)
    instance.log.info("%d objects are ready", len(deployed.refs))
    return deployed.refs


def run(instance: VnfInstance, cnf: Cnf, attempt: Attempt) -> list[Ref]:
    instance.reach(ErrorPoint.AT_CLUSTER)
    instance.set_namespace(cnf.namespace)
    with instance.operation("ready_timeout") as op:
        deployed = deploy(op, cnf, attempt)
    return record(instance, cnf, deployed)
