"""What the engine works with while it runs one operation."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, TypeVar

from tacker_k8s_driver.deadline import Deadline, do_nothing
from tacker_k8s_driver.engine.inventory import Inventory
from tacker_k8s_driver.engine.revision_records import CurrentRevision, RevisionRecords
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.kube.informer import Informer
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.rules.ownership import Owner, Record
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources.context import Context, Log
from tacker_k8s_driver.sources.memory import Memory

# Hears each change in an object's state, as a few words.
Progress = Callable[[Ref, str], None]


class Located(Protocol):
    """An object's name with the file and line that define it."""

    @property
    def ref(self) -> Ref: ...

    @property
    def source(self) -> str: ...


Item = TypeVar("Item", bound=Located)
Result = TypeVar("Result")


@dataclass
class Operation:
    """One instance's inventory and cluster, for as long as one deadline lasts."""

    owner: Owner
    inventory: Inventory
    cluster: Cluster
    settings: Settings
    log: Log
    progress: Progress = lambda _ref, _state: None
    # Says in a line how the operation stands. Whoever is at work sets it.
    describe: Callable[[], str] = str
    is_restoring: bool = False
    # Called once the check is over, just before the cluster is first changed.
    before_first_write: Callable[[], object] = do_nothing
    current: CurrentRevision = field(default_factory=CurrentRevision)
    # Both are empty until ``recall`` has read the cluster's records.
    records: RevisionRecords = field(default_factory=RevisionRecords)
    memory: Memory = field(default_factory=Memory)

    @property
    def deadline(self) -> Deadline:
        return self.cluster.connection.deadline

    @cached_property
    def _context(self) -> Context:
        inventory = self.inventory.by_key
        return Context(self.settings, self.owner, self.cluster, inventory, self.log)

    @property
    def context(self) -> Context:
        """What a source may see of this operation. All copies share their caches."""
        return replace(self._context, owner=self.owner, memory=self.memory)

    @cached_property
    def deletion_informer(self) -> Informer:
        """Shared by all that the operation deletes, to bound its watches."""
        return Informer(self.cluster)

    def progress_line(self) -> str:
        """A restore must not look like an update that is about to succeed."""
        line = self.describe()
        return f"restoring: {line}" if line and self.is_restoring else line

    def owns(self, obj: KubeObject) -> bool:
        return self.owner.owns(obj, self.inventory.get(obj.ref))

    def problem(self, item: Located, reason: object) -> Problem:
        cleaned = self.cluster.redactor.clean_message(str(reason))
        return Problem(cleaned, item.source, str(item.ref))

    def attempt(
        self, task: Callable[[Item], Result], items: Sequence[Item]
    ) -> tuple[list[tuple[Item, Result]], list[Problem]]:
        """Run a task on the items concurrently; return the results and the problems."""
        results, problems = [], []
        for item, outcome in zip(items, self.cluster.each(task, items), strict=True):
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

    def listed(self, refs: Iterable[Ref]) -> dict[Key, KubeObject]:
        """Return those that lists show with the instance's label, and no more."""
        return self.cluster.find_among(refs, self.owner.selector)

    def read(
        self, items: Sequence[Located], listed: Mapping[Key, KubeObject] | None = None
    ) -> dict[Key, KubeObject | None]:
        if listed is None:
            listed = self.listed(item.ref for item in items)
        others = [item for item in items if item.ref.key not in listed]
        found = self.require(lambda item: self.cluster.get(item.ref), others)
        return {**listed, **{item.ref.key: obj for item, obj in found}}

    def locate(self, records: Sequence[Record]) -> list[tuple[Record, KubeObject]]:
        """Pair records with their objects, leaving out the gone and the foreign."""
        live = self.read(records)
        pairs = ((record, live[record.ref.key]) for record in records)
        return [(r, obj) for r, obj in pairs if obj and self.owner.owns(obj, r)]

    def still_served(self, records: Iterable[Record]) -> list[Record]:
        """Follow kinds to the version served today, and leave out those not served."""
        discovery = self.cluster.discovery
        objects = [record for record in records if not record.is_reference]
        discovery.load(record.ref for record in objects)
        now = {k: discovery.current(k) for k in {r.ref.within("") for r in objects}}
        served = []
        for record in objects:
            kind = now[record.ref.within("")]
            resource = kind and discovery.find(kind)
            if kind and resource and "delete" in resource.verbs:
                namespace = record.ref.namespace if resource.namespaced else ""
                served.append(
                    replace(record, ref=kind.within(namespace, record.ref.name))
                )
        return served


# Reaches the instance's cluster, with a deadline of its own each time.
Connect = Callable[[], AbstractContextManager[Operation]]
