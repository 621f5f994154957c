"""Lists one collection and then watches it, on a thread, through any fault."""

import json
import queue
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tacker_k8s_driver.kube.cluster import Cluster, accept, typed
from tacker_k8s_driver.kube.connection import pauses
from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.rules.cache import as_number

# The server sends a bookmark each minute, except for Events.
_LONGEST_SILENCE = 150
_LONGEST_WATCH = 3600
# A server that has just started refuses everybody until it has read its roles.
_REFUSALS_FORGIVEN = 6


@dataclass(frozen=True)
class Subscription:
    kind: Ref
    metadata_only: bool = False
    labels: str | None = None
    fields: str | None = None


@dataclass(frozen=True)
class Listed:
    objects: list[Json]
    revision: int


@dataclass(frozen=True)
class Changed:
    obj: Json
    deleted: bool


@dataclass(frozen=True)
class Health:
    """No fault means that the watch is running again."""

    fault: BaseException | None
    final: bool = False


WatchEvent = tuple[Subscription, Listed | Changed | Health]


class Reflector(threading.Thread):
    def __init__(
        self,
        cluster: Cluster,
        subscription: Subscription,
        news: "queue.Queue[WatchEvent]",
    ) -> None:
        super().__init__(name="kubernetes-cnf-watch", daemon=True)
        self._cluster, self._subscription, self._news = cluster, subscription, news
        self._selectors = {
            "labelSelector": subscription.labels,
            "fieldSelector": subscription.fields,
        }
        self._version: str | None = None
        self._refusals_left = 0
        self._backoff = pauses()

    def _tell(self, news: Listed | Changed | Health) -> None:
        self._news.put((self._subscription, news))

    def run(self) -> None:
        try:
            while self._follow():
                pass
        except Exception as error:  # the operation must hear of it, or wait in vain
            self._tell(Health(error, final=True))

    def _follow(self) -> bool:
        """Watch until the stream ends, and say whether to go on."""
        connection, pause = self._cluster.connection, 0.0
        try:
            if self._version is None:
                self._list()
            with connection.translated_errors():
                self._watch()
        except ApiError as error:
            pause = error.retry_after
            if error.status == 404:  # the kind is gone, and its objects with it
                self._tell(Listed([], 0))
                self._version = None
            elif error.status == 410 or "Too large resource version" in error.message:
                self._version = None
            elif error.transient:
                self._tell(Health(error))
            elif error.status in (401, 403) and self._refusals_left:
                self._refusals_left -= 1
                self._tell(Health(error))
            else:
                raise
        return not connection.closed.wait(max(pause, next(self._backoff)))

    def _list(self) -> None:
        objects, self._version = self._cluster.snapshot(
            self._subscription.kind,
            metadata_only=self._subscription.metadata_only,
            at_most=None,
            retry=lambda _: False,
            **self._selectors,
        )
        self._refusals_left = self._refusals_left or _REFUSALS_FORGIVEN
        self._tell(Listed(objects, as_number(self._version)))

    def _watch(self) -> None:
        connection, kind = self._cluster.connection, self._subscription.kind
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
            message = self._cluster.redactor.clean(str(obj.get("message")))
            raise ApiError(obj.get("code") or 500, message)
        self._version = dig(obj, "metadata", "resourceVersion")
        self._backoff = pauses()
        if event["type"] != "BOOKMARK":
            deleted = event["type"] == "DELETED"
            self._tell(Changed(typed(obj, self._subscription.kind), deleted))


def _lines(stream: Any) -> Iterator[bytes]:
    rest = b""
    while chunk := stream.read1(1 << 16):
        *lines, rest = (rest + chunk).split(b"\n")
        yield from filter(None, lines)
