"""Keeps a view of the cluster current from feeds, on the operation's own thread."""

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
    Subscription,
    WatchEvent,
)
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import uid_of
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.rules.cache import ObjectCache, generation, revision

# Looking at the view may take a quarter of the time, so that a burst of events
# is handled in a few large batches.
_REST_FOR_EACH_SECOND_OF_WORK = 3
_LONGEST_REST = 0.1


@dataclass
class _Followed:
    required: bool
    # The revision of its latest list. Whatever is no newer and was not in it is gone.
    listed_at: int | None = None
    health: Health = field(default_factory=lambda: Health(None))


def _described(kind: Ref) -> str:
    return f"{kind.kind} objects" + (f" in {kind.namespace}" if kind.namespace else "")


class Informer:
    def __init__(self, cluster: Cluster) -> None:
        self.view = ObjectCache()
        self._cluster, self._deadline = cluster, cluster.connection.deadline
        self._news: queue.Queue[WatchEvent] = queue.Queue()
        self._feeds: dict[Ref, _Followed] = {}
        self._returned_at = time.monotonic()

    def follow(self, subscription: Subscription, *, required: bool = True) -> None:
        """A feed that is not required only helps diagnosis, and may be forbidden."""
        if followed := self._feeds.get(subscription.kind):
            followed.required |= required
        else:
            self._feeds[subscription.kind] = _Followed(required)
            Reflector(self._cluster, subscription, self._news).start()

    def offer(self, obj: Json) -> None:
        """Add the reply to a request, unless a feed already knows better."""
        ref, known = Ref.of(obj), self.view.objects.get(uid_of(obj))
        if uid_of(obj) in self.view.deleted or (
            known and generation(known) >= generation(obj)
        ):
            return
        feed = self._feeds.get(ref.within(ref.namespace))
        if not known and feed and feed.listed_at and revision(obj) <= feed.listed_at:
            self.view.remove(obj)
        else:
            self.view.put(obj, time.monotonic())

    def blind_spots(self) -> list[Problem]:
        """Return why the view may be out of date."""
        return [
            Problem(
                f"cannot be watched: {feed.health.fault or 'no answer yet'}",
                subject=_described(kind),
            )
            for kind, feed in self._feeds.items()
            if feed.required and (feed.health.fault or feed.listed_at is None)
        ]

    def wait_for_sync(self) -> None:
        """Wait until every feed has listed its collection or been refused."""

        def is_settled(feed: _Followed) -> bool:
            given_up = not feed.required and feed.health.fault is not None
            return feed.listed_at is not None or given_up

        self.update(wait=False)
        while not all(map(is_settled, self._feeds.values())):
            if not self._deadline.remaining:
                raise_if_any(self.blind_spots())
                return
            self.update()

    def update(self, *, wait: bool = True) -> None:
        """Take in what the feeds have sent, waiting a moment for it if asked to."""
        self._deadline.stop_if_cancelled()
        with contextlib.suppress(queue.Empty):
            if wait:
                worked = time.monotonic() - self._returned_at
                time.sleep(min(worked * _REST_FOR_EACH_SECOND_OF_WORK, _LONGEST_REST))
                self._apply(*self._news.get(timeout=TICK_SECONDS))
            for _ in range(self._news.qsize()):
                self._apply(*self._news.get_nowait())
        self._returned_at = time.monotonic()
        if any(feed.required and feed.health.final for feed in self._feeds.values()):
            raise DriverError(*self.blind_spots())

    def _apply(
        self, subscription: Subscription, news: Listed | Changed | Health
    ) -> None:
        kind, now = subscription.kind, time.monotonic()
        feed = self._feeds[kind]
        if isinstance(news, Health):
            feed.health = news
            if news.fault and not isinstance(news.fault, DriverError):
                raise news.fault
        elif isinstance(news, Listed):
            present = set(map(uid_of, news.objects))
            for obj in self.view.of_kind(kind):
                here = Ref.of(obj).namespace == kind.namespace
                if (
                    here
                    and uid_of(obj) not in present
                    and revision(obj) <= news.revision
                ):
                    self.view.remove(obj)
            for obj in news.objects:
                self.view.put(obj, now)
            feed.listed_at, feed.health = news.revision, Health(None)
        elif news.deleted:
            self.view.remove(news.obj)
        else:
            self.view.put(news.obj, now)
