"""An instance with no operation under way, which the periodic round may change."""

from typing import Any, Self

import sqlalchemy as sa
from tacker import objects

from tacker_k8s_driver.host import database
from tacker_k8s_driver.host.database import INSTANCES
from tacker_k8s_driver.host.instance import Instance
from tacker_k8s_driver.host.occurrences import UNFINISHED, Occurrence


def _history(context: Any, instance_id: str) -> set[tuple[str, str]]:
    return {(one.id, one.state) for one in Occurrence.all_of(context, instance_id)}


class IdleInstance(Instance):
    def __init__(
        self, context: Any, vnf: Any, access_info: Any, history: set[tuple[str, str]]
    ) -> None:
        super().__init__(context, vnf, access_info)
        self._history = history

    @classmethod
    def load(cls, context: Any, instance_id: str, access_info: Any) -> Self | None:
        history = _history(context, instance_id)
        if any(state in UNFINISHED for _, state in history):
            return None
        # Tacker's copy is as old as its round.
        vnf = objects.VnfInstance.get_by_id(context, instance_id)
        if vnf.task_state or vnf.instantiation_state != "INSTANTIATED":
            return None
        return cls(context, vnf, access_info, history)

    def save_if_still_idle(self) -> None:
        """The row's lock holds back an operation that starts now, until it is saved."""
        idle = sa.select(INSTANCES.c.task_state).where(INSTANCES.c.id == self.vnf.id)
        with database.writing(self.context) as session:
            busy = session.scalar(idle.with_for_update())
            if busy or _history(self.context, self.vnf.id) != self._history:
                return
            self.info.save()
        self.log.info("Synchronized: %d VNFCs, levels %s", len(self.vnfcs), self.levels)
