"""Finds what an update would prune, and Pods will go on using."""

from collections.abc import Mapping, Sequence

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.objects import Controller, Pod, RunsPods
from tacker_k8s_driver.rules import rollout, succession
from tacker_k8s_driver.rules.cache import ObjectCache
from tacker_k8s_driver.rules.changes import Action, Change
from tacker_k8s_driver.rules.ownership import Role


def _pods_in(op: Operation, namespaces: set[str]) -> ObjectCache:
    """An account that may not list Pods has none to wait for either."""
    cache = ObjectCache()
    wanted = [k.within(n) for n in namespaces for k in (kinds.POD, kinds.REPLICA_SET)]
    for listed in op.cluster.each(op.cluster.find_all, wanted):
        for obj in listed if isinstance(listed, list) else ():
            cache.put(obj, 0)
    return cache


def _is_replaced(pod: Pod, change: Change) -> bool:
    """Say whether a Pod goes, or else is as its desired workload has it."""
    if change.action in (Action.PRUNE, Action.REPLACE):
        return True
    after = change.predicted or change.live
    if change.action is Action.UPDATE and change.desired and not change.predicted:
        after = change.desired.manifest.view
    if not change.desired or not isinstance(after, Controller):
        return bool(change.desired)
    return rollout.is_rolled_by(after, pod)


def may_be(change: Change) -> bool:
    return change.action is Action.PRUNE and succession.can_be_needed(change.ref)


def among(op: Operation, changes: Sequence[Change]) -> Mapping[Key, str]:
    """Return the prunes to spare, each with the reason."""
    pruned = [change.ref for change in changes if may_be(change)]
    cache = _pods_in(op, {ref.namespace for ref in pruned})
    going = {
        pod.uid
        for change in changes
        if isinstance(change.live, RunsPods)
        for pod in cache.pods(change.live)
        if _is_replaced(pod, change)
    }
    remaining = [
        pod
        for pod in cache.of_kind(kinds.POD)
        if isinstance(pod, Pod) and pod.uid not in going
        if not (pod.has_ended or pod.is_terminating)
    ]
    desired = (c.desired for c in changes if c.desired)
    views = (one.manifest.view for one in desired if one.role is Role.OBJECT)
    kept = (change.live for change in changes if change.action is Action.KEEP)
    workloads = [obj for obj in (*views, *kept) if isinstance(obj, RunsPods)]
    needed = succession.still_needed(workloads, remaining)
    return {ref.key: needed[ref.key] for ref in pruned if ref.key in needed}
