"""What every operation works with, and what it asks of whoever runs it."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from tacker_k8s_driver.deadline import Deadline, do_nothing
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest, uid_of
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.rules.ownership import LABEL, Owner, Record
from tacker_k8s_driver.settings import Settings

Item = TypeVar("Item", Record, Manifest)
Result = TypeVar("Result")
Log = logging.Logger | logging.LoggerAdapter[logging.Logger]
# Hears each change in an object's state, as a few words.
Progress = Callable[[Ref, str], None]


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

    def __iter__(self) -> Iterator[Record]:
        return iter(list(self._records.values()))

    def __len__(self) -> int:
        return len(self._records)

    def get(self, ref: Ref) -> Record | None:
        return self._records.get(ref.key)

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


@dataclass
class Operation:
    owner: Owner
    inventory: Inventory
    cluster: Cluster
    settings: Settings
    log: Log
    progress: Progress = lambda _ref, _state: None

    @property
    def deadline(self) -> Deadline:
        return self.cluster.connection.deadline

    def owns(self, obj: Json) -> bool:
        return self.owner.owns(obj, self.inventory.get(Ref.of(obj)))

    def label(self, obj: Json) -> Json:
        change = {"uid": uid_of(obj), "labels": {LABEL: self.owner.id}}
        return self.cluster.patch(Ref.of(obj), {"metadata": change})

    def problem(self, item: Record | Manifest, reason: object) -> Problem:
        text = self.cluster.redactor.clean(str(reason))
        return Problem(text, item.source, str(item.ref))

    def attempt(
        self,
        task: Callable[[Item], Result],
        items: Sequence[Item],
        on_tick: Callable[[], object] = do_nothing,
    ) -> tuple[list[tuple[Item, Result]], list[Problem]]:
        """Run a task on the items concurrently; return the results and the problems."""
        results, problems = [], []
        outcomes = self.cluster.each(task, items, on_tick)
        for item, outcome in zip(items, outcomes, strict=True):
            if isinstance(outcome, DriverError):
                problems.append(self.problem(item, outcome))
            else:
                results.append((item, outcome))
        return results, problems

    def require(
        self, task: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[tuple[Item, Result]]:
        results, problems = self.attempt(task, items)
        raise_if_any(problems)
        return results

    def locate(self, records: Sequence[Record]) -> list[tuple[Record, Json | None]]:
        """Pair each record with its object, or None if that is gone or not ours."""

        def ours(record: Record) -> Json | None:
            obj = self.cluster.get(record.ref)
            if obj and not self.owner.owns(obj, record):
                self.log.warning(
                    "%s is not this instance's and is left alone", record.ref
                )
                return None
            return obj

        return self.require(ours, records)
