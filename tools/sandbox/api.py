"""A small Kubernetes client, so that checks share no code with the driver."""

import contextlib
import json
import ssl
import time
from pathlib import Path
from urllib.parse import urlencode

import urllib3
from kubernetes import client, config


class Refused(Exception):
    def __init__(self, status, text):
        super().__init__(f"{status}: {text}")
        self.status = status


@contextlib.contextmanager
def unless_status(status):
    """Let a refusal with that status pass."""
    try:
        yield
    except Refused as refusal:
        if refusal.status != status:
            raise


class Api:
    def __init__(self, kubeconfig, knowing=None):
        settings = client.Configuration()
        config.load_kube_config(str(kubeconfig), client_configuration=settings)
        self.kubeconfig = Path(kubeconfig)
        self.url = settings.host
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.ca = settings.ssl_ca_cert and Path(settings.ssl_ca_cert).read_text()
        if self.ca:
            tls.load_verify_locations(cadata=self.ca)
        else:
            tls.load_default_certs()
        if settings.cert_file:
            tls.load_cert_chain(settings.cert_file, settings.key_file)
        token = next(iter(settings.api_key.values()), None)
        self._headers = {"Authorization": token} if token else {}
        self._pool = urllib3.PoolManager(maxsize=32, ssl_context=tls, retries=False)
        self._resources = knowing._resources if knowing else {}

    def _open(self, method, path, body=None, media="application/json", **query):
        response = self._pool.request(
            method,
            f"{self.url}{path}?{urlencode(query)}",
            body=None if body is None else json.dumps(body),
            headers={**self._headers, "Content-Type": media},
            preload_content=False,
            timeout=urllib3.Timeout(10, read=None if "watch" in query else 60),
        )
        if response.status >= 300:
            raise Refused(response.status, response.data.decode())
        return response

    def call(self, method, path, body=None, **query):
        media = "merge-patch+json" if method == "PATCH" else "json"
        response = self._open(method, path, body, f"application/{media}", **query)
        return json.loads(response.data)

    def answers(self, path):
        try:
            return bool(self._open("GET", path).data)
        except (Refused, urllib3.exceptions.HTTPError):
            return False

    def path(self, api_version, kind, namespace=None, name=None):
        root = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
        if (api_version, kind) not in self._resources:
            for resource in self.call("GET", root)["resources"]:
                if "/" not in resource["name"]:
                    self._resources[api_version, resource["kind"]] = resource
        resource = self._resources.get((api_version, kind))
        if resource is None:
            raise Refused(404, f"{api_version} has no {kind}")
        if resource["namespaced"] and namespace:
            root += f"/namespaces/{namespace}"
        return "/".join(filter(None, [root, resource["name"], name]))

    def path_of(self, obj, namespace=None, *, named=True):
        meta = obj["metadata"]
        namespace = meta.get("namespace") or namespace or "default"
        name = meta["name"] if named else None
        return self.path(obj["apiVersion"], obj["kind"], namespace, name)

    def find(self, obj, namespace=None):
        """Return the stored object of that kind and name, or None."""
        try:
            return self.call("GET", self.path_of(obj, namespace))
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None

    def list(self, api_version, kind, namespace=None, **query):
        items = self.call("GET", self.path(api_version, kind, namespace), **query)
        return [{"apiVersion": api_version, "kind": kind, **i} for i in items["items"]]

    def create(self, obj, namespace=None):
        return self.call("POST", self.path_of(obj, namespace, named=False), obj)

    def patch(self, obj, changes, namespace=None, subresource=""):
        return self.call("PATCH", self.path_of(obj, namespace) + subresource, changes)

    def delete(self, obj, namespace=None, **options):
        with unless_status(404):
            options = {"propagationPolicy": "Background", **options}
            self.call("DELETE", self.path_of(obj, namespace), options)

    def watch(self, path, mark=None, **query):
        """Yield (event type, object) for what exists and then for each change.

        ``mark`` is the type of an empty event between the two.
        """
        listing = self.call("GET", path, **query)
        kind = {"apiVersion": listing["apiVersion"], "kind": listing["kind"][:-4]}
        for item in listing["items"]:
            yield "ADDED", {**kind, **item}
        if mark:
            yield mark, None
        yield from self.changes(path, listing["metadata"]["resourceVersion"], **query)

    def changes(self, path, version, **query):
        """Yield each change after that resourceVersion, until the server hangs up."""
        stream = self._open("GET", path, watch="true", resourceVersion=version, **query)
        try:
            for line in stream:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    return
                yield event["type"], event["object"]
        finally:
            stream.close()

    def watch_forever(self, path, **query):
        while True:
            try:
                yield from self.watch(path, **query)
            except (Refused, urllib3.exceptions.HTTPError):
                time.sleep(0.2)
