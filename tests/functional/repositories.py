"""A chart repository and an OCI registry on loopback, behind TLS and a password."""

import base64
import contextlib
import http.server
import json
import socket
import ssl
import subprocess
import threading

import urllib3

from sandbox import certificates, programs
from sandbox.processes import Processes, free_port, listens
from tests import objects as o

USERNAME, PASSWORD = "puller", "pull: p@ss/word"
_PROOF = f"Basic {base64.b64encode(f'{USERNAME}:{PASSWORD}'.encode()).decode()}"
# The first byte of a handshake.
_TLS = b"\x16"


class _Guarded(contextlib.ExitStack):
    """Serves ``respond`` over TLS, to those who know the password."""

    takes_http = False

    def __init__(self):
        super().__init__()
        self.processes = self.enter_context(Processes())
        self.tls = certificates.issue(self.processes.directory)
        respond, takes_http = self.respond, self.takes_http
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.tls.certificate, self.tls.key)

        class Handler(http.server.BaseHTTPRequestHandler):
            def setup(self):
                if not takes_http or self.request.recv(1, socket.MSG_PEEK) == _TLS:
                    self.request = context.wrap_socket(self.request, server_side=True)
                super().setup()

            def finish(self):
                super().finish()
                self.request.close()

            def answer(self):
                reply = 401, {"WWW-Authenticate": 'Basic realm="charts"'}, b""
                if self.headers["Authorization"] == _PROOF:
                    reply = respond(self)
                status, headers, body = reply
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(body)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                if self.command == "GET":
                    self.wfile.write(body)

            do_GET = do_HEAD = answer

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.enter_context(server)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self.callback(server.shutdown)
        self.address = f"127.0.0.1:{server.server_port}"

    def secret(self, name, password=PASSWORD):
        ca = {"ca.crt": self.tls.ca.read_text()}
        return o.secret(name, username=USERNAME, password=password, **ca)


class Repository(_Guarded):
    def __init__(self):
        super().__init__()
        self.url = f"https://{self.address}/charts"
        self._charts = {}

    def push(self, version, data):
        self._charts[version] = data

    def respond(self, handler):
        name = handler.path.removeprefix("/charts/")
        if name != "index.yaml":
            return 200, {}, self._charts[name.removesuffix(".tgz")]
        entries = [
            {"apiVersion": "v2", "name": "web", "version": v, "urls": [f"{v}.tgz"]}
            for v in self._charts
        ]
        index = {"apiVersion": "v1", "entries": {"web": entries}}
        return 200, {}, json.dumps(index).encode()


class Registry(_Guarded):
    # Helm 3.15 never speaks TLS to a registry on loopback. Helm 4 always does.
    takes_http = True

    def __init__(self):
        super().__init__()
        self.url = f"oci://{self.address}/charts"
        port = free_port()
        self._behind = f"127.0.0.1:{port}"
        command = [programs.crane(), "registry", "serve", f"--address={self._behind}"]
        self.processes.start("crane", command)
        self.processes.wait_until_up("crane", lambda: listens(port))

    def push(self, version, data):
        home = self.processes.directory
        (path := home / f"{version}.tgz").write_bytes(data)
        target = f"oci://{self._behind}/charts"
        command = [programs.helm(), "push", "--plain-http", path, target]
        subprocess.run(command, check=True, capture_output=True, env={"HOME": home})

    def respond(self, handler):
        reply = urllib3.request(
            "GET",
            f"http://{self._behind}{handler.path}",
            headers={"Accept": handler.headers["Accept"] or "*/*"},
        )
        kept = ("Content-Type", "Docker-Content-Digest")
        headers = {name: reply.headers[name] for name in kept if name in reply.headers}
        return reply.status, headers, reply.data
