"""Has a loss confirmed: by a person at a terminal, or by --yes."""

import argparse
import sys
from collections.abc import Sequence

from tacker_k8s_driver.cli import output
from tacker_k8s_driver.model.problems import DriverError


def _is_at_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def require(args: argparse.Namespace, question: str, lines: Sequence[str] = ()) -> None:
    """Return if the answer is yes. ``lines`` say what would happen."""
    if args.yes:
        return
    if not _is_at_terminal():
        raise DriverError(
            *lines,
            f'there is no terminal to ask "{question}", so nothing was changed; '
            "give --yes to go ahead",
        )
    for line in lines:
        output.remark(line)
    print(f"{output.printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise DriverError("not confirmed, so nothing was changed")
