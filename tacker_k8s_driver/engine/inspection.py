"""Reads what it takes to judge some objects, or to see them go."""

import time
from collections.abc import Iterable, Sequence

from tacker_k8s_driver.engine import wait
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.kube.reflector import Subscription
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.rules import deletion, readiness
from tacker_k8s_driver.rules.cache import ObjectCache

# Instances that share a namespace may share its lists too.
KnownLists = dict[Ref, list[KubeObject]]


def subscription_to(kind: Ref) -> Subscription:
    """For a deletion, which needs little more than owners and finalizers."""
    is_telling = kinds.is_a(kind, kinds.POD, kinds.NAMESPACE)
    return Subscription(kind, metadata_only=not is_telling)


def follow_dependents(op: Operation, refs: Iterable[Ref]) -> set[Ref]:
    """Start to follow what may depend on these objects, and return those kinds."""
    followed = set()
    for owner in {ref.within(ref.namespace) for ref in refs}:
        for kind, required in deletion.dependent_kinds(owner):
            followed.add(here := kind.within(owner.namespace))
            op.deletion_informer.follow(subscription_to(here), required=required)
    return followed


def surroundings(
    op: Operation, objects: Sequence[KubeObject], known: KnownLists | None = None
) -> ObjectCache:
    """Return them with their Pods and, if one is not ready, what may explain that."""
    cache, lists = ObjectCache(), {} if known is None else known

    def list_once(wanted: Subscription) -> list[KubeObject]:
        if wanted.kind not in lists:
            lists[wanted.kind] = op.cluster.find_all(
                wanted.kind, fieldSelector=wanted.fields
            )
        return lists[wanted.kind]

    needs = [need for obj in objects for need in wait.evidence_on(obj)]
    required = {wanted for wanted, is_required in needs if is_required}
    for listed in [*op.cluster.gather(list_once, required), objects]:
        for obj in listed:
            cache.put(obj, time.monotonic())
    if not all(readiness.assess(obj, cache).ready for obj in objects):
        optional = {wanted for wanted, _ in needs} - required
        for outcome in op.cluster.each(list_once, optional):
            for obj in () if isinstance(outcome, DriverError) else outcome:
                cache.put(obj, time.monotonic())
    return cache
