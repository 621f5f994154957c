"""Keeps credentials and Secret values out of what a server or helm says."""

import base64
import contextlib
import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote_plus

from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.rules.echoes import BEFORE_VALUE, QUOTED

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
# The escapes of Go and JSON. A message may quote a message that quotes a value.
_ESCAPE = re.compile(
    r'\\([abfnrtv\\"\'/]|x[0-9a-f]{2}|u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5})'
)
_LETTER_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_DEEPEST_QUOTING = 3
# The places in a message where a value can stand, and none of its author's words.
_FIELD_VALUE = re.compile(rf"({BEFORE_VALUE})({QUOTED}|-?[\d.]+)")
_QUOTATION = re.compile(rf"{QUOTED}|(?<!\w)'[^'\n]*'|`[^`\n]*`")
# What a webhook, a policy or a chart says in words of its own.
_FREE_TEXT = re.compile(
    r"(denied (?:the )?request: |execution error at \S+ )(.*)", re.S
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
    return {value, value.strip(), quote_plus(value, errors="replace"), *quoted} - {""}


def _unescaped(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        letter, digits = found[1][0], found[1][1:]
        return chr(int(digits, 16)) if digits else _LETTER_ESCAPES.get(letter, letter)

    return _ESCAPE.sub(character, text)


def _through_escapes(text: str, mask: Callable[[str], str], depth: int = 0) -> str:
    """Mask a value however it is escaped. Only then does the text lose its escapes."""
    text = mask(text)
    if depth == _DEEPEST_QUOTING or (plain := _unescaped(text)) == text:
        return text
    if (masked := _through_escapes(plain, mask, depth + 1)) == plain:
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in masked)


def _mask_words(text: str, words: Iterable[str]) -> str:
    for word in sorted((w for w in words if w in text), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(word)}(?!\w)", MASK, text)
    return text


def _short(values: Iterable[str]) -> set[str]:
    stripped = (value.strip() for value in values)
    return {v for v in stripped if 0 < len(v) < _DISTINCTIVE} - {"true", "false"}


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
        # These would blot out counts and names, so they go only where values stand.
        self._short: frozenset[str] = frozenset()
        self._short_confidential: frozenset[str] = frozenset()
        self._lock = threading.Lock()

    def add_confidential(self, values: Iterable[str]) -> None:
        """Learn values that no reader of Tacker has: short ones and their lines too."""
        values = list(values)
        pieces = {piece for v in values for piece in (v, *v.splitlines())}
        self.add(values)
        self.add(piece for piece in pieces if len(piece.strip()) >= _DISTINCTIVE)
        self.add(base64.b64encode(p.encode(errors="replace")).decode() for p in pieces)
        short = _short(pieces)
        with self._lock:
            self._words |= {s for s in short if len(s) >= _DISTINCTIVE_AS_WORD}
            self._short_confidential |= _short(values)

    def add(self, values: Iterable[str]) -> None:
        values = list(values)
        new = {
            s for value in values for s in _spellings(value) if len(s) >= _DISTINCTIVE
        }
        with self._lock:
            if short := _short(values) - self._short:
                self._short |= short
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
        own = {s for value in secret_values(about or {}) for s in _spellings(value)}

        def mask(text: str) -> str:
            text = self._mask_known(text)
            if own:
                text = _mask_fragments(_RAW_ECHO.sub("", text), own)
            return _mask_words(text, own | self._words)

        return _through_escapes(text, mask)

    def clean_message(self, message: str, about: Json | None = None) -> str:
        """Clean what a server or helm says, of even the shortest values."""

        def in_field_value(found: re.Match[str]) -> str:
            value = found[2].removeprefix('"').removesuffix('"').replace(MASK, "\0")
            spelt = (value, _unescaped(value))
            has_one = any(short in text for short in self._short for text in spelt)
            return f'{found[1]}"{MASK}"' if has_one else found[0]

        def without(words: Iterable[str], text: str) -> str:
            return _through_escapes(text, lambda plain: _mask_words(plain, words))

        message = _FIELD_VALUE.sub(in_field_value, self.clean(message, about))
        message = _QUOTATION.sub(
            lambda found: without(self._short_confidential, found[0]), message
        )
        return _FREE_TEXT.sub(
            lambda found: found[1] + without(self._short, found[2]), message
        )
