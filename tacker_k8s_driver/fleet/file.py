"""A fleet file: the instances that it asks for, and all that is wrong in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from tacker_k8s_driver.fleet import document, order, schema
from tacker_k8s_driver.fleet.document import Document, Mistake, Place
from tacker_k8s_driver.fleet.marks import Marks
from tacker_k8s_driver.model import durations
from tacker_k8s_driver.model.fields import Json, mapping_at
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package.documents import SyntaxProblem
from tacker_k8s_driver.rules import comparison


@dataclass(frozen=True)
class Strategy:
    """The file's ``rollout``. Times are in seconds."""

    waves: Sequence[Sequence[str]] = ()
    parallel: int = 10
    soak: int = 0
    max_failed: int = 0
    connect_timeout: int = 30


@dataclass(frozen=True)
class Entry:
    """One CNF at one site. ``keys`` are the CNF's, with the site's over them."""

    marks: Marks
    keys: Json

    @property
    def name(self) -> str:
        return str(self.keys.get("name") or f"{self.marks.site}-{self.marks.cnf}")

    @property
    def places(self) -> list[Place]:
        """Where its keys are written, those that win first."""
        site, cnf = self.marks.site, self.marks.cnf
        return [("sites", site, "cnfs", cnf), ("cnfs", cnf), ("sites", site)]


def _overridden(keys: Json, layer: Json) -> Json:
    """In ``set``, a null with nothing to leave out is helm's, and removes a default."""
    inherited, own = mapping_at(keys, "set"), mapping_at(layer, "set")
    nulls = {k: "null" for k in own.keys() - inherited.keys() if own[k] is None}
    return dict(
        comparison.patched(keys, layer | {"set": own | nulls} if nulls else layer)
    )


def _without(value: Any, wrong: set[Place], place: Place = ()) -> Any:
    if isinstance(value, dict):
        here = ((key, (*place, key)) for key in value)
        return {k: _without(value[k], wrong, p) for k, p in here if p not in wrong}
    if isinstance(value, list):
        at = ((item, (*place, index)) for index, item in enumerate(value))
        return [_without(item, wrong, p) for item, p in at if p not in wrong]
    return value


def _subject(place: Place) -> str:
    words = []
    for key, title in (("sites", "site"), ("cnfs", "CNF")):
        if len(place) > 1 and place[0] == key:
            words.append(f"{title} {place[1]}")
            place = place[2:]
    path = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in place)
    return ", ".join(filter(None, [*words, path.removeprefix(".")])) or "the file"


