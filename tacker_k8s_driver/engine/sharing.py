"""Namespaces, CRDs and default ServiceAccounts, which instances have in common.

Every change names the version that it was decided on, so of two instances that
leave at once, exactly one finds itself the last.
"""

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import Crd, KubeObject
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.ownership import LABEL, USER_LABEL, Record, Role

_OCCUPANTS = kinds.RUN_PODS | {kinds.CLAIM.group_kind}


def _relabel(op: Operation, obj: KubeObject, labels: Json) -> KubeObject:
    change = {"metadata": {"resourceVersion": obj.resource_version, "labels": labels}}
    return op.cluster.patch(obj.ref, change)


def join(op: Operation, obj: KubeObject) -> bool:
    """Mark an object that another instance made. Say False if no instance did.

    A 404 or 409 means that it changed meanwhile, and needs another look.
    """
    if not (users := ownership.users(obj)):
        op.log.info("%s was there first; it is used unchanged and kept", obj.ref)
        return False
    if op.owner.id not in users:
        _relabel(op, obj, {USER_LABEL + op.owner.id: "true"})
    return True


def _occupant(op: Operation, namespace: str) -> str | None:
    def must_stay(obj: KubeObject) -> bool:
        if obj.is_terminating:
            return False
        is_foreign = LABEL in obj.labels or obj.ref.group_kind in _OCCUPANTS
        return ownership.is_kept(obj) or (is_foreign and not op.owner.has_labelled(obj))

    def first(kind: Ref) -> KubeObject | None:
        found = op.cluster.find_all(kind.within(namespace), metadata_only=True)
        return next(filter(must_stay, found), None)

    held = [k for k in op.cluster.discovery.namespaced_kinds() if k.kind != "Event"]
    occupants = filter(None, op.cluster.gather(first, held))
    return next((f"it holds {obj.ref}" for obj in occupants), None)


def _why_needed(op: Operation, obj: KubeObject) -> str | None:
    ref = obj.ref
    if ownership.is_kept(obj):
        return "its resource policy is keep"
    try:
        if kinds.is_a(ref, kinds.NAMESPACE):
            return _occupant(op, ref.name)
        if not isinstance(obj, Crd):
            return None
        if not (resource := next(iter(obj.resources), None)):
            return "it serves no version, so its resources cannot be counted"
        op.cluster.discovery.expect([resource])
        kind = Ref(resource.api_version, resource.kind)
        found = op.cluster.find_all(kind, metadata_only=True, at_most=1)
    except ApiError as error:
        if error.status not in (403, 405, 503):
            raise
        return f"there is no telling whether it is in use: {error}"
    return f"{found[0].ref} still exists" if found else None


def leave(op: Operation, record: Record) -> KubeObject | None:
    """Give a shared object up. Return it if it is being deleted and still lingers."""
    while obj := op.cluster.get(record.ref):
        users = ownership.users(obj)
        made_it = record.role is not Role.SHARED and op.owner.owns(obj, record)
        if op.owner.id not in users and not made_it:
            return None
        if obj.is_terminating:
            return obj
        others = sorted(users - {op.owner.id})
        why = f"VNF instance {others[0]} uses it" if others else _why_needed(op, obj)
        try:
            if not why:
                version = obj.resource_version
                return op.cluster.delete(record.ref, obj.uid, version=version)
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
