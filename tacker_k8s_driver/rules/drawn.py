"""Follows a value that a chart draws once into every place where it is used.

A password may stand in a Secret, within a URL there, and in a configuration file. Put
back in all of them, it leaves the rest of each text as the new input has it.
"""

import base64
import binascii
import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.rules.renderings import WORD

# A shorter text could also stand somewhere by chance.
_SHORTEST = 8


class Versions(NamedTuple):
    """Of an object or a field: two renderings of one input, and what is in use."""

    rendered: Any
    again: Any
    known: Any


def _decoded(value: Any) -> str | None:
    try:
        return base64.b64decode(value, validate=True).decode()
    except (binascii.Error, TypeError, ValueError):
        return None


def _is_secret(body: Any) -> bool:
    return bool(dig(body, "kind") == "Secret")


def _plain(body: Any) -> Any:
    if not (_is_secret(body) and isinstance(data := body.get("data"), dict)):
        return body
    return body | {"data": {key: _decoded(value) for key, value in data.items()}}


def _differing_texts(field: Versions) -> Iterator[Versions]:
    if field.rendered == field.again:
        return
    if all(isinstance(version, str) for version in field):
        yield field
    elif all(isinstance(version, dict) for version in field):
        for key in field.rendered:
            yield from _differing_texts(Versions(*(one.get(key) for one in field)))
    elif all(isinstance(v, list) and len(v) == len(field.rendered) for v in field):
        for items in zip(*field, strict=True):
            yield from _differing_texts(Versions(*items))


def _drawn_words(text: Versions) -> list[Versions] | None:
    """Return None if what is drawn is no plain word, as with ``randAscii``."""
    new, second, old = map(WORD.split, text)
    if len(new) != len(second):
        return None
    drawn = [place for place, word in enumerate(new) if word != second[place]]
    if any(len(new[place]) < _SHORTEST for place in drawn):
        return None
    edits = difflib.SequenceMatcher(None, new, old).get_opcodes()
    return [
        Versions(new[place], second[place], old[old_start + place - start])
        for tag, start, end, old_start, old_end in edits
        if tag == "replace" and end - start == old_end - old_start
        for place in drawn
        if start <= place < end
    ]


class Drawn:
    """The value in use, for each that one of the renderings has drawn."""

    def __init__(self, known: Mapping[str, str]) -> None:
        self._known = known
        longest_first = sorted(known, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    @classmethod
    def among(cls, objects: Iterable[Versions]) -> Self:
        """A Secret has the last word, since somebody may have rotated it."""
        parts: list[Versions] = []
        keys: list[Versions] = []
        for bodies in sorted(objects, key=lambda one: _is_secret(one.rendered)):
            texts = _differing_texts(Versions(*map(_plain, bodies)))
            # A certificate's lines belong together, and with its issuer's.
            for text in (t for t in texts if "-----BEGIN" not in t.rendered):
                parts += (words := _drawn_words(text)) or []
                is_one_value = words is None or WORD.fullmatch(text.rendered)
                if is_one_value and _is_secret(bodies.rendered):
                    keys.append(text)
        found = [one for one in (*parts, *keys) if min(map(len, one[:2])) >= _SHORTEST]
        smallest = [
            one
            for one in found
            if not any(o.rendered in one.rendered != o.rendered for o in found)
        ]
        return cls({drawn: one.known for one in smallest for drawn in one[:2]})

    def _in_tree(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._in_tree(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._in_tree, value))
        if isinstance(value, str):
            return self._pattern.sub(lambda match: self._known[match[0]], value)
        return value

    def _in_key(self, text: str, *, is_in_use: bool) -> str:
        """A key that is just one such value keeps its own, as it may be rotated."""
        return text if is_in_use and text in self._known else str(self._in_tree(text))

    def put_back(self, body: Json, known: Any) -> Json:
        if not _is_secret(body):
            return dict(self._in_tree(body))
        result = dict(body)
        for section in ("data", "stringData"):
            if not isinstance(keys := body.get(section), dict):
                continue
            result[section] = dict(keys)
            for key, value in keys.items():
                text = _decoded(value) if section == "data" else value
                if not isinstance(text, str):
                    continue
                is_in_use = dig(known, section, key) is not None
                if (new := self._in_key(text, is_in_use=is_in_use)) != text:
                    encoded = base64.b64encode(new.encode()).decode()
                    result[section][key] = encoded if section == "data" else new
        return result
