"""Shows an operation as it runs and as it ends, and says what can be done next."""

import argparse
import shlex
import shutil
import sys
import time
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from tacker_k8s_driver.cli import failures, output
from tacker_k8s_driver.client import instances, occurrences
from tacker_k8s_driver.client.history import History
from tacker_k8s_driver.client.patience import GaveUp, Patience, TimedOut
from tacker_k8s_driver.client.tacker import Refused, Tacker, Unreachable
from tacker_k8s_driver.client.views import Occurrence, VnfInstance
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError, Problem

# Long enough for one whose conductor has died to be taken up.
_SECONDS_FOR_A_REPAIR = 90
_NO_REASON = {
    "FAILED_TEMP": "it was cancelled",
    "ROLLED_BACK": "Tacker stopped before it called the driver; see its log",
}


class Narrator:
    """Lines for people. They go to standard error where the output is JSON."""

    def __init__(self, *, as_json: bool) -> None:
        self._stream = sys.stderr if as_json else sys.stdout
        self._progress = ""

    def _erase(self) -> None:
        if self._progress and self._stream.isatty():
            print(output.ERASE_LINE, end="", file=self._stream, flush=True)

    def end_progress(self) -> None:
        self._erase()
        self._progress = ""

    def say(self, text: str) -> None:
        self.end_progress()
        print(output.printable(text), file=self._stream, flush=True)

    def progress(self, line: str) -> None:
        if not line or line == self._progress:
            return
        self._erase()
        self._progress, shown = line, f"  {output.printable(line)}"
        if self._stream.isatty():  # a line that wraps could not be erased
            width = shutil.get_terminal_size().columns - 1
            print(shown[:width], end="", file=self._stream, flush=True)
        else:
            print(shown, file=self._stream, flush=True)


