"""Results on standard output, remarks on standard error, colour on a terminal."""

import io
import json
import os
import re
import sys
from collections.abc import Sequence
from typing import Any, TextIO

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import DriverError, Problem

RED, GREEN, YELLOW, CYAN = 31, 32, 33, 36
_COLOURS = {"ready": GREEN, "deleted": GREEN, "warning": YELLOW, "changed": YELLOW}
_COLOURS |= dict.fromkeys(("error", "missing", "replaced", "not ready"), RED)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


def use_utf8() -> None:
    """Write UTF-8 in any locale, as kubectl does: ``plan -o yaml`` is piped to it."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def painted(text: str, colour: int | None, stream: TextIO | None = None) -> str:
    wanted = (stream or sys.stdout).isatty() and not os.environ.get("NO_COLOR")
    return f"\033[{colour}m{text}\033[0m" if wanted and colour else text


def coloured(word: str, stream: TextIO | None = None) -> str:
    """Colour a word that names a state."""
    return painted(word, _COLOURS.get(word.strip()), stream)


def printable(text: str) -> str:
    """Keep what others have written from steering the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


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


def widths_of(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def print_row(row: Sequence[str], widths: Sequence[int]) -> None:
    cells = (printable(c).ljust(width) for c, width in zip(row, widths, strict=True))
    print("   ".join(map(coloured, cells)).rstrip())


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = widths_of([header, *rows])
    for row in (header, *rows):
        print_row(row, widths)
