"""Namespaces, CRDs and default ServiceAccounts, which instances have in common.

Every change names the version that it was decided on, so of two instances that
leave at once, exactly one finds itself the last.
"""

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.kube.cluster import whole
from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.kube.writer import Writer
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import Crd, KubeObject
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.occupants import Makers, holds_namespace
from tacker_k8s_driver.rules.ownership import KEPT_BY, LABEL, USER_LABEL, Record, Role


def _mark(writer: Writer, obj: KubeObject, **marks: Json) -> KubeObject:
    change = {"metadata": {"resourceVersion": obj.resource_version, **marks}}
    return writer.patch(obj.ref, change)


def join(op: Operation, writer: Writer, obj: KubeObject) -> bool:
    """Mark an object that another instance made. Say False if no instance did.

    A 404 or 409 means that it changed meanwhile, and needs another look.
    """
    if not (users := ownership.users(obj)):
        op.log.info("%s was there first; it is used unchanged and kept", obj.ref)
        return False
    if op.owner.id not in users:
        _mark(writer, obj, labels={USER_LABEL + op.owner.id: "true"})
    return True


def _occupant(op: Operation, namespace: str, makers: Makers) -> KubeObject | None:
    def first(kind: Ref) -> KubeObject | None:
        resource = op.cluster.discovery.find(kind)
        plural = resource.plural if resource else ""
        found = op.cluster.find_all(
            kind.within(namespace), metadata_only=True, view=whole
        )
        holding = (o for o in found if holds_namespace(o, plural, op.owner, makers))
        return next(holding, None)

    held = [k for k in op.cluster.discovery.namespaced_kinds() if k.kind != "Event"]
    return next(filter(None, op.cluster.gather(first, held)), None)


def _why_needed(op: Operation, obj: KubeObject, makers: Makers) -> str | None:
    ref = obj.ref
    if ownership.is_kept(obj):
        return "its resource policy is keep"
    try:
        if kinds.is_a(ref, kinds.NAMESPACE):
            occupant = _occupant(op, ref.name, makers)
            return f"it holds {occupant.ref}" if occupant else None
        if not isinstance(obj, Crd):
            return None
        if not (resource := next(iter(obj.resources), None)):
            return "it serves no version, so its resources cannot be counted"
        op.cluster.discovery.expect([resource])
        kind = resource.ref
        found = op.cluster.find_all(kind, metadata_only=True, at_most=1)
    except ApiError as error:
        if error.status not in (403, 405, 503):
            raise
        return f"there is no telling whether it is in use: {error}"
    return f"{found[0].ref} still exists" if found else None


def leave(
    op: Operation, writer: Writer, record: Record, makers: Makers, kept: list[Ref]
) -> KubeObject | None:
    """Give a shared object up. Return it if it is being deleted and still lingers.

    ``kept`` has what the instance leaves, and gains a Namespace that holds some of it.
    """
    while obj := op.cluster.get(record.ref):
        users = ownership.users(obj)
        made_it = record.role is not Role.SHARED and op.owner.owns(obj, record)
        if op.owner.id not in users and not made_it:
            return None
        if obj.is_terminating:
            return obj
        others = sorted(users - {op.owner.id})
        why = (
            f"VNF instance {others[0]} uses it"
            if others
            else _why_needed(op, obj, makers)
        )
        try:
            if not why:
                version = obj.resource_version
                return writer.delete(record.ref, obj.uid, version=version)
            marks = [USER_LABEL + op.owner.id, *[LABEL] * op.owner.has_labelled(obj)]
            is_home = kinds.is_a(obj.ref, kinds.NAMESPACE) and not others
            if is_home and obj.ref.name in {ref.namespace for ref in kept}:
                # The instance that takes the data up is to delete it in the end.
                notes = {KEPT_BY: op.owner.id}
                _mark(writer, obj, labels=dict.fromkeys(marks), annotations=notes)
                kept.append(obj.ref)
            else:
                _mark(writer, obj, labels=dict.fromkeys(marks))
        except ApiError as error:
            if error.status not in (404, 409) or not op.deadline.remaining:
                raise
        else:
            op.log.warning("%s stays, because %s", record.ref, why)
            op.progress(record.ref, f"kept, because {why}")
            return None
    return None
