"""Keeps a view of the cluster current from feeds, on the operation's own thread."""

import contextlib
import queue
import time
from dataclasses import dataclass, field

from tacker_k8s_driver.deadline import TICK_SECONDS
from tacker_k8s_driver.errors import DriverError, Problem, raise_if_any
from tacker_k8s_driver.kube.cluster import Cluster
from tacker_k8s_driver.kube.feed import (
    Changed,
    Feed,
    Health,
    Listed,
    News,
    Subscription,
)
from tacker_k8s_driver.package.manifest import Json, Ref, uid_of
from tacker_k8s_driver.rules.view import View

# Looking at the view may take a quarter of the time, so that a burst of events
# is handled in a few large batches.
_REST_FOR_EACH_SECOND_OF_WORK = 3
_LONGEST_REST = 0.1


@dataclass
class _Followed:
    required: bool
    # Its objects, each with the time that it was offered, or 0. A list that lacks
    # one proves it gone only if the list was asked for after that.
    heard_at: dict[str, float]
    listed: bool = False
    health: Health = field(default_factory=lambda: Health(None))


class Mirror:
    def __init__(self, cluster: Cluster) -> None:
        self.view = View()
        self._cluster, self._deadline = cluster, cluster.connection.deadline
        self._news: queue.Queue[News] = queue.Queue()
        self._feeds: dict[Ref, _Followed] = {}
        self._returned_at = time.monotonic()

    def follow(self, subscription: Subscription, *, required: bool = True) -> None:
        """A feed that is not required only helps diagnosis, and may be forbidden."""
        kind = subscription.kind
        if followed := self._feeds.get(kind):
            followed.required |= required
            return
        offered = (
            o for o in self.view.of_kind(kind) if Ref.of(o).namespace == kind.namespace
        )
        self._feeds[kind] = _Followed(required, dict.fromkeys(map(uid_of, offered), 0))
        Feed(self._cluster, subscription, self._news).start()

    def offer(self, obj: Json) -> None:
        """Add the reply to a request, unless a feed already knows better."""
        uid, ref, now = uid_of(obj), Ref.of(obj), time.monotonic()
        known = self.view.objects.get(uid, {}).get("metadata")
        newer = not known or obj["metadata"].get("generation", 0) > known.get(
            "generation", 0
        )
        if newer and uid not in self.view.departed:
            self.view.put(obj, now)
            if followed := self._feeds.get(ref.within(ref.namespace)):
                followed.heard_at[uid] = now

    def blind_spots(self) -> list[Problem]:
        """Return why the view may be out of date."""
        return [
            Problem(
                f"cannot be watched: {feed.health.fault or 'no answer yet'}",
                subject=f"{kind.kind} objects"
                + f" in {kind.namespace}" * bool(kind.namespace),
            )
            for kind, feed in self._feeds.items()
            if feed.required and (feed.health.fault or not feed.listed)
        ]

    def settle(self) -> None:
        """Wait until every feed has listed its collection or been refused."""
        self.update(wait=False)
        feeds = self._feeds.values()
        while not all(f.listed or (f.health.fault and not f.required) for f in feeds):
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
        feed, now = self._feeds[subscription.kind], time.monotonic()
        if isinstance(news, Health):
            feed.health = news
            if news.fault and not isinstance(news.fault, DriverError):
                raise news.fault
        elif isinstance(news, Changed) and news.deleted:
            self.view.remove(news.obj)
            feed.heard_at.pop(uid_of(news.obj), None)
        elif isinstance(news, Changed):
            self.view.put(news.obj, now)
            feed.heard_at[uid_of(news.obj)] = 0
        else:
            present = {uid_of(obj): obj for obj in news.objects}
            for uid, heard_at in list(feed.heard_at.items()):
                if uid not in present and heard_at < news.asked_at:
                    del feed.heard_at[uid]
                    if lost := self.view.objects.get(uid):
                        self.view.remove(lost)
            for uid, obj in present.items():
                self.view.put(obj, now)
                feed.heard_at[uid] = 0
            feed.listed, feed.health = True, Health(None)
