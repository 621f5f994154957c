"""Results on standard output, remarks on standard error, colour on a terminal."""

import contextlib
import io
import json
import os
import re
import secrets
import sys
from collections.abc import Iterator, Sequence
from typing import Any, TextIO, cast

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import DriverError, Problem

RED, GREEN, YELLOW, CYAN = 31, 32, 33, 36
_COLOURS = {"ready": GREEN, "deleted": GREEN, "warning": YELLOW, "changed": YELLOW}
_COLOURS |= dict.fromkeys(("error", "missing", "replaced", "not ready"), RED)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# With the marks that break a line or turn its direction.
_CONTROL_IN_A_LINE = re.compile(rf"{_CONTROL.pattern}|[\n\u2028-\u202e\u2066-\u2069]")
# The commands steer the terminal by these stand-ins, which no other text can know.
_ESCAPE, _RETURN = secrets.token_hex(16), secrets.token_hex(16)
ERASE_LINE = f"{_RETURN}{_ESCAPE}[K"
ERASE_LINE_ABOVE = f"{_ESCAPE}[A{ERASE_LINE}"


def _escaped(found: re.Match[str]) -> str:
    return repr(found[0])[1:-1]


class GuardedStream(io.TextIOBase):
    """Shows a control character as its escape, whichever command prints it."""

    def __init__(self, stream: TextIO, *, is_quoted: bool = False) -> None:
        self._stream, self._is_quoted = stream, is_quoted
        self.is_used = False

    def write(self, text: str) -> int:
        self.is_used |= bool(text)
        shown = text if self._is_quoted else _CONTROL.sub(_escaped, text)
        self._stream.write(shown.replace(_ESCAPE, "\033").replace(_RETURN, "\r"))
        return len(text)

    def flush(self) -> None:
        self._stream.flush()

    def close(self) -> None:
        """The stream outlives its guard."""

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()


@contextlib.contextmanager
def guarded(*, is_quoted: bool) -> Iterator[GuardedStream]:
    """Guard both streams. JSON and YAML are quoted already, and must stay exact."""
    results = GuardedStream(sys.stdout, is_quoted=is_quoted)
    with (
        contextlib.redirect_stdout(cast(TextIO, results)),
        contextlib.redirect_stderr(cast(TextIO, GuardedStream(sys.stderr))),
    ):
        yield results


def use_utf8() -> None:
    """Write UTF-8 in any locale, as kubectl does: ``plan -o yaml`` is piped to it."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def painted(text: str, colour: int | None, stream: TextIO | None = None) -> str:
    wanted = (stream or sys.stdout).isatty() and not os.environ.get("NO_COLOR")
    return f"{_ESCAPE}[{colour}m{text}{_ESCAPE}[0m" if wanted and colour else text


def coloured(word: str, stream: TextIO | None = None) -> str:
    """Colour a word that names a state."""
    return painted(word, _COLOURS.get(word.strip()), stream)


def printable(text: str) -> str:
    """Keep what others have written on one line, and from steering the terminal."""
    return _CONTROL_IN_A_LINE.sub(_escaped, text)


def remark(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def finding(
    problem: Problem, severity: str = "error", stream: TextIO | None = None
) -> str:
    place = f"{problem.source}: " if problem.source else ""
    rest = Problem(problem.reason, subject=problem.subject)
    return printable(f"{place}{coloured(severity, stream)}: {rest}")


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


def warn(problem: Problem) -> None:
    remark(finding(problem, "warning", sys.stderr))


def complain(error: DriverError) -> None:
    for problem in error.problems:
        remark(finding(problem, stream=sys.stderr))


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def aligned(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    shown = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    return [list(map(str.ljust, row, widths)) for row in shown]


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for cells in aligned([header, *rows]):
        print("   ".join(map(coloured, cells)).rstrip())
