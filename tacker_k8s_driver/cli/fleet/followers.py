"""Follows the operations of a rollout, and says how one has failed."""

from tacker_k8s_driver.cli.following import Follower
from tacker_k8s_driver.client import occurrences
from tacker_k8s_driver.client.tacker import Refused
from tacker_k8s_driver.client.views import Occurrence
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package.invocation import UNREACHABLE


class Overtaken(DriverError):
    """Another run was quicker, and this try has changed nothing."""


def is_unreachable(ended: Occurrence) -> bool:
    return UNREACHABLE in ended.error.partition("\n")[0]


class StepFailed(DriverError):
    """``is_undone`` says that the instance is as before, and takes requests."""

    def __init__(self, ended: Occurrence, *more: str, is_undone: bool) -> None:
        lines = ended.error.splitlines() or [
            f"it ended {ended.state}; see Tacker's log"
        ]
        super().__init__(*lines, *more)
        self.is_undone, self.is_unreachable = is_undone, is_unreachable(ended)


class RolloutFollower(Follower):
    # Many follow at once, and would keep Tacker from the operations themselves.
    pace = occurrences.Pace(first_pause=0.6, longest_pause=2, seconds_between_lines=5)

    def operate(self, action: str, request: Json, what: str) -> Occurrence:
        try:
            started = occurrences.start(self.tacker, self.instance, action, request)
        except Refused as refusal:
            if refusal.status not in (404, 409):
                raise
            raise Overtaken(str(refusal)) from None
        return self.follow(started, what)

    def stuck(self, ended: Occurrence, undoing: Occurrence | None = None) -> StepFailed:
        """For an operation that stays FAILED_TEMP."""
        more = [f"its rollback failed too: {undoing.error}"] if undoing else []
        more.append(f"the next apply settles it; or {self.next_step(ended)}")
        return StepFailed(ended, *more, is_undone=False)
