"""Deletes what holds no data, for a whole heal to make it again.

Tacker destroys every row between the two halves, and its retry may skip the
first. So each record says whether its object is still to be replaced, or was kept.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

from tacker_k8s_driver.engine import apply, diff
from tacker_k8s_driver.engine.inventory import Inventory
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.prune import Pruner
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.rules.changes import Action, Policy, Prune
from tacker_k8s_driver.rules.ownership import Healing, Record, Role


def _mark(inventory: Inventory, records: Iterable[Record], healing: Healing) -> None:
    inventory.write([replace(record, healing=healing) for record in records])


def _to_replace(inventory: Inventory) -> list[Record]:
    """An orphaned Pod that stayed would be adopted again, and so not be healed."""
    return [
        r for r in inventory if r.healing is Healing.REPLACE or r.role is Role.DEPENDENT
    ]


def begin(inventory: Inventory) -> None:
    """Call before anything that can fail."""
    _mark(inventory, inventory, Healing.REPLACE)


def keep_all(inventory: Inventory) -> None:
    _mark(inventory, inventory, Healing.KEEP)


def is_uncleared(inventory: Inventory) -> bool:
    return bool(_to_replace(inventory))


def resume(inventory: Inventory) -> None:
    """Return what was kept to the live rows."""
    _mark(inventory, [r for r in inventory if r.healing is Healing.KEEP], Healing.NO)


def clear(op: Operation, spared: Collection[Key]) -> None:
    inventory = op.inventory
    _mark(inventory, [r for r in inventory if r.ref.key in spared], Healing.NO)
    within = {record.ref.key for record in _to_replace(inventory)}
    policy = Policy(prune=Prune.RENEWABLE, within=within)
    changes = diff.prunes(op, [], policy)
    kept = {c.record: c.live for c in changes if c.record and c.action is Action.KEEP}
    _mark(inventory, [record for record in inventory if record.is_note], Healing.NO)
    inventory.write(
        replace(record, uid=obj.uid if obj else record.uid, healing=Healing.NO)
        for record, obj in kept.items()
    )
    Pruner(op, policy).run(changes)
    inventory.forget(_to_replace(inventory))
    _label(op, op.still_served(inventory.having(Role.OBJECT)))
    _mark(inventory, inventory, Healing.KEEP)


def _label(op: Operation, records: list[Record]) -> None:
    """A label lets the second half know an object whose row a failure has lost."""
    unlabelled = [
        obj for _, obj in op.locate(records) if not op.owner.has_labelled(obj)
    ]
    op.cluster.gather(lambda obj: apply.label(op, obj), unlabelled)
