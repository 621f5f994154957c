"""Asks a person at a terminal before something is deleted."""

import argparse
import sys

from tacker_k8s_driver.model.problems import DriverError


def is_needed(args: argparse.Namespace) -> bool:
    return not args.yes and sys.stdin is not None and sys.stdin.isatty()


def ask(question: str) -> None:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise DriverError("not confirmed, so nothing was changed")