@dataclass
class Follower:
    """Runs operations on one instance, for a person who is watching."""

    args: argparse.Namespace
    tacker: Tacker
    instance: VnfInstance
    narrator: Narrator
    pace: ClassVar = occurrences.Pace()

    def __post_init__(self) -> None:
        failures.note(self.args, id=self.instance.id, name=self.instance.name)

    @cached_property
    def _patience(self) -> Patience:
        """One timeout covers every operation of the command, and no prompt."""
        return Patience(self.args.timeout, time.monotonic())

    @classmethod
    def of(
        cls, args: argparse.Namespace, tacker: Tacker, instance: VnfInstance
    ) -> "Follower":
        return cls(args, tacker, instance, Narrator(as_json=bool(args.output)))

    def command(self, *words: str) -> str:
        """Return a command on this instance, as it can be pasted."""
        cloud = ["--os-cloud", self.args.os_cloud] if self.args.os_cloud else []
        given = self.args.instance
        name = given if given.isprintable() else self.instance.id
        return f"`{shlex.join(['tacker-k8s', *words, name, *cloud])}`"

    def next_step(self, occurrence: Occurrence) -> str:
        if occurrence.is_running:
            follow, cancel = self.command("op", "follow"), self.command("op", "cancel")
            or_stop = f", or stop it with {cancel}" if self.instance.api == "v1" else ""
            return f"follow it with {follow}{or_stop}"
        retry = f"try it again with {self.command('op', 'retry')}"
        if occurrence.can_roll_back:
            return f"{retry}, or undo it with {self.command('op', 'rollback')}"
        return f"{retry}, or give it up with {self.command('op', 'fail')}"

    def busy(self, occurrence: Occurrence) -> DriverError:
        what = f"its {occurrence.operation} is {occurrence.state}"
        name = self.instance.name
        return DriverError(f"{name} is busy, as {what}; {self.next_step(occurrence)}")

    def _after_automatic_repair(self) -> Occurrence | None:
        """Return the unfinished operation, once it is no automatic repair."""
        end = time.monotonic() + _SECONDS_FOR_A_REPAIR
        while (found := occurrences.unfinished(self.tacker, self.instance)) and (
            found.is_automatic_repair and time.monotonic() < end
        ):
            self.narrator.progress("waiting for an automatic repair to end")
            time.sleep(0.5)
        return found

    def check_idle(self) -> None:
        if occurrence := self._after_automatic_repair():
            raise self.busy(occurrence)

    def _start(self, action: str, request: Json) -> str:
        try:
            return occurrences.start(self.tacker, self.instance, action, request)
        except Refused as refusal:
            if refusal.status != 409:
                raise
        self.check_idle()
        return occurrences.start(self.tacker, self.instance, action, request)

    def operate(self, action: str, request: Json, what: str) -> Occurrence:
        try:
            started = self._start(action, request)
        except Refused as refusal:
            if refusal.status != 409:
                raise
            self.check_idle()
            raise DriverError(f"{refusal}; see {self.command('status')}") from None
        return self.follow(started, what)

    def resume(self, failed: Occurrence, action: str) -> Occurrence:
        if not occurrences.resume(self.tacker, failed, action):
            output.remark(
                f"Tacker showed no new attempt: the {action} failed at once, or no "
                f"conductor has taken it yet. See {self.command('op', 'follow')} later."
            )
        return self.follow(failed.id, action.capitalize())

    def _if_conductor_died(self) -> str:
        resumes = "if its conductor has died, a tacker-k8s-conductor will resume it"
        if self.instance.api == "v2":
            return resumes
        cancel, retry = self.command("op", "cancel"), self.command("op", "retry")
        return (
            f"{resumes}; with the stock conductor, run {cancel} and {retry}, or where "
            f"Tacker refuses that, `tacker-k8s recover {self.instance.id}` on its host"
        )

    def _warn(self, standstill: str) -> None:
        self.narrator.end_progress()
        output.warn(Problem(f"{standstill}; {self._if_conductor_died()}"))

    def follow(self, occurrence_id: str, what: str) -> Occurrence:
        """Raises if it stops following, so that no caller undoes what still runs."""
        narrator, began = self.narrator, time.monotonic()
        running = Occurrence({"operationState": "PROCESSING"})
        goes_on = f"the operation goes on; {self.next_step(running)}"
        failures.note(self.args, operationId=occurrence_id)
        try:
            narrator.say(f"{what} of {self.instance.name}: operation {occurrence_id}")
            ended = occurrences.follow(
                self.tacker,
                self.instance,
                occurrence_id,
                self._patience,
                self.pace,
                narrator.progress,
                self._warn,
            )
        except KeyboardInterrupt:
            narrator.end_progress()
            output.remark("", f"No longer following, but {goes_on}.")
            raise
        except (Refused, Unreachable, TimedOut) as error:
            narrator.end_progress()
            raise DriverError(f"{error}; {goes_on}") from None
        except GaveUp as error:
            narrator.end_progress()
            raise DriverError(
                f"{error}; {goes_on}", self._if_conductor_died()
            ) from None
        seconds = time.monotonic() - began
        narrator.say(f"{what}: {ended.state} after {seconds:.0f} s")
        return ended

    def tell_cause(self, failed: Occurrence) -> None:
        for line in (failed.error or _NO_REASON.get(failed.state, "")).splitlines():
            output.remark(f"{output.coloured('error', sys.stderr)}: {line}")

    def print_json(
        self, occurrence: Occurrence | None, *, exists: bool = True, **more: object
    ) -> None:
        if not self.args.output:
            return
        now = instances.show(self.tacker, self.instance) if exists else None
        revision = None
        if now and now.is_instantiated:
            revision = History(self.tacker, now).revision_number
        output.print_json(
            {
                "id": self.instance.id,
                "name": self.instance.name,
                "revision": revision,
                "operationId": occurrence.id if occurrence else None,
                "state": occurrence.state if occurrence else None,
                "error": (occurrence.error or None) if occurrence else None,
                **more,
            }
        )

    def conclude(self, ended: Occurrence, **more: object) -> bool:
        """Report an operation that stays as it ended; say whether it completed."""
        if ended.state != "COMPLETED":
            self.tell_cause(ended)
        if ended.state == "FAILED_TEMP":
            output.remark(f"You can {self.next_step(ended)}.")
        self.print_json(ended, exists=True, **more)
        return ended.state == "COMPLETED"
