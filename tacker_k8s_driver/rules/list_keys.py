"""Pairs the items of a list's versions, by the key that the API server gives it."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.rules import comparison

# The values of an item's key, and how many items before it have the same.
Identity = tuple[str, int]


@dataclass(frozen=True)
class ListKey:
    """With no ``fields`` the list is a set, and an item is its own key."""

    fields: Sequence[str] = ()

    def _values(self, item: Any) -> Any:
        if not (self.fields and isinstance(item, dict)):
            return item
        return [item.get(field) for field in self.fields]

    def _unpaired(self, keys: list[Any], version: list[Any]) -> Iterator[Any]:
        taken = list(keys)
        for item in version:
            if (values := self._values(item)) in taken:
                taken.remove(values)
            elif isinstance(item, dict):
                yield item

    def _completed(
        self, item: Json, given: Json, keys: list[Any], stored: Sequence[list[Any]]
    ) -> Any:
        """Return the key of a stored item that has the given parts, and no partner."""
        candidates = [
            other
            for version in stored
            for other in self._unpaired(keys, version)
            if all(other.get(field) == value for field, value in given.items())
        ]
        alike = [c for c in candidates if comparison.may_be_stored_as(item, c)]
        return self._values((alike or candidates or [item])[0])

    def _with_defaults(
        self, items: list[Any], stored: Sequence[list[Any]]
    ) -> list[Any]:
        """A manifest may leave out a part of a key, such as a port's protocol."""
        keys = list(map(self._values, items))
        stored_keys = [self._values(item) for version in stored for item in version]

        def unmatched(*left_out: str | None) -> Iterator[tuple[int, Json]]:
            """Yield where a key is partial and not stored, and the parts it has."""
            for position, item in enumerate(items):
                if not isinstance(item, dict):
                    continue
                given = {f: item[f] for f in self.fields if item.get(f) not in left_out}
                if len(given) < len(self.fields) and keys[position] not in stored_keys:
                    yield position, given

        for position, given in unmatched(None):
            keys[position] = self._completed(items[position], given, keys, stored)
        # The server may also fill in an empty part, or store the item without it.
        for position, given in unmatched(None, ""):
            if given:
                keys[position] = self._completed(items[position], given, keys, stored)
            elif (unnamed := self._values({})) in stored_keys:
                keys[position] = unnamed
        return keys

    def identify(self, items: Any, stored: Sequence[list[Any]]) -> dict[Identity, Any]:
        """``stored`` has versions of the list with its defaults. A key may repeat."""
        items = items if isinstance(items, list) else []
        identified: dict[Identity, Any] = {}
        seen: Counter[str] = Counter()
        for key, item in zip(self._with_defaults(items, stored), items, strict=True):
            written = json.dumps(key, sort_keys=True)
            identified[written, seen[written]] = item
            seen[written] += 1
        return identified
