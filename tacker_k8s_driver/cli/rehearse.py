"""tacker-k8s try: instantiates on any cluster as the driver would, and cleans up."""

import argparse
import contextlib
import json
import os
import select
import signal
import sys
import termios
import threading
import time
import tty
import uuid
from collections.abc import Iterator

from tacker_k8s_driver.cli import hints, local_package, output
from tacker_k8s_driver.cli.clusters import KubeconfigTarget
from tacker_k8s_driver.deadline import TICK_SECONDS
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import Cancelled, DriverError
from tacker_k8s_driver.operations import instantiate, terminate
from tacker_k8s_driver.rules.ownership import LABEL, Owner


class _Narrator:
    """Prints a line for each change. Losing its reader must not stop the clean-up."""

    def __init__(self, *, as_json: bool) -> None:
        self._as_json, self._began = as_json, time.monotonic()
        self._lock = threading.Lock()

    def _say(self, facts: Json, text: str) -> None:
        with self._lock, contextlib.suppress(OSError):
            print(json.dumps(facts) if self._as_json else text, flush=True)

    def progress(self, ref: Ref, state: str) -> None:
        seconds = round(time.monotonic() - self._began, 1)
        facts = {"seconds": seconds, **output.ref_as_json(ref), "state": state}
        self._say(facts, f"{seconds:6.1f}s  {ref}: {output.coloured(state)}")

    def failure(self, error: DriverError) -> None:
        for problem in error.problems:
            self._say(output.finding_as_json(problem), output.finding(problem))

    def remark(self, text: str) -> None:
        with contextlib.suppress(OSError):
            output.remark(text)


@contextlib.contextmanager
def _interruptions() -> Iterator[threading.Event]:
    """Turn Ctrl-C into a cancel, which stops the work only between its steps."""
    interrupted = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = [signal.signal(number, lambda *_: interrupted.set()) for number in numbers]
    try:
        yield interrupted
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


def _wait_for_a_key(interrupted: threading.Event) -> None:
    keyboard = sys.stdin.fileno()
    with contextlib.suppress(OSError, termios.error), contextlib.ExitStack() as stack:
        if os.isatty(keyboard):
            usual = termios.tcgetattr(keyboard)
            stack.callback(termios.tcsetattr, keyboard, termios.TCSAFLUSH, usual)
            tty.setcbreak(keyboard)
        while (
            not interrupted.is_set()
            and not select.select([keyboard], [], [], TICK_SECONDS)[0]
        ):
            pass


def _instantiate(
    target: KubeconfigTarget, narrator: _Narrator, interrupted: threading.Event
) -> bool:
    try:
        with target.operation("ready_timeout", interrupted.is_set) as op:
            op.progress = narrator.progress
            deployed = instantiate.run(op, target.cnf, is_rehearsal=True).check()
    except Cancelled:
        narrator.remark("Interrupted.")
        return False
    except DriverError as error:
        narrator.failure(error)
        hints.tell(map(str, error.problems))
        return False
    narrator.remark(f"All {len(deployed.refs)} objects are ready.")
    return True


def _clean_up(target: KubeconfigTarget, narrator: _Narrator, owner: Owner) -> bool:
    narrator.remark("Cleaning up.")
    try:
        with (
            _interruptions() as again,
            target.operation("delete_timeout", again.is_set) as op,
        ):
            op.progress = narrator.progress
            terminate.run(op).check()
    except (Cancelled, DriverError) as error:
        narrator.failure(
            error if isinstance(error, DriverError) else DriverError(str(error))
        )
        narrator.remark(f"What is left has the label {LABEL}={owner.id}")
        return False
    return True


def run(args: argparse.Namespace) -> bool:
    owner = Owner(f"try-{uuid.uuid4()}")
    given = local_package.load(args).with_required_variables()
    target = KubeconfigTarget(args, given, owner)
    target.check_reachable()
    narrator = _Narrator(as_json=args.output == "json")
    with _interruptions() as interrupted:
        try:
            ready = _instantiate(target, narrator, interrupted)
            if args.hold and target.inventory and not interrupted.is_set():
                narrator.remark("Press a key to clean up.")
                _wait_for_a_key(interrupted)
        finally:
            clean = not target.inventory or _clean_up(target, narrator, owner)
    return ready and clean
