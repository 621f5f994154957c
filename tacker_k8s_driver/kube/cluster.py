"""Reads and dry runs. Nothing here changes a cluster; ``writer`` does that."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from tacker_k8s_driver.deadline import Deadline
from tacker_k8s_driver.kube.access import Access, as_kubeconfig
from tacker_k8s_driver.kube.connection import (
    JSON,
    Connection,
    ShouldRetry,
    if_transient,
)
from tacker_k8s_driver.kube.discovery import Discovery
from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.kube.requests import Requests
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.objects import KubeObject, view_of
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.settings import Settings

_PAGE_SIZE = 500
_SETS_REPLICAS: Json = {"f:spec": {"f:replicas": {}}}
# By the path and the query of each read, a digest of the versions that it has shown.
Versions = dict[tuple[str, tuple[tuple[str, Any], ...]], int]


def _digest(objects: Iterable[Json]) -> int:
    """The server gives an object a new version with each change."""
    metadata = (obj.get("metadata") or {} for obj in objects)
    return hash(frozenset((m.get("uid"), m.get("resourceVersion")) for m in metadata))


def accept(*, metadata_only: bool, of_list: bool) -> str:
    shape = f"PartialObjectMetadata{'List' * of_list}"
    return f"{JSON};as={shape};g=meta.k8s.io;v=v1,{JSON}" if metadata_only else JSON


def whole(item: Json, kind: Ref) -> KubeObject:
    """List items do not say what they are."""
    return view_of(item | {"apiVersion": kind.api_version, "kind": kind.kind})


def slimmed(item: Json, kind: Ref) -> KubeObject:
    """Leave out the large parts that no wait looks at."""
    metadata = item["metadata"]
    managed = metadata.pop("managedFields", ())
    is_of_deployment = any(
        owner.get("kind") == kinds.DEPLOYMENT.kind
        for owner in metadata.get("ownerReferences", ())
    )
    if kinds.is_a(kind, kinds.REPLICA_SET) and is_of_deployment:
        item.get("spec", {}).pop("template", None)
    elif kind.group_kind in kinds.SCALABLE:
        metadata["managedFields"] = [
            {"manager": entry.get("manager"), "fieldsV1": _SETS_REPLICAS}
            for entry in managed
            if dig(entry, "fieldsV1", "f:spec", "f:replicas") is not None
        ]
    return whole(item, kind)


class Cluster:
    """Serves one operation. Leaving its context ends all requests and watches."""

    def __init__(
        self,
        access: Access,
        deadline: Deadline,
        settings: Settings,
        *,
        in_turn: bool = False,
    ) -> None:
        self.connection = Connection(access, deadline, settings, in_turn=in_turn)
        self.discovery = Discovery(self.connection)
        self.redactor = self.connection.redactor
        self.each = self.connection.workers.each
        self.gather = self.connection.workers.gather
        self._requests = Requests(self.connection, self.discovery)
        # Whoever sets it gets the reads from then on.
        self.versions: Versions | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def ping(self) -> None:
        """Raise unless it answers before the deadline, and takes the credentials."""
        self.connection.call(self.connection.sender("GET", "/api"))

    def kubeconfig(self) -> Json:
        """Return a kubeconfig for helm, once the cluster takes its credentials."""
        self.ping()
        return as_kubeconfig(self.connection.access, self.connection.authorization())

    def get(self, ref: Ref) -> KubeObject | None:
        """Only a 404 gives None."""
        reply = self._requests.unless_absent("GET", ref)
        if self.versions is not None and self.discovery.find(ref):
            self._note(self.discovery.path(ref), {}, [reply] if reply else [])
        return view_of(reply) if reply else None

    def _note(self, path: str, query: Json, objects: Iterable[Json]) -> None:
        if self.versions is not None:
            self.versions.setdefault((path, tuple(query.items())), _digest(objects))

    def _read_again(self, path: str, query: Json) -> list[Json]:
        media = accept(metadata_only=True, of_list=bool(query))
        send = self.connection.sender("GET", path, query, Accept=media)
        try:
            reply = self.connection.call(send, retry=lambda _: False)
        except ApiError as error:
            if query or error.status != 404:
                raise
            return []
        return list(reply["items"] or ()) if query else [reply]

    def still_has(self, versions: Versions) -> bool:
        """Repeat the reads, for metadata alone. A failure counts as a change."""
        # A later page would come from the list as it was then.
        if any("continue" in dict(query) for _, query in versions):
            return False
        with contextlib.suppress(DriverError):
            return all(
                _digest(self._read_again(path, dict(query))) == digest
                for (path, query), digest in versions.items()
            )
        return False

    def dry_run_create(self, manifest: Json, retry: ShouldRetry) -> KubeObject:
        return self._requests.create(manifest, dry_run=True, retry=retry)

    def dry_run_patch(self, ref: Ref, changes: Json, retry: ShouldRetry) -> KubeObject:
        return self._requests.patch(ref, changes, dry_run=True, retry=retry)

    def dry_run_apply(self, ref: Ref, retry: ShouldRetry) -> KubeObject:
        """Return an object with managedFields, even if it is stored with none."""
        return self._requests.dry_run_apply(ref, retry)

    def snapshot(
        self,
        kind: Ref,
        *,
        metadata_only: bool = False,
        at_most: int | None = None,
        retry: ShouldRetry = if_transient,
        view: Callable[[Json, Ref], KubeObject] = slimmed,
        **selectors: str | None,
    ) -> tuple[list[KubeObject], str]:
        """Return a collection's objects, and the version from which to watch it."""
        media = accept(metadata_only=metadata_only, of_list=True)
        query: Json = {**selectors, "limit": at_most or _PAGE_SIZE}
        found: list[KubeObject] = []
        while True:
            path = self.discovery.path(kind)
            send = self.connection.sender("GET", path, query, Accept=media)
            page = self.connection.call(send, retry=retry)
            self._note(path, query, page["items"] or ())
            found += [view(item, kind) for item in page["items"] or ()]
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"] or (at_most and found):
                return found, page["metadata"].get("resourceVersion", "")

    def find_all(self, kind: Ref, **options: Any) -> list[KubeObject]:
        try:
            return self.snapshot(kind, **options)[0]
        except ApiError as error:
            if error.status != 404:
                raise
            return []

    def find_labelled(
        self, collections: Iterable[Ref], selector: str
    ) -> list[KubeObject]:
        """Pass over a list that fails: an account may have only the right to get."""
        outcomes = self.each(
            lambda kind: self.find_all(kind, view=whole, labelSelector=selector),
            collections,
        )
        return [o for found in outcomes if isinstance(found, list) for o in found]

    def find_among(self, refs: Iterable[Ref], selector: str) -> dict[Key, KubeObject]:
        """Save reads by one list for each kind and namespace that has several.

        It says nothing of the objects that it leaves out.
        """
        wanted = set(refs)
        counts = Counter(ref.within(ref.namespace) for ref in wanted)
        several = (kind for kind, count in counts.items() if count > 1)
        found = self.find_labelled(several, selector)
        return {obj.ref.key: obj for obj in found if obj.ref in wanted}


@contextlib.contextmanager
def reached(
    access: Access,
    settings: Settings,
    seconds: float,
    seconds_to_first_answer: float,
    *,
    in_turn: bool = False,
) -> Iterator[Cluster]:
    """Yield a cluster that has answered, with that many seconds to work in it."""
    deadline = Deadline(seconds_to_first_answer, "the time to connect")
    with Cluster(access, deadline, settings, in_turn=in_turn) as cluster:
        send = cluster.connection.sender("GET", "/api")
        try:
            cluster.connection.call(send, retry=lambda error: error.status == 429)
        except DriverError as error:
            raise DriverError(f"cannot use the cluster: {error}") from None
        deadline.restart(seconds, "the time to read the cluster")
        yield cluster
