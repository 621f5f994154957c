"""Compares two states of an object, field by field."""

import base64
import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from tacker_k8s_driver.model.fields import Json

# Stands for a field that is not there, since None is JSON's null.
ABSENT: Any = object()

_QUANTITY = re.compile(
    r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)([numkKMGTPE]i?)?"
)
# The server writes a quantity with no point and no zero in front.
_RESPELLED = re.compile(r"-?(0|[1-9]\d*)([numkKMGTPE]i?|e-?\d{1,3})?")
_POWERS = {letter: n for n, letter in enumerate("num kMGTPE", start=-3)} | {"K": 1}
_WRITABLE_METADATA = ("labels", "annotations", "finalizers")


def amount(value: Any) -> Decimal | None:
    """Return what a quantity such as 1Gi or 500m comes to."""
    if not (match := _QUANTITY.fullmatch(str(value))):
        return None
    suffix = match[2] or " "
    base = Decimal(1024 if suffix[-1] == "i" else 1000)
    return Decimal(match[1]) * base ** _POWERS[suffix[0]]


def writable(body: Json) -> Json:
    """Return the part of an object that its author decides, as the server stores it."""
    left_out = ("apiVersion", "kind", "metadata", "status")
    kept = {key: value for key, value in body.items() if key not in left_out}
    metadata = body.get("metadata") or {}
    kept["metadata"] = {k: metadata[k] for k in _WRITABLE_METADATA if k in metadata}
    plain, encoded = kept.get("stringData") or {}, kept.get("data") or {}
    if body.get("kind") == "Secret" and type(plain) is type(encoded) is dict:
        kept.pop("stringData", None)
        data = {key: "".join(str(v or "").split()) for key, v in encoded.items()}
        for key, value in plain.items():
            written = "" if value is None else str(value)
            data[key] = base64.b64encode(written.encode(errors="replace")).decode()
        kept["data"] = data
    return kept


def data_of(body: Json) -> dict[str, str]:
    """Return a Secret's keys in base64, those of ``stringData`` included."""
    return dict(writable(body).get("data") or {})


def same(one: Any, other: Any) -> bool:
    """To Python, true equals 1 and false equals 0."""
    return bool(one == other) and _has_same_booleans(one, other)


def _has_same_booleans(one: Any, other: Any) -> bool:
    if isinstance(one, dict):
        return all(_has_same_booleans(v, other[key]) for key, v in one.items())
    if isinstance(one, list):
        return all(map(_has_same_booleans, one, other))
    return isinstance(one, bool) == isinstance(other, bool)


def may_be_stored_as(written: Any, stored: Any) -> bool:
    """A server may add defaults, leave out what is empty, and respell a quantity.

    Only a dry run tells whether it does so to this field.
    """
    if written is None:
        return True
    if isinstance(written, dict) and not isinstance(stored, dict):
        is_absent = stored is ABSENT or stored is None
        return is_absent and may_be_stored_as(written, {})
    if stored is ABSENT or stored is None:
        return written is stored or not written
    if isinstance(written, dict):
        return all(
            may_be_stored_as(value, stored.get(key, ABSENT))
            for key, value in written.items()
        )
    if isinstance(written, list):
        is_alike = isinstance(stored, list) and len(written) == len(stored)
        return is_alike and all(map(may_be_stored_as, written, stored))
    is_respelled = isinstance(stored, str) and bool(_RESPELLED.fullmatch(stored))
    return same(written, stored) or (is_respelled and amount(written) == amount(stored))


def by_label(items: Any) -> dict[str, Any]:
    """Label a list's items for a reader, by name or else by position.

    Nothing is merged by these labels.
    """
    labelled: dict[str, Any] = {}
    seen: Counter[str] = Counter()
    for position, item in enumerate(items if isinstance(items, list) else ()):
        name = str((isinstance(item, dict) and item.get("name")) or position)
        labelled[f"{name}#{seen[name]}" if seen[name] else name] = item
        seen[name] += 1
    return labelled


def _are_mappings(*lists: Any) -> bool:
    return all(
        isinstance(items, list) and all(isinstance(item, dict) for item in items)
        for items in lists
    )


def _differing(path: str, old: Any, new: Any) -> Iterator[str]:
    if same(old, new):
        return
    if isinstance(old, dict | None) and isinstance(new, dict | None) and (old or new):
        old, new = old or {}, new or {}
        for key in old | new:
            yield from _differing(f"{path}.{key}", old.get(key), new.get(key))
    elif _are_mappings(old, new):
        before, after = by_label(old), by_label(new)
        if list(before) != list(after):
            yield path
        for name in filter(after.__contains__, before):
            yield from _differing(f"{path}[{name}]", before[name], after[name])
    else:
        yield path


def differing_fields(old: Json, new: Json) -> list[str]:
    """Return paths alone, never values."""
    return [path[1:] for path in _differing("", writable(old), writable(new))]


def merge_patch(old: Json, new: Json) -> Json:
    """Return the JSON merge patch that turns one into the other."""
    patch: Json = dict.fromkeys(key for key in old if key not in new)
    for key, value in new.items():
        if key not in old or not same(old[key], value):
            nested = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = merge_patch(old[key], value) if nested else value
    return patch


def patched(value: Any, patch: Any) -> Any:
    """Return a value with a JSON merge patch applied."""
    if not isinstance(patch, dict):
        return patch
    old = value if isinstance(value, dict) else {}
    merged = old | {key: patched(old.get(key), item) for key, item in patch.items()}
    return {
        key: item for key, item in merged.items() if patch.get(key, ABSENT) is not None
    }


def has_list(patch: Json) -> bool:
    return any(
        isinstance(value, list) or (isinstance(value, dict) and has_list(value))
        for value in patch.values()
    )
