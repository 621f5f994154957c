"""Namespaces, CRDs and default ServiceAccounts, which instances have in common.

Every change names the version that it was decided on, so of two instances that
leave at once, exactly one finds itself the last.
"""

from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.lifecycle.operation import Operation
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import uid_of
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.ownership import LABEL, USER_LABEL, Record, Role

_OCCUPANTS = kinds.RUN_PODS | {kinds.CLAIM.group_kind}


def _relabel(op: Operation, obj: Json, labels: Json) -> Json:
    version = obj["metadata"]["resourceVersion"]
    change = {"metadata": {"resourceVersion": version, "labels": labels}}
    return op.cluster.patch(Ref.of(obj), change)


def join(op: Operation, obj: Json) -> Role | None:
    """Mark an object that one of our instances made; None if it is a stranger's.

    A 404 or 409 means that it changed meanwhile, and needs another look.
    """
    record = op.inventory.get(Ref.of(obj))
    if not (record and record.role is Role.SHARED) and op.owns(obj):
        return Role.OBJECT
    if not (users := ownership.users(obj)):
        op.log.info("%s was there first; it is used unchanged and kept", Ref.of(obj))
        return None
    if op.owner.id not in users:
        _relabel(op, obj, {USER_LABEL + op.owner.id: "true"})
    return Role.SHARED


def _occupant(op: Operation, namespace: str) -> str | None:
    def stranger(kind: Ref) -> Json | None:
        others = f"{LABEL},{LABEL}!={op.owner.id}"
        selector = None if kind.group_kind in _OCCUPANTS else others
        found = op.cluster.find_all(
            kind.within(namespace), metadata_only=True, labelSelector=selector
        )
        staying = (o for o in found if not ownership.is_terminating(o))
        return next((o for o in staying if not op.owner.has_labelled(o)), None)

    held = [
        kind for kind in op.cluster.discovery.namespaced_kinds() if kind.kind != "Event"
    ]
    for outcome in op.cluster.each(stranger, held):
        if isinstance(outcome, DriverError):
            raise outcome
        if outcome:
            return f"it holds {Ref.of(outcome)}"
    return None


def _why_needed(op: Operation, obj: Json) -> str | None:
    ref = Ref.of(obj)
    try:
        if kinds.is_a(ref, kinds.NAMESPACE):
            return _occupant(op, ref.name)
        if not kinds.is_a(ref, kinds.CRD):
            return None
        if not (resource := next(kinds.resources_defined_by(obj), None)):
            return "it serves no version, so its resources cannot be counted"
        op.cluster.discovery.expect([resource])
        kind = Ref(resource.api_version, resource.kind)
        found = op.cluster.find_all(kind, metadata_only=True, at_most=1)
    except ApiError as error:
        if error.status not in (403, 405, 503):
            raise
        return f"there is no telling whether it is in use: {error}"
    return f"{Ref.of(found[0])} still exists" if found else None


def leave(op: Operation, record: Record) -> Json | None:
    """Give a shared object up. Return it if it is being deleted and still lingers."""
    while obj := op.cluster.get(record.ref):
        users = ownership.users(obj)
        made_it = record.role is not Role.SHARED and op.owner.owns(obj, record)
        if op.owner.id not in users and not made_it:
            return None
        if ownership.is_terminating(obj):
            return obj
        others = sorted(users - {op.owner.id})
        why = f"VNF instance {others[0]} uses it" if others else _why_needed(op, obj)
        try:
            if not why:
                version = obj["metadata"]["resourceVersion"]
                return op.cluster.delete(record.ref, uid_of(obj), version=version)
            marks = [USER_LABEL + op.owner.id, *[LABEL] * op.owner.has_labelled(obj)]
            _relabel(op, obj, dict.fromkeys(marks))
        except ApiError as error:
            if error.status not in (404, 409) or not op.deadline.remaining:
                raise
        else:
            op.log.warning("%s stays, because %s", record.ref, why)
            op.progress(record.ref, f"kept, because {why}")
            return None
    return None
