"""tacker-k8s fleet apply: makes the fleet as its file says, wave by wave."""

import argparse
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import TextIO

from tacker_k8s_driver.cli import confirmation, failures, output
from tacker_k8s_driver.cli.fleet import listing, survey
from tacker_k8s_driver.cli.fleet.board import Board, Row, tally
from tacker_k8s_driver.cli.fleet.converge import Converger
from tacker_k8s_driver.cli.fleet.sites import SiteRun
from tacker_k8s_driver.cli.fleet.steps import Action
from tacker_k8s_driver.cli.fleet.survey import Survey
from tacker_k8s_driver.fleet.rollout import Outcome, Rollout
from tacker_k8s_driver.model.fields import Json

_INTERRUPTED = (
    "Nothing new is begun. Waiting for the operations that run; "
    "Ctrl-C again leaves them to the next apply."
)


def _confirm(args: argparse.Namespace, found: Survey, stream: TextIO) -> None:
    for line in listing.lines(found, prunes=args.prune):
        print(line, file=stream, flush=True)
    due = [
        s for _, s in listing.due(found) if args.prune or s.action is not Action.PRUNE
    ]
    if due:
        loses_data = args.delete_data and any(s.action is Action.PRUNE for s in due)
        also = ", and delete the data of what is pruned" if loses_data else ""
        confirmation.require(args, f"Apply this to the fleet {found.file.name}{also}?")


def _onboard(found: Survey, board: Board) -> dict[str, str]:
    """Return the id under which Tacker has each package that an instance moves to."""
    needed = {
        step.target.package.vnfd_id: step.target.package
        for _, step in found.steps
        if step.target and (step.action is Action.CREATE or "package" in step.changes)
    }
    return {
        vnfd_id: package.onboard(found.lookup.packages, board.say)
        for vnfd_id, package in needed.items()
    }


def _roll_out(rollout: Rollout, board: Board) -> str:
    """Only this thread hears Ctrl-C, so the rollout runs on another."""
    result: Future[str] = Future()

    def run() -> None:
        try:
            result.set_result(rollout.run())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return result.result()
    except KeyboardInterrupt:
        rollout.interrupted.set()
        board.say(_INTERRUPTED, sys.stderr)
        return result.result()
    finally:
        board.close()


def _as_json(site: SiteRun) -> Json:
    return {
        "wave": site.row.wave,
        "site": site.row.site,
        "outcome": site.outcome,
        "done": site.done,
        "left": [step.name for step in site.leftovers],
        "kept": site.kept,
        "errors": site.errors,
    }


def _sum_up(sites: Sequence[SiteRun], stopped: str) -> list[str]:
    lines = [f"Kept {name}" for site in sites for name in site.kept]
    lines += [f"Stopped, as {stopped}."] * bool(stopped)
    lines.append(f"Sites: {tally((s.outcome for s in sites), with_zeros=True)}")
    for outcome in (one for one in Outcome if not one.is_success):
        if named := [site.row.site for site in sites if site.outcome is outcome]:
            lines.append(f"{outcome.capitalize()}: {', '.join(named)}")
    if left := [step.name for site in sites for step in site.leftovers]:
        lines.append(f"No longer in the file, and not pruned: {', '.join(left)}")
    return lines


def run(args: argparse.Namespace) -> bool:
    if args.delete_data and not args.prune:
        args.parser.error("--delete-data needs --prune")
    stream = sys.stderr if args.output else sys.stdout
    board, interrupted = Board(stream), threading.Event()
    with survey.opened(args) as found:
        failures.note(args, fleet=found.file.name)
        _confirm(args, found, stream)
        onboarded = _onboard(found, board)

        def site_run(wave: int, name: str) -> SiteRun:
            row = Row(board, wave, name)
            converger = Converger(args, found.file, found.lookup, row, onboarded)
            return SiteRun(found.waves[wave - 1][name], converger, row, interrupted)

        def tell_soak(wave: int, seconds: float) -> None:
            board.say(f"Wave {wave} soaks for {seconds:.0f} s")

        waves = [
            [site_run(number, name) for name in wave]
            for number, wave in enumerate(found.waves, 1)
        ]
        rollout = Rollout(waves, found.file.strategy, interrupted, tell_soak)
        stopped = _roll_out(rollout, board)
    sites = [site for wave in waves for site in wave]
    for line in _sum_up(sites, stopped):
        print(output.printable(line), file=stream)
    if args.output:
        result = {"fleet": found.file.name, "sites": list(map(_as_json, sites))}
        output.print_json(result | {"stopped": stopped or None})
    if interrupted.is_set():
        raise KeyboardInterrupt
    return all(site.outcome.is_success and not site.leftovers for site in sites)
