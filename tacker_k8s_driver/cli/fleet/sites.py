"""One site's part in a rollout: its steps in order, and the way back from them."""

import contextlib
import threading
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from tacker_k8s_driver.cli.fleet.board import Row
from tacker_k8s_driver.cli.fleet.converge import Converger, Moved
from tacker_k8s_driver.cli.fleet.followers import StepFailed
from tacker_k8s_driver.cli.fleet.steps import Action, Step
from tacker_k8s_driver.client import occurrences
from tacker_k8s_driver.client.views import Occurrence
from tacker_k8s_driver.fleet.rollout import Outcome
from tacker_k8s_driver.model.fields import dig
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package.invocation import Invocation
from tacker_k8s_driver.package.update import REFUSED

_DOING = {
    Action.CREATE: "creating",
    Action.UPDATE: "updating",
    Action.SETTLE: "settling",
    Action.MARK: "marking",
    Action.PRUNE: "pruning",
}


def _seconds_since(ended: Occurrence) -> float:
    entered = ended.entered.replace(tzinfo=ended.entered.tzinfo or UTC)
    # Tacker's times are cut to whole seconds.
    return max((datetime.now(UTC) - entered).total_seconds() - 1, 0)


class SiteRun:
    def __init__(
        self,
        steps: Sequence[Step],
        converger: Converger,
        row: Row,
        interrupted: threading.Event,
    ) -> None:
        self.steps, self.row = steps, row
        self.has_left = row.site not in converger.file.sites
        self._converger, self._interrupted = converger, interrupted
        self._wanted = [step for step in steps if step.target]
        # Those of the instances that have left the file, and are still there.
        self.leftovers = [step for step in steps if not step.target]
        self.done: dict[str, Action] = {}
        self.errors: list[str] = []
        self.kept: list[str] = []
        self._moves: list[tuple[Step, Moved]] = []
        self._changed_at: float | None = None
        # By this run, or by one that ended before its soak.
        self._is_changed = False
        self.outcome = Outcome.NOT_REACHED if self.has_work else Outcome.UNCHANGED
        row.outcome = self.outcome

    @property
    def _due_to_go(self) -> list[Step]:
        return list(self.leftovers) if self._converger.args.prune else []

    @property
    def has_work(self) -> bool:
        changes = (step for step in self._wanted if step.action is not Action.NONE)
        return bool(self._due_to_go or any(changes))

    def _note(self, step: Step, error: DriverError) -> None:
        for problem in error.problems:
            self.errors.append(f"{step.name}: {problem}")
            self.row.complain(self.errors[-1])

    def _go_back(self) -> bool:
        """Undo this run's updates, the last first. What it has created stays."""
        while self._moves:
            step, moved = self._moves.pop()
            self.row.begin(f"restoring {step.marks.cnf}")
            try:
                self._converger.go_back(step, moved)
            except DriverError as error:
                self._note(step, error)
                return False
            del self.done[step.name]
        return True

    def _outcome_of(self, step: Step, error: DriverError, *, can_undo: bool) -> Outcome:
        self._note(step, error)
        if not isinstance(error, StepFailed) or not error.is_undone:
            return Outcome.FAILED
        if error.is_unreachable:
            # The change may be what has cut it off.
            return Outcome.FAILED if self._is_changed else Outcome.PASSED_OVER
        is_back = can_undo and self._go_back()
        return Outcome.RESTORED if is_back and not self._has_adopted else Outcome.FAILED

    @property
    def _has_adopted(self) -> bool:
        """That may have changed what ran, and nothing undoes it."""
        made = (s for s in self._wanted if self.done.get(s.name) is Action.CREATE)
        return any(step.adopts for step in made)

    @contextlib.contextmanager
    def _phase(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.row.end(self.outcome)

    def _record(self, step: Step, action: Action, moved: Moved | None = None) -> None:
        if action is not Action.NONE:
            self.done[step.name] = action
        if action in (Action.CREATE, Action.UPDATE) or moved:
            self._changed_at, self._is_changed = time.monotonic(), True
        if moved and moved.before != moved.after:
            self._moves.append((step, moved))

    def change(self) -> None:
        with self._phase():
            for step in (s for s in self._wanted if s.action is not Action.NONE):
                if self._interrupted.is_set():
                    return
                self.row.begin(f"{_DOING[step.action]} {step.marks.cnf}")
                try:
                    self._record(step, *self._converger.converge(step))
                except DriverError as error:
                    self.outcome = self._outcome_of(step, error, can_undo=True)
                    return
            self.outcome = Outcome.CHANGED if self.done else Outcome.UNCHANGED

    def _unsoaked_for(self, step: Step) -> float | None:
        """Return the seconds since its last change, unless it has soaked after that."""
        if not step.instance:  # another run has just made it
            return 0
        listed = occurrences.of_instance(self._converger.lookup.tacker, step.instance)
        for one in reversed(listed):
            asked = one.params.get("update")
            if one.state != "COMPLETED" or one.is_automatic:
                continue
            is_way_back = dig(asked, "revision") and Invocation.of(one.params).fleet
            if dig(asked, "soak") or is_way_back:
                return None
            if asked or one.operation in ("INSTANTIATE", "CHANGE_VNFPKG"):
                return _seconds_since(one)
        return 0

    def seconds_to_soak(self) -> float | None:
        soak = self._converger.file.strategy.soak
        if self._changed_at:
            return soak - (time.monotonic() - self._changed_at)
        try:
            ages = [a for a in map(self._unsoaked_for, self._wanted) if a is not None]
        except DriverError:  # the check will tell, if it lasts
            return soak
        return soak - min(ages) if ages else None

    def check_soak(self) -> None:
        self._is_changed = True
        with self._phase():
            for step in self._wanted:
                self.row.begin(f"checking the soak of {step.marks.cnf}")
                try:
                    self._converger.check_soak(step)
                except DriverError as error:
                    error.problems = [p for p in error.problems if p.reason != REFUSED]
                    is_new = self.done.get(step.name) is Action.CREATE
                    can_undo = bool(self._moves) and not is_new
                    self.outcome = self._outcome_of(step, error, can_undo=can_undo)
                    return

    def prune(self) -> None:
        with self._phase():
            for step in self._due_to_go:
                if self._interrupted.is_set():
                    return
                self.row.begin(f"{_DOING[step.action]} {step.marks.cnf}")
                try:
                    self.kept += self._converger.prune(step)
                except DriverError as error:
                    self.outcome = self._outcome_of(step, error, can_undo=False)
                    return
                self.leftovers.remove(step)
                self._record(step, step.action)
                self.outcome = Outcome.CHANGED
