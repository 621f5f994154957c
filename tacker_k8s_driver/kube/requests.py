"""The requests on one object, which a dry run and a write have in common."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from tacker_k8s_driver.kube.connection import USER_AGENT, Connection, ShouldRetry
from tacker_k8s_driver.kube.discovery import Discovery
from tacker_k8s_driver.kube.errors import ApiError
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import KubeObject, view_of

if TYPE_CHECKING:
    from tacker_k8s_driver.kube.dispatch import Dispatcher


def _query(dry_run: bool) -> Json:
    return {"fieldValidation": "Strict", "dryRun": "All" if dry_run else None}


class Requests:
    def __init__(self, connection: Connection, discovery: Discovery) -> None:
        self._connection, self._discovery = connection, discovery

    @cached_property
    def _dispatcher(self) -> "Dispatcher":
        """Its client takes half a second to import, and reading needs none of it."""
        from tacker_k8s_driver.kube.dispatch import Dispatcher

        return Dispatcher(self._connection)

    def unless_absent(self, method: str, ref: Ref, body: Any = None) -> Json | None:
        try:
            path = self._discovery.path(ref)
            send = self._connection.sender(method, path, None, body)
            return self._connection.call(send)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def create(
        self, manifest: Json, *, dry_run: bool, retry: ShouldRetry
    ) -> KubeObject:
        send = self._dispatcher.typed_create(manifest, dry_run=dry_run)
        if not send:
            ref = Ref.of(manifest)
            path = self._discovery.path(ref.within(ref.namespace))
            send = self._connection.sender("POST", path, _query(dry_run), manifest)
        named = {key: manifest[key] for key in ("apiVersion", "kind")}
        return view_of(self._connection.call(send, manifest, retry) | named)

    def patch(
        self, ref: Ref, changes: Json, *, dry_run: bool, retry: ShouldRetry
    ) -> KubeObject:
        merge = {"Content-Type": "application/merge-patch+json"}
        path, query = self._discovery.path(ref), _query(dry_run)
        send = self._connection.sender("PATCH", path, query, changes, **merge)
        return view_of(self._connection.call(send, changes | {"kind": ref.kind}, retry))

    def dry_run_apply(self, ref: Ref, retry: ShouldRetry) -> KubeObject:
        media = {"Content-Type": "application/apply-patch+yaml"}
        query = {"dryRun": "All", "fieldManager": USER_AGENT}
        path, nothing = self._discovery.path(ref), ref.as_stub()
        send = self._connection.sender("PATCH", path, query, nothing, **media)
        return view_of(self._connection.call(send, nothing, retry))
