"""Terminate and rollback: delete all that is ours, and wait until it is gone."""

import itertools
from collections.abc import Iterable
from dataclasses import replace

from tacker_k8s_driver.lifecycle import releases, sharing
from tacker_k8s_driver.lifecycle.operation import Operation
from tacker_k8s_driver.lifecycle.removal import Removal
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.rules import order
from tacker_k8s_driver.rules.ownership import Record, Role

Found = list[tuple[Record, Json | None]]
NOTES = (Role.PREEXISTING, Role.RELEASE)


def still_served(op: Operation, records: Iterable[Record]) -> list[Record]:
    """Follow kinds to the version served today; leave out those no longer served."""
    objects = [r for r in records if r.role not in NOTES]
    op.cluster.discovery.load(record.ref for record in objects)
    now = {
        k: op.cluster.discovery.current(k) for k in {r.ref.within("") for r in objects}
    }
    served = []
    for record in objects:
        kind = now[record.ref.within("")]
        resource = kind and op.cluster.discovery.find(kind)
        if kind and resource and "delete" in resource.verbs:
            namespace = record.ref.namespace if resource.namespaced else ""
            served.append(replace(record, ref=kind.within(namespace, record.ref.name)))
    return served


def find(op: Operation, records: list[Record]) -> Found:
    """Read only where the record is not enough: a delete checks the UID itself."""

    def must_read(record: Record) -> bool:
        ref = record.ref
        telling = kinds.is_custom(ref) or ref.group_kind in kinds.RUN_PODS
        by_name = record.release or not record.uid
        return record.role is not Role.DEPENDENT and bool(telling or by_name)

    located = op.locate([record for record in records if must_read(record)])
    unread: Found = [(record, None) for record in records if not must_read(record)]
    return [(record, obj) for record, obj in located if obj] + unread


def delete_backwards(removal: Removal, records: list[Record]) -> None:
    def position(record: Record) -> tuple[bool, int]:
        rank = order.tier(record.ref) if record.order is None else record.order
        return record.role is Role.DEPENDENT, -rank

    for _, wave in itertools.groupby(sorted(records, key=position), position):
        removal.delete(list(wave))
    removal.wait()


def _leave_shared(op: Operation, removal: Removal, records: list[Record]) -> None:
    # Resources that the CNF made as it ran go with its Namespace, and free the CRD.
    for kind in (kinds.SERVICE_ACCOUNT, kinds.NAMESPACE, kinds.CRD):
        if not (of_kind := [r for r in records if kinds.is_a(r.ref, kind)]):
            continue
        for record in of_kind:
            try:
                lingering = sharing.leave(op, record)
            except DriverError as error:
                op.deadline.stop_if_cancelled(ask_now=True)
                raise DriverError(op.problem(record, f"not deleted: {error}")) from None
            if lingering:
                removal.expect_to_go(record, lingering)
        removal.wait()


def terminate(op: Operation, grace: int | None = None) -> None:
    records = still_served(op, op.inventory)
    shared = [record for record in records if kinds.is_shared(record.ref)]
    own = [record for record in records if not kinds.is_shared(record.ref)]
    removal = Removal(op, grace)
    removal.prepare(record.ref for record in own)
    try:
        found = find(op, own)
        condemned = removal.mark_for_deletion(found)
        # Their operator may be in the package, and must live to see them go.
        finalized = [
            record
            for record, (_, obj) in zip(condemned, found, strict=True)
            if kinds.is_custom(record.ref) and dig(obj, "metadata", "finalizers")
        ]
        if finalized:
            removal.delete(finalized)
            removal.wait()
        if made_by_hooks := releases.uninstall_all(op, on_tick=removal.keep_up):
            condemned += removal.mark_for_deletion(find(op, made_by_hooks))
        delete_backwards(removal, condemned)
        _leave_shared(op, removal, shared)
    finally:
        removal.forget_the_gone()
    op.inventory.forget(op.inventory)
