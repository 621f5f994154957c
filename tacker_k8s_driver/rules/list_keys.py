"""Pairs the items of a list's versions, by the key that the API server gives it."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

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
        return [item.get(field) or None for field in self.fields]

    def _with_defaults(
        self, items: list[Any], stored: Sequence[list[Any]]
    ) -> list[Any]:
        """A manifest may leave out a part of a key, such as a port's protocol."""
        keys = list(map(self._values, items))

        def unpaired(version: list[Any]) -> Iterator[Any]:
            taken = list(keys)
            for other in version:
                if (values := self._values(other)) in taken:
                    taken.remove(values)
                else:
                    yield other

        for position, (item, key) in enumerate(zip(items, keys, strict=True)):
            if not (self.fields and isinstance(item, dict) and None in key):
                continue
            candidates = [
                other
                for version in stored
                for other in unpaired(version)
                if comparison.may_be_stored_as(key, self._values(other))
            ]
            alike = [c for c in candidates if comparison.may_be_stored_as(item, c)]
            if candidates:
                keys[position] = self._values((alike or candidates)[0])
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
