"""Reads ``helmparameter`` entries as ``helm --set`` does, into a tree of values.

The tree reaches helm as a file, so that no text shows on its command line.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError

Path = tuple[str | int, ...]

_NAME = r"(?:\\.|[^\\=,.\[])+"
_STEP = re.compile(rf"\[(?P<index>[0-9]+)\]|(?P<name>{_NAME})", re.S)
_KEY = rf"{_NAME}(?:\[[0-9]{{1,5}}\]|\.{_NAME})*"
_PAIR = re.compile(
    rf"(?P<key>{_KEY})="
    r"(?:\{(?P<list>(?:\\.|[^\\}])*)\},?|(?P<value>(?!\{)(?:\\.|[^\\,])*)\\?(?:,|\Z))",
    re.S,
)
_ITEM = re.compile(r"((?:\\.|[^\\,])*),", re.S)
_WORDS = {"true": True, "false": False, "null": None, "0": 0}
_INTEGER = re.compile(r"(?!0)[-+]?0*[0-9]{1,19}")
_INT64 = range(-(2**63), 2**63)
_DEEPEST = 30
_CONFIDENTIAL = re.compile(r"(pass(word|wd|phrase)?|secret|token|key|pin)$", re.I)


def _unescaped(written: str) -> str:
    return re.sub(r"\\(.)", r"\1", written, flags=re.S)


def path_of(key: str) -> Path:
    steps = list(_STEP.finditer(key))
    if not re.fullmatch(_KEY, key, re.S) or len(steps) > _DEEPEST:
        raise DriverError("a chart value's path is not of the form a.b[0].c")
    return tuple(_unescaped(s["name"]) if s["name"] else int(s["index"]) for s in steps)


def _is_confidential(path: Path) -> bool:
    name = next(step for step in reversed(path) if isinstance(step, str))
    return bool(_CONFIDENTIAL.search(name))


def _typed(path: Path, written: str) -> Any:
    value = _unescaped(written)
    # A number could keep its type only on the command line.
    is_number = value == "0" or _INTEGER.fullmatch(value)
    if is_number and _is_confidential(path):
        return value
    if value.lower() in _WORDS:
        return _WORDS[value.lower()]
    return int(value) if is_number and int(value) in _INT64 else value


def with_value(tree: Any, path: Path, value: Any) -> Any:
    """Return a copy of a tree with one value set."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, str):
        fields = tree if isinstance(tree, dict) else {}
        return fields | {step: with_value(fields.get(step), rest, value)}
    items = list(tree) if isinstance(tree, list) else []
    items += [None] * (step + 1 - len(items))
    items[step] = with_value(items[step], rest, value)
    return items


def parse(entries: Iterable[str], base: Json | None = None) -> Json:
    tree = base or {}
    for entry in entries:
        position = 0
        while position < len(entry):
            if not (pair := _PAIR.match(entry, position)):
                raise DriverError("a helmparameter is not of the form key=value")
            position, path = pair.end(), path_of(pair["key"])
            if pair["list"] is None:
                value = _typed(path, pair["value"])
            else:
                value = [_typed(path, i) for i in _ITEM.findall(f"{pair['list']},")]
            tree = with_value(tree, path, value)
    return tree


def leaves(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(tree, dict | list):
        for step, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(value, (*path, step))
    else:
        yield path, tree


def confidential(tree: Json) -> list[str]:
    """Return the values whose keys say that they are secret."""
    found = (value for path, value in leaves(tree) if _is_confidential(path))
    return [str(value) for value in found if value and not isinstance(value, bool)]


def integer_settings(tree: Json) -> list[str]:
    """Return the integers as arguments of --set.

    From a file Helm reads them as floats, and prints a large one as 2.08e+14.
    """

    def written(step: str | int) -> str:
        if isinstance(step, int):
            return f"[{step}]"
        return "." + re.sub(r"([\\=,.\[])", r"\\\1", step)

    return [
        f"{''.join(map(written, path))[1:]}={value}"
        for path, value in leaves(tree)
        if type(value) is int and value in _INT64
        if "" not in path and not _is_confidential(path)
    ]
