"""An admission webhook that the API server reaches without dialling anything.

The API server asks its egress socket for a tunnel to each webhook. While this
one listens there, it answers the tunnel to its own URL itself, and refuses any
other. So a cluster has one at a time.
"""

import contextlib
import json
import socketserver
import ssl
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler

from sandbox.processes import free_port, wait_for

_LABEL = "sandbox.example.org/webhook"
# Its dry runs show whether the API server has taken up the configuration.
_PROBE = {
    "apiVersion": "v1",
    "kind": "PodTemplate",
    "metadata": {"name": "webhook-probe"},
    "template": {"spec": {"containers": [{"name": "main", "image": "none"}]}},
}


class _Review(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        response = {"uid": request["uid"], "allowed": True}
        if request["kind"]["kind"] == _PROBE["kind"]:
            self.server.probed.set()
        elif refusal := self.server.rule(request):
            response |= {"allowed": False, "status": {"message": refusal}}
        elif operations := self.server.mutation(request):
            patch = b64encode(json.dumps(operations).encode()).decode()
            response |= {"patchType": "JSONPatch", "patch": patch}
        data = json.dumps(review | {"response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)


class _Tunnel(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        is_ours = self.path == self.server.address
        self.send_response(200 if is_ours else 403)
        self.end_headers()
        if is_ours:
            with (
                contextlib.suppress(OSError),
                self.server.tls.wrap_socket(self.request, server_side=True) as inner,
            ):
                _Review(inner, self.client_address, self.server)


class AdmissionWebhook(socketserver.ThreadingUnixStreamServer):
    """Is asked about writes to some resources in one namespace.

    ``rule`` sees each AdmissionRequest, and returns why it is refused, or None.
    """

    _KIND = "ValidatingWebhookConfiguration"

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, cluster, namespace, resources, operations=("CREATE",)):
        super().__init__(str(cluster.egress_socket), _Tunnel)
        self._cluster, self._api, self._namespace = cluster, cluster.api, namespace
        self.address = f"127.0.0.1:{free_port()}"
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(cluster.tls.certificate, cluster.tls.key)
        self.probed = threading.Event()
        self._configuration = self._configure(resources, operations)
        self.lift()

    def lift(self):
        self.rule = self.mutation = lambda _request: None

    def _configure(self, resources, operations):
        rule = {
            "apiGroups": ["*"],
            "apiVersions": ["*"],
            "operations": list(operations),
            "resources": [*resources, "podtemplates"],
        }
        webhook = {
            "name": "webhook.sandbox.example.org",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "clientConfig": {
                "url": f"https://{self.address}/",
                "caBundle": b64encode(self._api.ca.encode()).decode(),
            },
            "namespaceSelector": {"matchLabels": {_LABEL: self._namespace}},
            "rules": [rule],
        }
        return {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": self._KIND,
            "metadata": {"name": f"webhook-{self._namespace}"},
            "webhooks": [webhook],
        }

    def _is_asked(self):
        self.probed.clear()
        path = self._api.path_of(_PROBE, self._namespace, named=False)
        self._api.call("POST", path, _PROBE, dryRun="All")
        return self.probed.is_set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        labels = {"metadata": {"labels": {_LABEL: self._namespace}}}
        self._api.call("PATCH", f"/api/v1/namespaces/{self._namespace}", labels)
        self._api.create(self._configuration)
        wait_for(self._is_asked, "the API server to ask the webhook")
        return self

    def __exit__(self, *_):
        self._api.delete(self._configuration)
        wait_for(lambda: not self._is_asked(), "the API server to drop the webhook")
        self.shutdown()
        self.server_close()
        self._cluster.egress_socket.unlink()


class MutatingWebhook(AdmissionWebhook):
    """``mutation`` sees each AdmissionRequest, and returns a JSON patch, or None."""

    _KIND = "MutatingWebhookConfiguration"

    def cover(self, namespace):
        labels = {"metadata": {"labels": {_LABEL: self._namespace}}}
        self._api.call("PATCH", f"/api/v1/namespaces/{namespace}", labels)
