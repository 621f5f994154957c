"""Finds the typed API-group client and method that create a kind."""

import functools
import re
from collections.abc import Callable
from typing import Any

import urllib3
from kubernetes import client

from tacker_k8s_driver.kube.connection import USER_AGENT, Connection, Send
from tacker_k8s_driver.kube.models import KubernetesUtils, api_prefix
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref

_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class _LosslessClient(client.ApiClient):  # type: ignore[misc]
    def sanitize_for_serialization(self, obj: Any) -> Any:
        if hasattr(obj, "attribute_map"):
            return KubernetesUtils.to_manifest(obj)
        return super().sanitize_for_serialization(obj)


def create_method(ref: Ref) -> tuple[Any, str] | None:
    """Return a class such as AppsV1Api and the name of its method, if there is one."""
    if not KubernetesUtils.model_class(ref):
        return None
    api = getattr(client, "".join((*api_prefix(ref), "Api")), None)
    scope = "namespaced_" if ref.namespace else ""
    name = f"create_{scope}{_WORD_BOUNDARY.sub('_', ref.kind).lower()}"
    return (api, name) if hasattr(api, name) else None


def _as_response(refusal: Any) -> urllib3.HTTPResponse:
    if not refusal.status:  # how the client reports a TLS fault
        raise urllib3.exceptions.SSLError(refusal.reason) from None
    body = refusal.body.encode() if isinstance(refusal.body, str) else refusal.body
    retry_after = {"Retry-After": refusal.headers.get("Retry-After", "")}
    return urllib3.HTTPResponse(body or b"", retry_after, refusal.status)


class Dispatcher:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @functools.cached_property
    def _client(self) -> Any:
        configuration = client.Configuration(host=self._connection.url)
        configuration.proxy = None
        api_client = _LosslessClient(configuration)
        api_client.user_agent = USER_AGENT
        api_client.rest_client.pool_manager = self._connection.transport
        return api_client

    def typed_create(self, manifest: Json, *, dry_run: bool) -> Send | None:
        ref = Ref.of(manifest)
        if not (found := create_method(ref)):
            return None
        api, name = found
        create: Callable[..., urllib3.BaseHTTPResponse] = getattr(
            api(self._client), name
        )
        arguments = {
            "body": KubernetesUtils.to_model(manifest),
            "field_validation": "Strict",
            "_preload_content": False,
        }
        arguments |= {"namespace": ref.namespace} if ref.namespace else {}
        arguments |= {"dry_run": "All"} if dry_run else {}

        def send(headers: dict[str, str], timeout: float) -> urllib3.BaseHTTPResponse:
            try:
                return create(**arguments, _headers=headers, _request_timeout=timeout)
            except client.ApiException as refusal:
                return _as_response(refusal)

        return send