@dataclass
class FleetFile:
    """What is well-formed in it can be used, to find the other mistakes too."""

    path: Path
    _document: Document = field(repr=False)

    def __post_init__(self) -> None:
        given = self._document.value
        self._malformed = schema.mistakes_in({} if given is None else given)
        self._value = mapping_at(_without(given, {m.place for m in self._malformed}))
        self.name: str = self._value.get("fleet", "")
        self.sites = list(mapping_at(self._value, "sites"))

    @cached_property
    def strategy(self) -> Strategy:
        given = mapping_at(self._value, "rollout")
        times = {
            key: durations.seconds_of(str(given[key]).removesuffix(".0"))
            for key in given.keys() & {"soak", "connect_timeout"}
        }
        keys: Json = {k: v for k, v in (given | times).items() if v is not None}
        return Strategy(**keys)

    def _entries_at(self, site: str) -> dict[str, Entry]:
        shared = dict(mapping_at(self._value, "sites", site))
        own, entries = shared.pop("cnfs", None) or {}, {}
        for cnf, base in mapping_at(self._value, "cnfs").items():
            if own.get(cnf, {}) is not None:
                keys: Json = {}
                for layer in (shared, base or {}, own.get(cnf, {})):
                    keys = _overridden(keys, layer)
                needs = frozenset(keys.get("needs", ()))
                entries[cnf] = Entry(Marks(self.name, site, cnf, needs), keys)
        return entries

    @cached_property
    def entries(self) -> list[Entry]:
        """Site by site, and each after those that it needs."""
        found = []
        for at_site in map(self._entries_at, self.sites):
            needs = {cnf: entry.marks.needs for cnf, entry in at_site.items()}
            found += [at_site[cnf] for cnf in order.needed_first(needs)]
        return found

    def is_well_formed(self, entry: Entry) -> bool:
        """Checking another would report what only follows from its mistake."""
        own, shared, site = entry.places
        return not any(
            place[: len(own)] == own
            or place[: len(shared)] == shared
            or (place[:2] == site and (place[2:3] != ("cnfs",) or len(place) == 3))
            for place, _, _ in self._malformed
        )

    def place_of(self, entry: Entry, key: str) -> Place:
        """Return where the entry has that key from, or else where it is written."""
        candidates = [(*place, key) for place in entry.places] + entry.places
        return next(place for place in candidates if place in self._document.lines)

    def source_of(self, place: Place) -> str:
        return f"{self.path}:{self._document.line_of(place)}"

    def _wrong_needs(self, site: str) -> Iterator[Mistake]:
        entries, written = (
            self._entries_at(site),
            mapping_at(self._document.value, "cnfs"),
        )
        for entry in entries.values():
            for need in sorted(entry.marks.needs - entries.keys()):
                if need not in written:
                    reason = f"{need} is no CNF; {schema.choices(need, written)}"
                    yield Mistake(self.place_of(entry, "needs"), reason)
                elif need in self._value["cnfs"]:
                    cnf = entry.marks.cnf
                    reason = f"is left out, and {cnf} needs it; give that other needs"
                    yield Mistake(("sites", site, "cnfs", need), reason)
        if cycle := order.cycle_in({n: e.marks.needs for n, e in entries.items()}):
            places = (self.place_of(entries[cnf], "needs") for cnf in cycle)
            # A site's own needs are the likelier cause.
            yield Mistake(max(places, key=len), f"is a cycle: {' needs '.join(cycle)}")

    def _wrong_entries(self) -> Iterator[Mistake]:
        named: dict[str, Entry] = {}
        for entry in filter(self.is_well_formed, self.entries):
            if "package" not in entry.keys:
                yield Mistake(self.place_of(entry, "package"), "has no package")
            if (first := named.setdefault(entry.name, entry)) is not entry:
                other = _subject(first.places[0])
                reason = f"its instance would be named {entry.name}, as that of {other}"
                yield Mistake(entry.places[0], f"{reason}; give one a name")

    def _wrong_names(self) -> Iterator[Mistake]:
        cnfs, sites = (
            mapping_at(self._document.value, key) for key in ("cnfs", "sites")
        )
        for site in self.sites if "cnfs" in self._value else ():
            for cnf in mapping_at(self._value, "sites", site, "cnfs"):
                if cnf not in cnfs:
                    reason = (
                        f"is not among the file's cnfs; {schema.choices(cnf, cnfs)}"
                    )
                    yield Mistake(("sites", site, "cnfs", cnf), reason)
        for number, wave in enumerate(self.strategy.waves if sites else ()):
            for pattern in (p for p in wave if not order.matching(sites, [p])):
                reason = f"{pattern} matches no site; {schema.choices(pattern, sites)}"
                yield Mistake(("rollout", "waves", number), reason)

    @cached_property
    def problems(self) -> list[Problem]:
        """Those that the file alone shows, in the order of their lines."""
        told = {mistake.place for mistake in self._malformed}
        empty = [m for m in self._document.empty if m.place not in told]
        mistakes = [*self._document.mistakes, *empty, *self._malformed]
        mistakes += self._wrong_names()
        mistakes += [m for site in self.sites for m in self._wrong_needs(site)]
        placed = [
            (line or self._document.line_of(place), _subject(place), reason)
            for place, reason, line in (*mistakes, *self._wrong_entries())
        ]
        return [
            Problem(reason, f"{self.path}:{line}", subject)
            for line, subject, reason in sorted(set(placed))
        ]


def parse(path: Path, data: bytes) -> FleetFile:
    try:
        return FleetFile(path, document.parse(data))
    except SyntaxProblem as error:
        raise DriverError(Problem(error.reason, f"{path}:{error.line}")) from None
