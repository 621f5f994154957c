"""Reads parsed JSON or YAML, whose shape nobody has checked.

A field that is absent or of the wrong type reads as its type's empty value. The
API server leaves empty values out, and it is the one to refuse a wrong type.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Json = dict[str, Any]
Value = TypeVar("Value")
Part = TypeVar("Part", bound="View")


def dig(value: Any, *path: str) -> Any:
    """Follow keys through data of any shape, to a value or to None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def each(value: Any, *path: str) -> list[Json]:
    """Return the mappings in the list at that path, if there is such a list."""
    return _items(dig(value, *path), dict)


def mapping_at(value: Any, *path: str) -> Json:
    found = dig(value, *path)
    return found if isinstance(found, dict) else {}


def entries(value: Any, *path: str) -> list[tuple[str, Any]]:
    return list(mapping_at(value, *path).items())


def _items(value: Any, kind: type) -> list[Any]:
    return [i for i in value if isinstance(i, kind)] if isinstance(value, list) else []


class View:
    """Typed fields over a mapping, which must not change. An empty one is false."""

    def __init__(self, raw: Any) -> None:
        self.raw: Json = raw if isinstance(raw, dict) else {}

    def __bool__(self) -> bool:
        return bool(self.raw)


class Field(Generic[Value]):
    """An attribute of a view, read from its dotted path when first used."""

    def __init__(self, path: str, convert: Callable[[Any], Value]) -> None:
        self._path, self._convert = path.split("."), convert

    def __set_name__(self, _owner: type, name: str) -> None:
        self._name = name

    def __get__(self, view: View, _owner: type) -> Value:
        value = self._convert(dig(view.raw, *self._path))
        vars(view)[self._name] = value
        return value


def text(path: str) -> Field[str]:
    return Field(path, lambda value: value if isinstance(value, str) else "")


def number(path: str) -> Field[int]:
    return Field(path, lambda value: value if isinstance(value, int) else 0)


def optional_number(path: str) -> Field[int | None]:
    return Field(path, lambda value: value if isinstance(value, int) else None)


def flag(path: str) -> Field[bool]:
    return Field(path, bool)


def mapping(path: str) -> Field[Json]:
    return Field(path, mapping_at)


def texts(path: str) -> Field[list[str]]:
    return Field(path, lambda value: _items(value, str))


def part(view: type[Part], path: str) -> Field[Part]:
    return Field(path, view)


def parts(view: type[Part], path: str) -> Field[list[Part]]:
    return Field(path, lambda value: [view(item) for item in _items(value, dict)])
