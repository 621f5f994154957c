"""What the YAML and JSON readers share: their result, errors and limits."""

from dataclasses import dataclass, field
from typing import Any

from tacker_k8s_driver.settings import Settings


@dataclass
class Document:
    value: Any
    line: int
    # Where each entry of a top-level ``items`` list starts.
    item_lines: list[int] = field(default_factory=list)


class SyntaxProblem(Exception):
    def __init__(self, reason: str, line: int) -> None:
        super().__init__(reason)
        self.reason, self.line = reason, line


class LimitPassed(SyntaxProblem):
    """Ends all reading, where another problem ends only its own document."""


class Limits:
    """What is left of the limits, which hold for a request's files together."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.objects = settings.max_objects
        self._alias_size = settings.max_alias_size

    def check_nesting(self, depth: int, line: int) -> None:
        if depth > (limit := self.settings.max_nesting):
            raise LimitPassed(f"nested more than {limit} deep (max_nesting)", line)

    def check_objects(self, count: int, line: int) -> None:
        if count > self.objects:
            limit = self.settings.max_objects
            raise LimitPassed(f"more than {limit} objects (max_objects)", line)

    def spend_on_alias(self, size: int, line: int) -> None:
        self._alias_size -= size
        if self._alias_size < 0:
            limit = self.settings.max_alias_size
            reason = f"aliases expand to more than {limit} bytes (max_alias_size)"
            raise LimitPassed(reason, line)
