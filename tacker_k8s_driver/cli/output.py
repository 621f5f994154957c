"""Results on standard output, remarks on standard error, colour on a terminal."""

import io
import json
import os
import sys
from collections.abc import Sequence
from typing import Any, TextIO

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import DriverError, Problem

_COLOURS = {"ready": 32, "deleted": 32, "warning": 33, "changed": 33}
_COLOURS |= dict.fromkeys(("error", "missing", "replaced", "not ready"), 31)


def use_utf8() -> None:
    """Write UTF-8 in any locale, as kubectl does: ``plan -o yaml`` is piped to it."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def coloured(word: str, stream: TextIO | None = None) -> str:
    """Colour a word that names a state."""
    wanted = (stream or sys.stdout).isatty() and not os.environ.get("NO_COLOR")
    colour = _COLOURS.get(word.strip())
    return f"\033[{colour}m{word}\033[0m" if wanted and colour else word


def remark(text: str) -> None:
    print(text, file=sys.stderr)


def finding(
    problem: Problem, severity: str = "error", stream: TextIO | None = None
) -> str:
    place = f"{problem.source}: " if problem.source else ""
    rest = Problem(problem.reason, subject=problem.subject)
    return f"{place}{coloured(severity, stream)}: {rest}"


def finding_as_json(problem: Problem, severity: str = "error") -> Json:
    file, _, line = problem.source.rpartition(":")
    if not line.isdigit():
        file, line = problem.source, ""
    place = {"file": file or None, "line": int(line) if line else None}
    return place | {
        "severity": severity,
        "object": problem.subject or None,
        "message": problem.reason,
    }


def ref_as_json(ref: Ref) -> Json:
    names = {"namespace": ref.namespace or None, "name": ref.name}
    return {"apiVersion": ref.api_version, "kind": ref.kind} | names


def complain(error: DriverError) -> None:
    for problem in error.problems:
        remark(finding(problem, stream=sys.stderr))


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print("   ".join(map(coloured, cells)).rstrip())
