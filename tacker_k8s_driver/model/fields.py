"""Reads parsed JSON or YAML, whose shape nobody has checked."""

from typing import Any

Json = dict[str, Any]


def dig(value: Any, *path: str) -> Any:
    """Follow keys through data of any shape, to a value or to None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def each(value: Any, *path: str) -> list[Json]:
    """Return the mappings in the list at that path, if there is such a list."""
    found = dig(value, *path)
    return [i for i in found if isinstance(i, dict)] if isinstance(found, list) else []
