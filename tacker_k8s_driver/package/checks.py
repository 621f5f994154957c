"""Checks the shape of what a request holds, and keeps every problem that it finds."""

import difflib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import Problem
from tacker_k8s_driver.package.json_reader import nesting_of

OBJECT_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
OBJECT_NAME_IS = "a name of lower-case letters, digits, - and ."
# What Kubernetes allows as a key of a ConfigMap or Secret.
DATA_KEY = re.compile(r"[-._a-zA-Z0-9]{1,253}")
DATA_KEY_IS = "a name of letters, digits, _, - and ."
DEEPEST = 64
# Takes a swap of two letters in a short key, and leaves other words alone.
_LEAST_LIKENESS = 0.8


def likely_meant(word: str, known: Collection[str]) -> str | None:
    """Return the known word of which this may be a misspelling."""
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower_case, 1, _LEAST_LIKENESS)
    return by_lower_case[close[0]] if close else None


@dataclass
class Checks:
    """Each check gives an empty value for a wrong one, so that reading goes on.

    No problem quotes a value, which may be a password in the wrong place.
    """

    problems: list[Problem] = field(default_factory=list)

    def refuse(self, at: str, reason: str) -> None:
        self.problems.append(Problem(reason, subject=at))

    def mapping(self, value: Any, at: str, keys: Collection[str] = ()) -> Json:
        """With ``keys``, any other key is refused."""
        if not isinstance(value, dict | None):
            self.refuse(at, "must be a mapping")
            return {}
        if nesting_of(value) > DEEPEST:
            self.refuse(at, f"is nested more than {DEEPEST} deep")
            return {}
        for key in (key for key in value or () if keys and key not in keys):
            hint = f"the keys are {', '.join(keys)}"
            if likely := likely_meant(key, keys):
                hint = f"did you mean {likely}?"
            self.refuse(f"{at}.{key}", f"is not known; {hint}")
        return value or {}

    def items(self, value: Any, at: str) -> Iterator[tuple[Any, str]]:
        """Yield each item of a list with its place."""
        if not isinstance(value, list | None):
            self.refuse(at, "must be a list")
            return
        for index, item in enumerate(value or ()):
            yield item, f"{at}[{index}]"

    def text(self, value: Any, at: str, pattern: re.Pattern[str], what: str) -> str:
        if isinstance(value, str) and pattern.fullmatch(value):
            return value
        self.refuse(at, f"must be {what}")
        return ""

    def optional_text(
        self, value: Any, at: str, pattern: re.Pattern[str], what: str
    ) -> str:
        return "" if value is None else self.text(value, at, pattern, what)
