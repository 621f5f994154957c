"""Deletes Pods for their controllers to replace."""

from collections.abc import Collection, Sequence

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.wait import ReadinessWaiter
from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.kube.writer import Writer
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.objects import KubeObject, Pod, StatefulSet
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.rules import rollout


class PodDeleter:
    def __init__(self, op: Operation, writer: Writer, waiter: ReadinessWaiter) -> None:
        self._op, self._writer, self._waiter = op, writer, waiter
        self._rolling: set[Key] = set()
        self._deleted: set[str] = set()

    def _delete_one(self, pod: Pod) -> KubeObject | None:
        try:
            return self._writer.delete(pod.ref, pod.uid)
        except ApiError as error:
            if error.status != 409:  # otherwise its replacement is there already
                raise DriverError(Problem(str(error), subject=str(pod.ref))) from None
            return None

    def delete(self, pods: Sequence[Pod]) -> None:
        self._deleted |= {pod.uid for pod in pods}
        outcomes = self._op.cluster.gather(self._delete_one, pods)
        for pod, lingering in zip(pods, outcomes, strict=True):
            self._waiter.note_deleted(pod, lingering)
        self._op.deadline.extend(max((pod.pod_spec.grace for pod in pods), default=0))

    def delete_stuck_from_now_on(self, stateful_sets: Collection[Key]) -> None:
        """Which Pods are outdated shows once a controller has seen its template."""
        self._rolling.update(stateful_sets)
        self._waiter.on_stateful_set = self._delete_stuck

    def _delete_stuck(self, stateful_set: StatefulSet) -> None:
        if stateful_set.ref.key not in self._rolling:
            return
        for pod in rollout.stuck_on_old_template(stateful_set, self._waiter.cache):
            if pod.uid not in self._deleted:
                self._op.log.info(
                    "%s holds up its StatefulSet, and is deleted", pod.ref
                )
                self.delete([pod])
