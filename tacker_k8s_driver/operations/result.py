"""How an operation ended, whichever API asked for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from tacker_k8s_driver.engine.executor.steps import Executor
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.engine.planning import Planning
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import Cancelled, DriverError, Problem
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.rules.vnfcs import PodSnapshot


class Outcome(Enum):
    COMPLETED = auto()
    # It failed, and the CNF is as it was.
    REFUSED = auto()
    # It failed, and what ran before runs again.
    RESTORED = auto()
    # It failed, and what it or an earlier update has changed stays.
    HALF_DONE = auto()
    CANCELLED = auto()


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    problems: Sequence[Problem] = ()
    # The instance's objects, in the order of their creation.
    refs: Sequence[Ref] = ()
    # The Pods that are its VNFCs now. None says that they are as they were.
    pods: PodSnapshot | None = None
    # It names the VDU of each workload, and has the scale levels.
    replica_policy: ReplicaPolicy = field(default_factory=ReplicaPolicy)
    # What a terminate has left on purpose, or a restore could not change back.
    left: Sequence[Ref] = ()

    def check(self) -> "Result":
        """Raise unless it has completed."""
        if self.outcome is Outcome.CANCELLED:
            raise Cancelled
        if self.outcome is not Outcome.COMPLETED:
            raise DriverError(*self.problems)
        return self


def carry_out(
    op: Operation,
    planning_of: Callable[[], Planning],
    replica_policy: ReplicaPolicy | None = None,
) -> Result:
    """Plan and apply, for an operation that has no way back."""
    executor = None
    try:
        planning = planning_of()
        executor = Executor(op, planning, planning.checked_plan())
        executor.run()
        executor.finish()
    except Cancelled:
        return Result(Outcome.CANCELLED)
    except DriverError as error:
        has_written = executor and executor.has_written
        return Result(
            Outcome.HALF_DONE if has_written else Outcome.REFUSED, error.problems
        )
    # The wait has just seen the Pods, so no request that could fail is needed.
    pods, policy = planning.waiter.snapshot(), replica_policy or ReplicaPolicy()
    return Result(Outcome.COMPLETED, (), planning.refs, pods, policy, executor.kept)
