"""Follows one collection through any fault, by a watch or by listing it again."""

import contextlib
import json
import queue
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tacker_k8s_driver.deadline import pauses
from tacker_k8s_driver.kube.cluster import Cluster, accept, slimmed
from tacker_k8s_driver.kube.errors import ApiError, Cause
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import KubeObject, as_revision
from tacker_k8s_driver.model.problems import DriverError

# The server sends a bookmark each minute, except for Events.
_LONGEST_SILENCE = 150
_LONGEST_WATCH = 3600
# A server that has just started refuses everybody until it has read its roles.
_REFUSALS_FORGIVEN = 6
_POLL_SECONDS = 0.5
# Each watch holds a thread and a connection. Further collections are polled.
_MOST_WATCHES = 32
# Between two polls, a Job with no time to live can end and vanish.
_MOST_WATCHES_OF_JOBS = 16
_POLLERS = 4


@dataclass(frozen=True)
class Subscription:
    kind: Ref
    metadata_only: bool = False
    labels: str | None = None
    fields: str | None = None


@dataclass(frozen=True)
class Listed:
    objects: list[KubeObject]
    revision: int
    asked_at: float

    def is_later_than(self, obj: KubeObject, known_since: float) -> bool:
        """Say whether the list would have the object, if that still existed."""
        if self.revision and obj.revision:
            return obj.revision <= self.revision
        return known_since < self.asked_at  # not every API numbers its versions


@dataclass(frozen=True)
class Changed:
    obj: KubeObject
    deleted: bool


@dataclass(frozen=True)
class Health:
    """No fault means that the watch is running again."""

    fault: BaseException | None
    final: bool = False


WatchEvent = tuple[Subscription, Listed | Changed | Health]


class Reflector:
    """Reports a collection's objects, and then its changes, to an informer."""

    def __init__(
        self,
        cluster: Cluster,
        subscription: Subscription,
        events: "queue.Queue[WatchEvent]",
    ) -> None:
        self._cluster, self._subscription, self._events = cluster, subscription, events
        self.kind = subscription.kind
        self._selectors = {
            "labelSelector": subscription.labels,
            "fieldSelector": subscription.fields,
        }
        self._version: str | None = None
        self._refusals_left = 0
        self._backoff = pauses()

    def _tell(self, event: Listed | Changed | Health) -> None:
        self._events.put((self._subscription, event))

    def watch(self) -> None:
        """Follow the collection until the operation ends."""
        while self.step(watching=True):
            pass

    def step(self, *, watching: bool) -> bool:
        """List, or watch until the stream ends, and say whether to go on."""
        try:
            pause = self._follow(watching=watching)
        except Exception as error:  # the operation must hear of it, or wait in vain
            self._tell(Health(error, final=True))
            return False
        if watching:
            pause = max(pause, next(self._backoff))
        return not self._cluster.connection.closed.wait(pause)

    def _follow(self, *, watching: bool) -> float:
        """Return how long the server asks us to pause."""
        pause = 0.0
        try:
            if self._version is None or not watching:
                self._list()
            if watching:
                with self._cluster.connection.translated_errors():
                    self._watch()
        except ApiError as error:
            pause = error.retry_after
            if error.status == 404:  # the kind is gone, and its objects with it
                self._tell(Listed([], 0, time.monotonic()))
                self._version = None
            elif error.status == 410 or Cause.VERSION_AHEAD in error.causes:
                self._version = None
            elif error.transient:
                self._tell(Health(error))
            elif error.status in (401, 403) and self._refusals_left:
                self._refusals_left -= 1
                self._tell(Health(error))
            else:
                raise
        return pause

    def _list(self) -> None:
        asked_at = time.monotonic()
        objects, self._version = self._cluster.snapshot(
            self.kind,
            metadata_only=self._subscription.metadata_only,
            at_most=None,
            retry=lambda _: False,
            view=slimmed,
            **self._selectors,
        )
        self._refusals_left = self._refusals_left or _REFUSALS_FORGIVEN
        self._tell(Listed(objects, as_revision(self._version), asked_at))

    def _watch(self) -> None:
        connection, kind = self._cluster.connection, self.kind
        resource = self._cluster.discovery.find(kind)
        if resource and "watch" not in resource.verbs:
            self._version = None
            connection.closed.wait(_POLL_SECONDS)
            self._backoff = pauses()
            return
        query = {
            "watch": "true",
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": _LONGEST_WATCH,
            **self._selectors,
        }
        media = accept(metadata_only=self._subscription.metadata_only, of_list=False)
        path = self._cluster.discovery.path(kind)
        stream: Any = connection.open(
            connection.sender("GET", path, query, Accept=media)
        )
        try:
            if sock := stream.connection and stream.connection.sock:
                quiet = kinds.is_a(kind, kinds.EVENT)
                sock.settimeout(_LONGEST_WATCH + 60 if quiet else _LONGEST_SILENCE)
            self._refusals_left = _REFUSALS_FORGIVEN
            self._tell(Health(None))
            for line in _lines(stream):
                self._take(json.loads(line))
        finally:
            stream.close()

    def _take(self, event: Json) -> None:
        obj = event.get("object")
        if not isinstance(obj, dict):
            raise DriverError("the server's answer to a watch is no stream of events")
        if event["type"] == "ERROR":
            status, message = obj.get("code") or 500, str(obj.get("message"))
            raise ApiError(status, message, clean=self._cluster.redactor.clean)
        self._version = KubeObject(obj).resource_version
        self._backoff = pauses()
        if event["type"] != "BOOKMARK":
            deleted = event["type"] == "DELETED"
            self._tell(Changed(slimmed(obj, self.kind), deleted))


class Reflectors:
    """Runs any number of reflectors on a bounded number of threads."""

    def __init__(self, closed: threading.Event) -> None:
        self._closed = closed
        self._watches_left, self._pollers_left = _MOST_WATCHES, _POLLERS
        self._job_watches_left = _MOST_WATCHES_OF_JOBS
        self._to_poll: queue.Queue[tuple[float, Reflector]] = queue.Queue()

    def start(self, reflector: Reflector) -> None:
        if kinds.is_a(reflector.kind, kinds.JOB) and self._job_watches_left:
            self._job_watches_left -= 1
            _start_thread(reflector.watch)
        elif self._watches_left:
            self._watches_left -= 1
            _start_thread(reflector.watch)
        else:
            self._to_poll.put((0, reflector))
            if self._pollers_left:
                self._pollers_left -= 1
                _start_thread(self._poll)

    def _poll(self) -> None:
        while not self._closed.is_set():
            with contextlib.suppress(queue.Empty):
                due, reflector = self._to_poll.get(timeout=_POLL_SECONDS)
                if self._closed.wait(max(due - time.monotonic(), 0)):
                    return
                if reflector.step(watching=False):
                    self._to_poll.put((time.monotonic() + _POLL_SECONDS, reflector))


def _start_thread(run: Callable[[], None]) -> None:
    threading.Thread(target=run, name="kubernetes-cnf-watch", daemon=True).start()


def _lines(stream: Any) -> Iterator[bytes]:
    rest = b""
    while chunk := stream.read1(1 << 16):
        *lines, rest = (rest + chunk).split(b"\n")
        yield from filter(None, lines)
