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
_POWERS = {letter: n for n, letter in enumerate("num kMGTPE", start=-3)} | {"K": 1}
# What tells the items of a list apart, where that is not their name.
_ITEM_KEYS = {
    "volumeMounts": ("mountPath",),
    "volumeDevices": ("devicePath",),
    "hostAliases": ("ip",),
    "ports": ("containerPort", "port"),
}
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


def _identity(list_name: str, item: Any) -> str | None:
    if not isinstance(item, dict):
        return str(item)
    keys = _ITEM_KEYS.get(list_name, ("name",))
    found = next((str(item[key]) for key in keys if item.get(key)), None)
    if found and list_name == "ports" and (item.get("protocol") or "TCP") != "TCP":
        return f"{found}/{item['protocol']}"
    return found


def by_identity(path: str, items: Any) -> dict[str, Any]:
    """Key a list's items so that two versions of it can be paired.

    Items with no name pair by position, and so do those that share one, as
    environment variables may.
    """
    keyed: dict[str, Any] = {}
    seen: Counter[str | None] = Counter()
    for item in items if isinstance(items, list) else ():
        name = _identity(path.rpartition(".")[2], item)
        count = seen[name]
        seen[name] += 1
        keyed[str(count) if name is None else f"{name}#{count}" if count else name] = (
            item
        )
    return keyed


def is_merged_by_item(path: str, *versions: Any) -> bool:
    """A list of plain values, such as a command, means something only as a whole."""
    items = (item for items in versions if isinstance(items, list) for item in items)
    return path.endswith(".finalizers") or all(isinstance(i, dict) for i in items)


def _differing(path: str, old: Any, new: Any) -> Iterator[str]:
    if old == new:
        return
    if isinstance(old, dict | None) and isinstance(new, dict | None) and (old or new):
        old, new = old or {}, new or {}
        for key in old | new:
            yield from _differing(f"{path}.{key}", old.get(key), new.get(key))
    elif type(old) is type(new) is list and is_merged_by_item(path, old, new):
        before, after = by_identity(path, old), by_identity(path, new)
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
        if key not in old or old[key] != value:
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
