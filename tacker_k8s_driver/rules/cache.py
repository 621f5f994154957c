"""What is known of a cluster's objects, with the links between them."""

import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, dig, each
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import uid_of

# How far a node's clock may be behind ours before its timestamps mislead us.
_CLOCK_SKEW_SECONDS = 50


def condition(obj: Json, name: str) -> Json:
    found = (c for c in each(obj, "status", "conditions") if c.get("type") == name)
    return next(found, {})


def condition_is_true(obj: Json, name: str) -> bool:
    return condition(obj, name).get("status") in ("True", True)


def explained(status: Json) -> str:
    """Join the reason and message of a condition, an event or a container state."""
    return ": ".join(str(status[k]) for k in ("reason", "message") if status.get(k))


def owner_uids(obj: Json) -> list[str]:
    return [owner["uid"] for owner in each(obj, "metadata", "ownerReferences")]


def container_statuses(pod: Json) -> list[Json]:
    status = pod.get("status")
    return each(status, "initContainerStatuses") + each(status, "containerStatuses")


def restarts(pod: Json) -> int:
    return sum(status.get("restartCount", 0) for status in container_statuses(pod))


def generation(obj: Json) -> int:
    return dig(obj, "metadata", "generation") or 0


def as_number(resource_version: str) -> int:
    """Versions of one kind rise with time. An aggregated API may use other text."""
    return int(resource_version) if resource_version.isdecimal() else 0


def revision(obj: Json) -> int:
    return as_number(dig(obj, "metadata", "resourceVersion") or "")


def _seconds_surely_ready(pod: Json) -> float:
    if not (stamp := condition(pod, "Ready").get("lastTransitionTime")):
        return 0
    age = datetime.now(UTC) - datetime.fromisoformat(stamp)
    return max(age.total_seconds() - _CLOCK_SKEW_SECONDS, 0)


class ObjectCache:
    def __init__(self) -> None:
        self.objects: dict[str, Json] = {}
        # The last state of each object that was seen to go.
        self.deleted: dict[str, Json] = {}
        # Owners that we orphan on purpose: their dependents still count as theirs.
        self.orphaning: set[str] = set()
        self._named: dict[Key, str] = {}
        self._of_kind: dict[kinds.GroupKind, dict[str, None]] = defaultdict(dict)
        self._children: dict[str, dict[str, None]] = defaultdict(dict)
        self._events: dict[str, dict[str, Json]] = defaultdict(dict)
        self._ready_since: dict[str, tuple[int, float]] = {}

    def put(self, obj: Json, now: float) -> None:
        uid, ref = uid_of(obj), Ref.of(obj)
        if kinds.is_a(ref, kinds.EVENT):
            self._events[dig(obj, "involvedObject", "uid")][uid] = obj
            return
        old = self.objects.get(uid)
        if old and generation(obj) < generation(old):
            return  # a watch lags behind the reply to a write
        if old and self.orphaning.intersection(owner_uids(old)):
            obj["metadata"]["ownerReferences"] = old["metadata"]["ownerReferences"]
        self.objects[uid] = obj
        self.deleted.pop(uid, None)
        self._named[ref.key] = uid
        self._of_kind[ref.group_kind][uid] = None
        for owner in owner_uids(obj):
            self._children[owner][uid] = None
        if not kinds.is_a(ref, kinds.POD) or not condition_is_true(obj, "Ready"):
            self._ready_since.pop(uid, None)
        elif self._ready_since.get(uid, (None,))[0] != restarts(obj):
            since = now if old else now - _seconds_surely_ready(obj)
            self._ready_since[uid] = restarts(obj), since

    def remove(self, obj: Json) -> None:
        self.objects.pop(uid_of(obj), None)
        self.deleted[uid_of(obj)] = obj

    def named(self, ref: Ref) -> Json | None:
        return self.objects.get(self._named.get(ref.key, ""))

    def last_named(self, ref: Ref) -> Json | None:
        """Return the latest object of a name, even if it has gone."""
        return self.named(ref) or self.deleted.get(self._named.get(ref.key, ""))

    def of_kind(self, kind: Ref) -> list[Json]:
        return [
            self.objects[u] for u in self._of_kind[kind.group_kind] if u in self.objects
        ]

    def children(self, uid: str) -> list[Json]:
        present = (self.objects.get(child) for child in self._children.get(uid, ()))
        return [child for child in present if child and uid in owner_uids(child)]

    def pods(self, obj: Json) -> Iterator[Json]:
        """Yield an object's Pods, by owner reference and never by name."""
        if obj["kind"] == "Pod":
            yield obj
            return
        for child in self.children(uid_of(obj)):
            if child["kind"] in ("Pod", "ReplicaSet"):
                yield from self.pods(child)

    def events(self, obj: Json) -> list[Json]:
        """Return an object's events, the latest first."""
        events = self._events.get(uid_of(obj), {}).values()
        return sorted(events, key=revision, reverse=True)

    def seconds_ready(self, pod: Json) -> float:
        since = self._ready_since.get(uid_of(pod))
        return time.monotonic() - since[1] if since else 0
