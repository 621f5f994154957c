"""An instance with no operation under way, which the periodic round may change."""

from typing import Any, Self

import sqlalchemy as sa
from tacker import objects

from tacker_k8s_driver.host import database, package_usage, vnfc_info
from tacker_k8s_driver.host.database import INSTANCES
from tacker_k8s_driver.host.occurrences import UNFINISHED, Occurrence
from tacker_k8s_driver.host.v1.instance import V1Instance
from tacker_k8s_driver.rules import revisions


def _history(context: Any, instance_id: str) -> set[tuple[str, str]]:
    return {(one.id, one.state) for one in Occurrence.all_of(context, instance_id)}


class IdleInstance(V1Instance):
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

    def hold_previous_package(self) -> None:
        """Tacker frees it when the last instance that is at it is deleted."""
        if vnfd_id := revisions.previous_vnfd_id(self.params):
            database.write(
                self.context, lambda s: package_usage.refresh(s, [vnfd_id], self.vnf.id)
            )

    def follow_cluster(self) -> bool:
        """Change the instance in memory, and say whether there is anything to save."""
        if not (result := self.survey()) or not result.pods:
            return False
        levels, before = result.replica_policy.levels, self.levels
        self.set_levels(levels)
        has_other_pods = vnfc_info.update(self.vnf, result.pods, result.replica_policy)
        return has_other_pods or levels != before

    def save_if_still_idle(self) -> None:
        """The row's lock holds back an operation that starts now, until it is saved."""
        idle = sa.select(INSTANCES.c.task_state).where(INSTANCES.c.id == self.vnf.id)
        with database.writing(self.context) as session:
            busy = session.scalar(idle.with_for_update())
            if busy or _history(self.context, self.vnf.id) != self._history:
                return
            self.info.save()
        self.log.info("Synchronized: %d VNFCs, levels %s", len(self.vnfcs), self.levels)
