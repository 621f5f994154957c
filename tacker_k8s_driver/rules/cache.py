"""What is known of a cluster's objects, with the links between them."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import Event, KubeObject, Pod

# How far another machine's clock may be off before its timestamps mislead us.
CLOCK_SKEW_SECONDS = 50


def _seconds_surely_since(stamp: str) -> float:
    if not stamp:
        return 0
    age = datetime.now(UTC) - datetime.fromisoformat(stamp)
    return max(age.total_seconds() - CLOCK_SKEW_SECONDS, 0)


class ObjectCache:
    """The latest state of each object that an operation follows, by UID."""

    def __init__(self) -> None:
        self.objects: dict[str, KubeObject] = {}
        # The last state of each object that was seen to go.
        self.deleted: dict[str, KubeObject] = {}
        # Owners that we orphan on purpose: their dependents still count as theirs.
        self.orphaning: set[str] = set()
        self._named: dict[Key, str] = {}
        self._of_kind: dict[kinds.GroupKind, dict[str, None]] = defaultdict(dict)
        self._children: dict[str, dict[str, None]] = defaultdict(dict)
        self._events: dict[str, dict[str, Event]] = defaultdict(dict)
        self._ready_since: dict[str, tuple[int, float]] = {}
        self._due_to_go: dict[str, float] = {}
        self._earlier: dict[str, KubeObject] = {}
        self._changed: set[str] = set()

    def put(self, obj: KubeObject, now: float) -> None:
        if isinstance(obj, Event):
            self._events[obj.about][obj.uid] = obj
            self._changed.add(obj.about)
            return
        old = self.objects.get(obj.uid)
        if obj.uid in self.deleted or (old and obj.revision < old.revision):
            return  # a watch lags behind the reply to a write
        if old and self.orphaning.intersection(old.owner_uids):
            obj = obj.with_metadata(ownerReferences=[o.raw for o in old.owners])
        self.objects[obj.uid] = obj
        self._changed.add(obj.uid)
        self._named[obj.ref.key] = obj.uid
        self._of_kind[obj.ref.group_kind][obj.uid] = None
        for owner in obj.owner_uids:
            self._children[owner][obj.uid] = None
        if isinstance(obj, Pod):
            self._time(obj, now, first_seen=not old)

    def _time(self, pod: Pod, now: float, *, first_seen: bool) -> None:
        if not (ready := pod.condition("Ready")).is_true:
            self._ready_since.pop(pod.uid, None)
        elif self._ready_since.get(pod.uid, (None,))[0] != pod.restarts:
            before = _seconds_surely_since(ready.last_transition) if first_seen else 0
            self._ready_since[pod.uid] = pod.restarts, now - before
        if pod.is_terminating and pod.uid not in self._due_to_go:
            overdue = _seconds_surely_since(pod.deletion_time)
            self._due_to_go[pod.uid] = now + (-overdue or pod.deletion_grace)

    def remove(self, obj: KubeObject) -> None:
        self.objects.pop(obj.uid, None)
        self.deleted[obj.uid] = obj
        self._changed.add(obj.uid)

    def take_changed(self) -> set[str]:
        """Return the UIDs of what changed since the last call, and of its owners."""
        changed, self._changed = self._changed, set()
        to_visit = list(changed)
        for uid in to_visit:
            if obj := self.objects.get(uid) or self.deleted.get(uid):
                to_visit += (u for u in obj.owner_uids if u not in changed)
                changed.update(obj.owner_uids)
        return changed

    def begin_attempt(self) -> None:
        """Note what is known now as having happened before this try."""
        events = (e for about in self._events.values() for e in about.values())
        self._earlier = self.objects | {event.uid: event for event in events}

    def earlier(self, obj: KubeObject) -> KubeObject | None:
        """Return an object as it was before this try."""
        return self._earlier.get(obj.uid)

    def is_news(self, obj: KubeObject) -> bool:
        before = self.earlier(obj)
        return not before or before.resource_version != obj.resource_version

    def named(self, ref: Ref) -> KubeObject | None:
        return self.objects.get(self._named.get(ref.key, ""))

    def of_kind(self, kind: Ref) -> list[KubeObject]:
        known = self._of_kind[kind.group_kind]
        return [self.objects[uid] for uid in known if uid in self.objects]

    def children(self, uid: str) -> list[KubeObject]:
        present = (self.objects.get(child) for child in self._children.get(uid, ()))
        return [child for child in present if child and uid in child.owner_uids]

    def pods(self, obj: KubeObject) -> Iterator[Pod]:
        """Yield an object's Pods, by owner reference and never by name."""
        if isinstance(obj, Pod):
            yield obj
            return
        for child in self.children(obj.uid):
            if kinds.is_a(child.ref, kinds.POD, kinds.REPLICA_SET):
                yield from self.pods(child)

    def live_pods(self, obj: KubeObject) -> list[Pod]:
        return [p for p in self.pods(obj) if not p.is_terminating and not p.has_ended]

    def events(self, obj: KubeObject) -> list[Event]:
        """Return an object's events, the latest first."""
        events = self._events.get(obj.uid, {}).values()
        return sorted(events, key=lambda event: event.revision, reverse=True)

    def seconds_ready(self, pod: Pod) -> float:
        since = self._ready_since.get(pod.uid)
        return time.monotonic() - since[1] if since else 0

    def seconds_overdue(self, pod: Pod) -> float:
        """Return how long a terminating Pod has outlived its grace period."""
        return max(time.monotonic() - self._due_to_go.get(pod.uid, math.inf), 0)
