"""What a failure tells the operator, for whom error.detail is all there is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

# Tacker never shortens the text, and copies it into every notification.
MAX_DETAIL = 4000
MAX_REASON = 1000


@dataclass(frozen=True)
class Problem:
    """A reason, with the ``file:line`` and the object that it concerns."""

    reason: str
    source: str = ""
    subject: str = ""
    # The ``file:line`` of another definition, with which this one clashes.
    related: str = ""

    def __str__(self) -> str:
        reason = " ".join(self.reason.split())
        if len(reason) > MAX_REASON:
            reason = f"{reason[:MAX_REASON]}..."
        place = f"{self.source} {self.subject}".strip()[:MAX_REASON]
        return f"{place}: {reason}" if place else reason


class DriverError(Exception):
    """One or more problems, reported together."""

    def __init__(self, *problems: Problem | str) -> None:
        super().__init__()
        self.problems = [Problem(p) if isinstance(p, str) else p for p in problems]

    def __str__(self) -> str:
        lines: list[str] = []
        room = MAX_DETAIL
        for line in map(str, self.problems):
            room -= len(line) + 1
            if room < 0:
                lines.append(f"and {len(self.problems) - len(lines)} more")
                break
            lines.append(line)
        return "\n".join(lines)


class Cancelled(Exception):
    """No ``DriverError``, so nothing that handles a failure goes on after it."""

    def __init__(self) -> None:
        super().__init__("the operation was cancelled")


def raise_if_any(problems: Iterable[Problem]) -> None:
    if distinct := dict.fromkeys(problems):
        raise DriverError(*distinct)


def check_one_instance(name_or_id: str, ids: Sequence[str]) -> None:
    if not ids:
        raise DriverError(f"no VNF instances have the name or id {name_or_id}")
    if len(ids) > 1:
        raise DriverError(
            f"{len(ids)} VNF instances have the name {name_or_id}; "
            f"give one of their ids: {', '.join(sorted(ids))}"
        )
