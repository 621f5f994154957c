"""Keeps a cache current from reflectors, on the operation's own thread."""

import contextlib
import queue
import time
from dataclasses import dataclass, field

from tacker_k8s_driver.deadline import TICK_SECONDS
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.kube.reflector import (
    Changed,
    Health,
    Listed,
    Reflector,
    Reflectors,
    Subscription,
    WatchEvent,
)
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.rules.cache import ObjectCache

# Looking at the cache may take a quarter of the time, so that a burst of events
# is handled in a few large batches.
_REST_FOR_EACH_SECOND_OF_WORK = 3
# Thousands of objects send a steady trickle for minutes. Waking for each event
# would judge each workload once for every step of its start.
_REST_FOR_EACH_OBJECT = 0.00005
_LONGEST_REST = TICK_SECONDS


@dataclass
class _Followed:
    required: bool
    # The revision of its latest list. Whatever is no newer and was not in it is gone.
    listed_at: int | None = None
    health: Health = field(default_factory=lambda: Health(None))


def _described(kind: Ref) -> str:
    return f"{kind.kind} objects" + (f" in {kind.namespace}" if kind.namespace else "")


class Informer:
    """Follows collections, and says what of them it cannot see."""

    def __init__(self, cluster: Cluster) -> None:
        self.cache = ObjectCache()
        self._cluster, self._deadline = cluster, cluster.connection.deadline
        self._events: queue.Queue[WatchEvent] = queue.Queue()
        self._followed: dict[Ref, _Followed] = {}
        self._reflectors = Reflectors(cluster.connection.closed)
        self._offered_at: dict[str, float] = {}
        self._returned_at = time.thread_time()

    def follow(self, subscription: Subscription, *, required: bool = True) -> None:
        """One that is not required only helps diagnosis, and may be forbidden."""
        if followed := self._followed.get(subscription.kind):
            followed.required |= required
        else:
            self._followed[subscription.kind] = _Followed(required)
            self._reflectors.start(Reflector(self._cluster, subscription, self._events))

    def offer(self, obj: KubeObject) -> None:
        """Add the reply to a request, unless a reflector already knows better."""
        if obj.uid in self.cache.deleted:
            return
        followed = self._followed.get(obj.ref.within(obj.ref.namespace))
        was_missed = (
            followed and followed.listed_at and obj.revision <= followed.listed_at
        )
        if was_missed and obj.uid not in self.cache.objects:
            self.cache.remove(obj)
        else:
            self._offered_at[obj.uid] = time.monotonic()
            self.cache.put(obj, time.monotonic())

    def blind_spots(self) -> list[Problem]:
        """Return why the cache may be out of date."""
        return [
            Problem(
                f"cannot be watched: {followed.health.fault or 'no answer yet'}",
                subject=_described(kind),
            )
            for kind, followed in self._followed.items()
            if followed.required
            and (followed.health.fault or followed.listed_at is None)
        ]

    def wait_for_sync(self) -> None:
        """Wait until every reflector has listed its collection or been refused."""

        def is_settled(followed: _Followed) -> bool:
            given_up = not followed.required and followed.health.fault is not None
            return followed.listed_at is not None or given_up

        self.update(wait=False)
        while not all(map(is_settled, self._followed.values())):
            if not self._deadline.remaining:
                raise_if_any(self.blind_spots())
                return
            self.update()

    def update(self, *, wait: bool = True) -> None:
        """Take in what the reflectors have sent, waiting a moment if asked to."""
        self._deadline.stop_if_cancelled()
        with contextlib.suppress(queue.Empty):
            if wait:
                self._let_events_gather()
                self._apply(*self._events.get(timeout=TICK_SECONDS))
            for _ in range(self._events.qsize()):
                self._apply(*self._events.get_nowait())
        self._returned_at = time.thread_time()
        if any(
            followed.required and followed.health.final
            for followed in self._followed.values()
        ):
            raise DriverError(*self.blind_spots())

    def _let_events_gather(self) -> None:
        worked = time.thread_time() - self._returned_at
        rest = max(
            worked * _REST_FOR_EACH_SECOND_OF_WORK,
            len(self.cache.objects) * _REST_FOR_EACH_OBJECT,
        )
        time.sleep(min(rest, _LONGEST_REST))

    def _apply(
        self, subscription: Subscription, event: Listed | Changed | Health
    ) -> None:
        kind, now = subscription.kind, time.monotonic()
        followed = self._followed[kind]
        if isinstance(event, Health):
            followed.health = event
            if event.fault and not isinstance(event.fault, DriverError):
                raise event.fault
        elif isinstance(event, Listed):
            self._remove_unlisted(kind, event)
            for obj in event.objects:
                self.cache.put(obj, now)
            followed.listed_at, followed.health = event.revision, Health(None)
        elif event.deleted:
            self.cache.remove(event.obj)
        else:
            self.cache.put(event.obj, now)

    def _remove_unlisted(self, kind: Ref, listed: Listed) -> None:
        present = {obj.uid for obj in listed.objects}
        for obj in self.cache.of_kind(kind):
            if obj.uid in present or kind.namespace not in ("", obj.ref.namespace):
                continue
            if listed.is_later_than(obj, self._offered_at.get(obj.uid, 0)):
                self.cache.remove(obj)
