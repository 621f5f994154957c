"""A release's values: ``helmparameter`` read as ``helm --set`` does, and their layers.

The tree reaches helm as a file, so that no text shows on its command line.
"""

import base64
import contextlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package.scalars import INT64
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
# Go prints a float from here on with an exponent.
_LARGE = 1_000_000
# From here on a number is an identifier, such as an IMSI, and no amount.
_IDENTIFIER = 10**13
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
    return int(value) if is_number and int(value) in INT64 else value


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


def integer_paths(tree: Json) -> frozenset[Path]:
    return frozenset(path for path, value in leaves(tree) if type(value) is int)


def _with_exponent(number: int) -> str:
    digits = str(abs(number))
    mantissa = f"{digits[0]}.{digits[1:]}".rstrip("0").rstrip(".")
    return f"{mantissa}e+{len(digits) - 1:02}"


def _with_base64_read(text: str) -> str:
    plain = [text]
    for word in re.findall(r"[A-Za-z0-9+/]{7,}=*", text):
        with contextlib.suppress(ValueError):
            plain.append(base64.b64decode(word).decode())
    return "\n".join(plain)


@dataclass(frozen=True, repr=False)
class Values:
    """A tree of values, and the paths of those that came from a Secret.

    Helm takes a number from a file as a float, and one from --set as an integer.
    """

    tree: Json
    secret_paths: frozenset[Path] = frozenset()
    integer_paths: frozenset[Path] = frozenset()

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
        return replace(self, tree=tree, secret_paths=frozenset(kept))

    def under(self, layer: Json, *, is_secret: bool = False) -> Self:
        new = self.replaced(overlaid(self.tree, layer))
        added = {path for path, _ in leaves(layer)} if is_secret else set()
        return replace(new, secret_paths=new.secret_paths | added)

    def with_counts(self, counts: Mapping[str, Any]) -> Self:
        """``counts`` has values by their paths, as --set writes them."""
        tree = self.tree
        for key, count in counts.items():
            tree = with_value(tree, path_of(key), count)
        return self.replaced(tree).with_integers(map(path_of, counts))

    def with_integers(self, paths: Iterable[Path]) -> Self:
        return replace(self, integer_paths=self.integer_paths.union(paths))

    def _may_be_set(self, path: Path, value: int) -> bool:
        """Say whether an integer may, and can, go on the command line."""
        is_public = path not in self.secret_paths and not _is_confidential(path)
        return is_public and value in INT64 and "" not in path

    @property
    def integer_settings(self) -> list[str]:
        """The arguments of --set."""
        return [
            f"{key_of(path)}={value}"
            for path, value in leaves(self.tree)
            if type(value) is int and path in self.integer_paths
            if self._may_be_set(path, value)
        ]

    def _large_floats(self) -> dict[Path, int]:
        return {
            path: value
            for path, value in leaves(self.tree)
            if type(value) is int and abs(value) >= _LARGE
            if not (path in self.integer_paths and self._may_be_set(path, value))
        }

    def _keeping_digits(self, numbers: Mapping[Path, int]) -> Self:
        """Pass them as integers, or as text where --set would show them."""
        tree = self.tree
        for path, value in numbers.items():
            if not self._may_be_set(path, value):
                tree = with_value(tree, path, str(value))
        return replace(self, tree=tree).with_integers(numbers)

    def keeping_identifiers(self) -> Self:
        large = self._large_floats().items()
        return self._keeping_digits({p: n for p, n in large if abs(n) >= _IDENTIFIER})

    def mending(self, rendering: str) -> Self | None:
        """Return other values if a rendering has printed a number as 2.08e+09."""
        if not (large := self._large_floats()):
            return None
        text = _with_base64_read(rendering)
        mangled = {p: n for p, n in large.items() if _with_exponent(n) in text}
        return self._keeping_digits(mangled) if mangled else None
