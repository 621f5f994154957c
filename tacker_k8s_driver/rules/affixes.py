"""What a chart's input puts before or after a random word, with nothing between."""

import re
from collections.abc import Iterable

from tacker_k8s_driver.rules.renderings import Versions, shared_start

# Two random words hardly ever begin or end with so many of the same characters.
_SURE_LETTERS, _SURE_DIGITS = 4, 6
# If only its last digits differ between two renderings, such a number is the time.
_TIME = re.compile(r"\d{10,}")


def _sure(word: str) -> int:
    return _SURE_DIGITS if word.isdecimal() else _SURE_LETTERS


def _backwards(word: Versions) -> Versions:
    return Versions(*(text[::-1] for text in word))


def _with_new_start(word: Versions, changes: Iterable[tuple[str, str]]) -> str:
    start, known = word.rendered[: shared_start(*word[:2])], str(word.known)
    for old, new in changes:
        at = start.find(new)
        # Both renderings have the one, and the word in use has the other.
        is_sure = at + len(old) + len(new) >= _sure(word.rendered)
        if at >= 0 and is_sure and known.startswith(start[:at] + old):
            known = start[:at] + new + known[at + len(old) :]
    return known


def followed(word: Versions, changes: Iterable[tuple[str, str]]) -> Versions:
    """Bring changed values, each old and new, into the ends of the word in use."""
    if word.known is None:
        return word
    changes = list(changes)
    started = word._replace(known=_with_new_start(word, changes))
    reversed_changes = ((old[::-1], new[::-1]) for old, new in changes)
    ended = _with_new_start(_backwards(started), reversed_changes)
    return word._replace(known=ended[::-1])


def has_other(word: Versions) -> bool:
    """Say whether the word in use lacks what both renderings begin or end with."""
    for texts in (list(word), [text.lstrip("=") for text in _backwards(word)]):
        affix = shared_start(*texts[:2])
        # Its last character may be alike by chance.
        if affix >= _sure(word.rendered) and shared_start(*texts) < affix - 1:
            return True
    return False


def is_time(word: Versions) -> bool:
    differing = len(word.rendered) - shared_start(*word[:2])
    return differing <= _SURE_LETTERS and bool(_TIME.fullmatch(word.rendered))
