"""Instantiate: plan, look, record, create, and wait until all is ready."""

from dataclasses import dataclass

from tacker_k8s_driver.lifecycle import claims, planning
from tacker_k8s_driver.lifecycle.creation import Creation
from tacker_k8s_driver.lifecycle.operation import Operation
from tacker_k8s_driver.lifecycle.preflight import Preflight
from tacker_k8s_driver.lifecycle.watching import ReadinessWaiter
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.rules.plan import Plan
from tacker_k8s_driver.rules.vnfcs import Vnfc

# With a failure certain, a cluster that does not answer is not waited for long.
_SECONDS_FOR_MORE_PROBLEMS = 15


@dataclass(frozen=True)
class Deployed:
    refs: list[Ref]
    members: list[Vnfc]


def check(op: Operation, plan: Plan, watch: ReadinessWaiter) -> Preflight:
    """Raise with every problem that can be known before a write."""
    stored = [m for m in plan.stored if op.cluster.discovery.serves(m.ref)]
    for manifest in stored:
        if not kinds.is_a(manifest.ref, kinds.CRD):  # it may not be ours to watch
            watch.prepare(manifest.body)
    preflight = Preflight(op, plan).run()
    raise_if_any(plan.problems + preflight.problems)
    watch.informer.wait_for_sync()
    return preflight


def plan_and_check(
    op: Operation, package: planning.Package, watch: ReadinessWaiter
) -> tuple[Plan, Preflight]:
    known = package.contents.problems
    if known:
        op.deadline.extend(min(_SECONDS_FOR_MORE_PROBLEMS - op.deadline.remaining, 0))
    try:
        plan = planning.plan_for(op, package)
    except DriverError as error:
        raise DriverError(*known, *error.problems) from None
    return plan, check(op, plan, watch)


def finish(op: Operation, watch: ReadinessWaiter, refs: list[Ref]) -> Deployed:
    try:
        watch.until_ready()
    finally:
        sets = (s for s in watch.view.of_kind(kinds.STATEFUL_SET) if op.owns(s))
        op.inventory.write(claims.newly_made(op, watch.view, sets))
    return Deployed(refs, watch.members())


def instantiate(op: Operation, package: planning.Package) -> Deployed:
    watch = ReadinessWaiter(op)
    plan, preflight = plan_and_check(op, package, watch)
    Creation(op, watch, preflight.standing).run(plan.waves)
    return finish(op, watch, [manifest.ref for manifest in plan.stored])
