"""Terminate, and the rollback of an instantiate: nothing is desired."""

from dataclasses import dataclass
from typing import Self

from tacker_k8s_driver.engine import prune
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.prune import DeleteHooks
from tacker_k8s_driver.operations.instance import ErrorPoint, VnfInstance

# With 0 the server drops a Pod's object while its container may still run.
_FORCEFUL_GRACE = 1


@dataclass(frozen=True)
class Manner:
    hooks: DeleteHooks
    # For Pods; None leaves each its own.
    grace: int | None = None

    @classmethod
    def graceful(cls, timeout: int | None) -> Self:
        return cls(DeleteHooks.REQUIRED, timeout)


FORCEFUL = Manner(DeleteHooks.TRIED, _FORCEFUL_GRACE)
ROLLBACK = Manner(DeleteHooks.TRIED)


def remove(op: Operation, manner: Manner = ROLLBACK) -> None:
    prune.everything(op, manner.hooks, manner.grace)


def run(instance: VnfInstance, manner: Manner) -> None:
    instance.reach(ErrorPoint.AT_CLUSTER)
    if instance.inventory:
        with instance.operation("delete_timeout") as op:
            remove(op, manner)
    instance.log.info("Every object is gone")
