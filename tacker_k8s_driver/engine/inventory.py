"""The record of what an instance has in its cluster."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.rules.ownership import Record, Role


class Store(Protocol):
    """Where an inventory is kept. Each call is atomic, and on the calling thread."""

    def load(self) -> list[Record]: ...

    def write(self, records: Sequence[Record]) -> None:
        """Add records, each replacing any of the same key."""

    def forget(self, records: Sequence[Record]) -> None: ...


class Inventory:
    """An instance's records by key, written through to a store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._records = {record.ref.key: record for record in store.load()}
        # Always current, and read-only.
        self.by_key: Mapping[Key, Record] = self._records

    def __iter__(self) -> Iterator[Record]:
        return iter(list(self._records.values()))

    def __len__(self) -> int:
        return len(self._records)

    def copy(self) -> "Inventory":
        """Return the same records, whose changes are stored nowhere."""
        copy = Inventory(NullStore())
        copy.write(self)
        return copy

    def get(self, ref: Ref) -> Record | None:
        return self._records.get(ref.key)

    def having(self, role: Role) -> list[Record]:
        return [record for record in self if record.role is role]

    def write(self, records: Iterable[Record]) -> None:
        changed: dict[Key, Record] = {
            r.ref.key: r for r in records if r != self.get(r.ref)
        }
        if changed:
            self._store.write(list(changed.values()))
            self._records |= changed

    def forget(self, records: Iterable[Record]) -> None:
        known = {r.ref.key: r for r in records if self.get(r.ref)}
        if known:
            self._store.forget(list(known.values()))
            for key in known:
                del self._records[key]


class NullStore:
    """For a rehearsal, whose inventory lasts only as long as its process."""

    def load(self) -> list[Record]:
        return []

    def write(self, records: Sequence[Record]) -> None:
        pass

    def forget(self, records: Sequence[Record]) -> None:
        pass
