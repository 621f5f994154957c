"""Keeps credentials and Secret values out of what a server or helm says."""

import base64
import contextlib
import json
import re
import threading
from collections.abc import Iterable, Iterator

from tacker_k8s_driver.model.fields import Json, dig

MASK = "***"
# This annotation repeats the whole object, with its data and environment values.
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# Shorter values, such as "true" or "admin", would blot out unrelated words.
_DISTINCTIVE = 6
# What a request takes from a Secret may be as short as a PIN.
_DISTINCTIVE_AS_WORD = 4
# Old servers quote the bytes around a decoding error; Go prints bytes as numbers.
_RAW_ECHO = re.compile(
    r", error found in #\d+ byte of .*|\[\](byte|uint8)\{.*?\}", re.S
)


def secret_values(obj: Json) -> Iterator[str]:
    """Yield the confidential values of an object, encoded and decoded."""
    if obj.get("kind") == "TokenReview":
        yield str(dig(obj, "spec", "token") or "")
    if obj.get("kind") != "Secret":
        return
    for section in filter(None, (obj.get("data"), obj.get("stringData"))):
        for value in section.values() if isinstance(section, dict) else [section]:
            yield (text := str(value))
            yield base64.b64encode(text.encode(errors="replace")).decode()
            with contextlib.suppress(ValueError):
                yield base64.b64decode(text).decode()


def _spellings(value: str) -> set[str]:
    quoted = (json.dumps(value, ensure_ascii=flag)[1:-1] for flag in (True, False))
    return {value, value.strip(), *quoted} - {""}


def _mask_fragments(text: str, values: Iterable[str]) -> str:
    """Mask whatever a message may have cut out of a value."""
    hidden = [False] * len(text)
    known = "\0".join(values)
    width = 2 * _DISTINCTIVE
    for start in range(min(len(text), 10_000) - width + 1):
        if text[start : start + width] in known:
            hidden[start : start + width] = [True] * width
    blotted = "".join("\0" if h else c for c, h in zip(text, hidden, strict=True))
    return re.sub("\0+", MASK, blotted)


class Redactor:
    """Masks known values, in a time that does not grow with their number."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        # The lengths of the values that start with each prefix, the longest first.
        self._lengths: dict[str, list[int]] = {}
        self._words: frozenset[str] = frozenset()
        self._lock = threading.Lock()

    def add_confidential(self, values: Iterable[str]) -> None:
        """Learn values that no reader of Tacker has: short ones and their lines too."""
        pieces = {piece for v in values for piece in (v, *v.splitlines())}
        self.add(pieces)
        self.add(base64.b64encode(p.encode(errors="replace")).decode() for p in pieces)
        lengths = range(_DISTINCTIVE_AS_WORD, _DISTINCTIVE)
        words = {piece.strip() for piece in pieces if len(piece.strip()) in lengths}
        with self._lock:
            self._words |= words - {"true", "false"}

    def add(self, values: Iterable[str]) -> None:
        new = {
            s for value in values for s in _spellings(value) if len(s) >= _DISTINCTIVE
        }
        with self._lock:
            for value in new - self._values:
                self._values.add(value)
                prefix = value[:_DISTINCTIVE]
                lengths = self._lengths.get(prefix, [])
                if len(value) not in lengths:
                    # Replaced whole, since other threads read it.
                    self._lengths[prefix] = sorted([*lengths, len(value)], reverse=True)

    def _longest_at(self, text: str, start: int) -> int:
        for length in self._lengths.get(text[start : start + _DISTINCTIVE], ()):
            end = start + length
            if end <= len(text) and text[start:end] in self._values:
                return length
        return 0

    def _mask_known(self, text: str) -> str:
        """Values that overlap get one mask, so that no end of either shows."""
        pieces, done = [], 0
        for start in range(len(text)):
            if length := self._longest_at(text, start):
                if start >= done:
                    pieces += [text[done:start], MASK]
                done = max(done, start + length)
        return "".join(pieces) + text[done:]

    def clean(self, text: str, about: Json | None = None) -> str:
        """A message ``about`` a Secret loses even its short values and fragments."""
        text = self._mask_known(text)
        own = {s for value in secret_values(about or {}) for s in _spellings(value)}
        if own:
            text = _mask_fragments(_RAW_ECHO.sub("", text), own)
        for value in sorted(own | self._words, key=len, reverse=True):
            if value in text:
                text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", MASK, text)
        return text
