"""A whole heal deletes what holds no data, and then instantiates again.

Tacker destroys every row in between, and its retry may skip the deletion. So
each record says whether its object is still to be replaced, or was kept.
"""

from collections.abc import Iterable
from dataclasses import replace

from tacker_k8s_driver.lifecycle import terminate
from tacker_k8s_driver.lifecycle.operation import Inventory, Operation
from tacker_k8s_driver.lifecycle.removal import Removal
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.manifest import uid_of
from tacker_k8s_driver.rules import deletion
from tacker_k8s_driver.rules.ownership import Healing, Record, Role


def _mark(inventory: Inventory, records: Iterable[Record], healing: Healing) -> None:
    inventory.write([replace(record, healing=healing) for record in records])


def _marked(inventory: Inventory, healing: Healing) -> list[Record]:
    return [record for record in inventory if record.healing is healing]


def _to_replace(inventory: Inventory) -> list[Record]:
    """An orphaned Pod that stayed would be adopted again, and so not be healed."""
    dependents = [r for r in inventory if r.role is Role.DEPENDENT]
    return list(dict.fromkeys(_marked(inventory, Healing.REPLACE) + dependents))


def begin(inventory: Inventory) -> None:
    """Call before anything that can fail."""
    _mark(inventory, inventory, Healing.REPLACE)


def is_uncleared(inventory: Inventory) -> bool:
    return bool(_to_replace(inventory))


def resume(inventory: Inventory) -> None:
    """Return what was kept to the live rows."""
    _mark(inventory, _marked(inventory, Healing.KEEP), Healing.NO)


def clear(op: Operation) -> None:
    inventory = op.inventory
    lasting = [
        r for r in inventory if r.role in terminate.NOTES or kinds.is_shared(r.ref)
    ]
    _mark(inventory, lasting, Healing.NO)
    records = terminate.still_served(op, _to_replace(inventory))
    inventory.write(
        replace(record, uid=uid_of(obj), healing=Healing.NO)
        for record, obj in op.locate(
            [r for r in records if deletion.may_outlast_heal(r)]
        )
        if obj and deletion.outlasts_heal(record, obj)
    )
    to_delete = terminate.still_served(op, _to_replace(inventory))
    removal = Removal(op, keep_claims=True)
    try:
        terminate.delete_backwards(
            removal, removal.mark_for_deletion(terminate.find(op, to_delete))
        )
    finally:
        removal.forget_the_gone()
    inventory.forget(_to_replace(inventory))
    kept = list(inventory)
    _label(op, [r for r in terminate.still_served(op, kept) if r.role is Role.OBJECT])
    _mark(inventory, kept, Healing.KEEP)


def _label(op: Operation, records: list[Record]) -> None:
    located = op.locate(records)
    unlabelled = {
        r: obj for r, obj in located if obj and not op.owner.has_labelled(obj)
    }
    op.require(lambda record: op.label(unlabelled[record]), list(unlabelled))
