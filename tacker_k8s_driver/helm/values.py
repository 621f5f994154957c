"""A release's values: ``helmparameter`` read as ``helm --set`` does, and their layers.

The tree reaches helm as a file, so that no text shows on its command line.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package.values_files import overlaid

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
# Go prints a float from here on with an exponent.
_LARGE = 1_000_000
_DEEPEST = 30
_CONFIDENTIAL = re.compile(r"(pass(word|wd|phrase)?|secret|token|key|pin)$", re.I)


def _unescaped(written: str) -> str:
    return re.sub(r"\\(.)", r"\1", written, flags=re.S)


def path_of(key: str) -> Path:
    steps = list(_STEP.finditer(key))
    if not is_path(key) or len(steps) > _DEEPEST:
        raise DriverError("a chart value's path is not of the form a.b[0].c")
    return tuple(_unescaped(s["name"]) if s["name"] else int(s["index"]) for s in steps)


def is_path(key: str) -> bool:
    return bool(re.fullmatch(_KEY, key, re.S))


def key_of(path: Path) -> str:
    """Write a path as --set takes it."""

    def written(step: str | int) -> str:
        if isinstance(step, int):
            return f"[{step}]"
        return "." + re.sub(r"([\\=,.\[])", r"\\\1", step)

    return "".join(map(written, path)).removeprefix(".")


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


def without(tree: Any, path: Path) -> Any:
    """Return a tree less one value, and less the mappings that this leaves empty."""
    step, rest = path[0], path[1:]
    if isinstance(step, str) and isinstance(tree, dict) and step in tree:
        if rest and ((inner := without(tree[step], rest)) or inner == tree[step]):
            return tree | {step: inner}
        return {key: value for key, value in tree.items() if key != step}
    if isinstance(step, int) and isinstance(tree, list) and step < len(tree):
        kept = [without(tree[step], rest)] if rest else []
        return [*tree[:step], *kept, *tree[step + 1 :]]
    return tree


def _pairs(entries: Iterable[str]) -> Iterator[re.Match[str]]:
    for entry in entries:
        position = 0
        while position < len(entry):
            if not (pair := _PAIR.match(entry, position)):
                raise DriverError("a helmparameter is not of the form key=value")
            position = pair.end()
            yield pair


def parse(entries: Iterable[str], base: Json | None = None) -> Json:
    tree = base or {}
    for pair in _pairs(entries):
        path = path_of(pair["key"])
        if pair["list"] is None:
            value = _typed(path, pair["value"])
        else:
            value = [_typed(path, i) for i in _ITEM.findall(f"{pair['list']},")]
        tree = with_value(tree, path, value)
    return tree


def assignments(tree: Json, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yield what a file of values sets. A list is set as a whole."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from assignments(value, (*path, key))
        else:
            yield (*path, key), value


def still_holding(
    entries: Iterable[str], tree: Json, later: Iterable[str]
) -> list[str]:
    """Return the key=value pairs that neither new values nor later pairs override."""
    overridden = {path for path, _ in assignments(tree)}
    overridden |= {path_of(pair["key"]) for pair in _pairs(later)}

    def holds(path: Path) -> bool:
        shorter = (min(len(path), len(other)) for other in overridden)
        return all(path[:n] != o[:n] for n, o in zip(shorter, overridden, strict=True))

    return [pair[0] for pair in _pairs(entries) if holds(path_of(pair["key"]))]


def not_below(entries: Iterable[str], path: Path) -> list[str]:
    """Return the key=value pairs that set nothing at or below a path."""
    return [p[0] for p in _pairs(entries) if path_of(p["key"])[: len(path)] != path]


def hiding(entries: Iterable[str], paths: Collection[Path], mask: str) -> list[str]:
    """Return the key=value pairs, with a mask for those that set one of the paths."""

    def shown(pair: re.Match[str]) -> str:
        own = path_of(pair["key"])
        is_hidden = any(path[: len(own)] == own for path in paths)
        return f"{pair['key']}={mask}" if is_hidden else pair[0]

    return list(map(shown, _pairs(entries)))


def leaves(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """An empty mapping or list counts as one, since it replaces a chart's own."""
    if isinstance(tree, dict | list) and (tree or not path):
        for step, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(value, (*path, step))
    else:
        yield path, tree


def confidential(tree: Json) -> list[str]:
    """Return the values whose keys say that they are secret."""
    found = (value for path, value in leaves(tree) if _is_confidential(path))
    return [str(value) for value in found if value and not isinstance(value, bool)]


def _may_be_set(path: Path, value: int, secret_paths: Collection[Path]) -> bool:
    """Say whether an integer may, and can, go on the command line."""
    is_public = path not in secret_paths and not _is_confidential(path)
    return is_public and value in _INT64 and "" not in path


def integer_settings(tree: Json, secret_paths: Collection[Path] = ()) -> list[str]:
    """Return the integers as arguments of --set.

    From a file Helm reads them as floats, and prints a large one as 2.08e+14.
    """
    return [
        f"{key_of(path)}={value}"
        for path, value in leaves(tree)
        if type(value) is int and _may_be_set(path, value, secret_paths)
    ]


@dataclass(frozen=True, repr=False)
class Values:
    """A tree of values, and the paths of those that came from a Secret."""

    tree: Json
    secret_paths: frozenset[Path] = frozenset()

    @property
    def secrets(self) -> list[str]:
        found = (
            value for path, value in leaves(self.tree) if path in self.secret_paths
        )
        return [str(value) for value in found if value and not isinstance(value, bool)]

    def replaced(self, tree: Json) -> Self:
        """Return another tree, in which a value that stays the same stays secret."""
        old = dict(leaves(self.tree))
        kept = (p for p, v in leaves(tree) if p in self.secret_paths and v == old[p])
        return type(self)(tree, frozenset(kept))

    def under(self, layer: Json, *, is_secret: bool = False) -> Self:
        new = self.replaced(overlaid(self.tree, layer))
        added = {path for path, _ in leaves(layer)} if is_secret else set()
        return type(self)(new.tree, new.secret_paths | added)

    def with_counts(self, counts: Mapping[str, Any]) -> Self:
        """``counts`` has values by their paths, as --set writes them."""
        tree = self.tree
        for key, count in counts.items():
            tree = with_value(tree, path_of(key), count)
        return self.replaced(tree)

    def keeping_digits(self) -> Self:
        """Turn a large integer into text where --set cannot keep it an integer."""
        tree = self.tree
        for path, value in leaves(self.tree):
            is_large = type(value) is int and abs(value) >= _LARGE
            if is_large and not _may_be_set(path, value, self.secret_paths):
                tree = with_value(tree, path, str(value))
        return type(self)(tree, self.secret_paths)
