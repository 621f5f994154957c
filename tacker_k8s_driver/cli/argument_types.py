"""Checks single arguments, so that a bad one is wrong usage.

A check imports what it needs itself, or ``--help`` would wait for that.
"""

import argparse
import os
import re
from pathlib import Path

VERSION = re.compile(r"\w[-+.~\w]{0,62}", re.ASCII)
_LONGEST_MESSAGE = 1000


def text(given: str) -> str:
    """The locale may have failed to decode it."""
    return os.fsencode(given).decode(errors="replace")


def name(given: str) -> str:
    if not 0 < len(given) <= 255:
        raise argparse.ArgumentTypeError("use from 1 to 255 characters")
    return text(given)


def message(given: str) -> str:
    """A commit's message may be long, and is not worth a failed rollout."""
    return text(given).strip()[:_LONGEST_MESSAGE]


def existing(given: str) -> Path:
    if not os.path.exists(given):
        # It may be a KEY=VALUE that has lost its option.
        shown = re.sub("=.+", "=...", given, flags=re.S)
        raise argparse.ArgumentTypeError(f"no such file or folder: {shown}")
    return Path(given)


def package(given: str) -> Path | str:
    """Return a path, or the VNFD id of a package that Tacker has."""
    is_id = re.fullmatch(r"[-0-9a-fA-F]{36}", given) and not os.path.exists(given)
    return given if is_id else existing(given)


def namespace(given: str) -> str:
    from tacker_k8s_driver.package.request import NAMESPACE, NAMESPACE_IS

    if not NAMESPACE.fullmatch(given):
        raise argparse.ArgumentTypeError(f"use {NAMESPACE_IS}")
    return given


def declaration(given: str) -> tuple[str, str | None]:
    from tacker_k8s_driver.package.checks import DATA_KEY, DATA_KEY_IS

    key, equals, value = text(given).partition("=")
    if not DATA_KEY.fullmatch(key):
        raise argparse.ArgumentTypeError(f"a variable needs {DATA_KEY_IS}")
    return key, value if equals else None


def assignment(given: str) -> tuple[str, str]:
    key, value = declaration(given)
    if value is None:
        raise argparse.ArgumentTypeError("write NAME=VALUE")
    return key, value


def chart_setting(given: str) -> str:
    if not re.match("[^=]+=", given):
        raise argparse.ArgumentTypeError("write KEY=VALUE")
    return text(given)


def values_source(given: str) -> dict[str, str]:
    from tacker_k8s_driver.package.edits import source_entry

    if not (entry := source_entry(given)):
        raise argparse.ArgumentTypeError("write secret/NAME or configmap/NAME")
    return entry


def variables_source(given: str) -> dict[str, str]:
    if "key" in (entry := values_source(given)):
        raise argparse.ArgumentTypeError("name no key, since each key is a variable")
    return entry


def removal(given: str) -> str:
    if not given or re.search(r"(?<!\\)=", given):
        raise argparse.ArgumentTypeError("write a name or a path, with no value")
    return text(given)


def version(given: str) -> str:
    if not VERSION.fullmatch(given):
        raise argparse.ArgumentTypeError("use up to 63 letters, digits and . - + _ ~")
    return given


def level(given: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", given):
        raise argparse.ArgumentTypeError("use a whole number")
    return int(given)


def positive(given: str) -> int:
    if not (number := level(given)):
        raise argparse.ArgumentTypeError("use a number from 1")
    return number
