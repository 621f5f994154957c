"""An HTTPS proxy on loopback, before the real API server, that injects faults."""

import contextlib
import http.client
import json
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class Fault(Enum):
    THROTTLED = auto()
    UNAVAILABLE = auto()
    LOST_BEFORE = auto()
    LOST_AFTER = auto()
    ERROR_AFTER = auto()
    NEVER_ANSWERED = auto()
    TOKEN_EXPIRED = auto()
    WATCH_CUT = auto()
    WATCH_TOO_OLD = auto()


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes

    @property
    def is_watch(self):
        return "watch" in self.query

    @property
    def is_write(self):
        return self.method != "GET" and "dryRun" not in self.query


@dataclass
class Reply:
    status: int
    message: str
    headers: tuple = ()


@dataclass
class Edit:
    """Changes the server's reply in place, as parsed JSON."""

    apply: Callable[[dict], object]


_CANNED = {
    Fault.THROTTLED: Reply(429, "too many requests", (("Retry-After", "1"),)),
    Fault.UNAVAILABLE: Reply(503, "injected outage"),
    Fault.TOKEN_EXPIRED: Reply(401, "Unauthorized"),
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.upstream = self.server.connect_upstream()
        with contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()
        self.upstream.close()

    def _send(self, status, data, headers=()):
        self.send_response(status)
        for name, value in (*headers, ("Content-Length", len(data))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def _refuse(self, reply):
        status = {"kind": "Status", "code": reply.status, "message": reply.message}
        self._send(reply.status, json.dumps(status).encode(), reply.headers)

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _stream(self, response, fault):
        self.close_connection = True
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if fault is Fault.WATCH_TOO_OLD:
            gone = {
                "kind": "Status",
                "code": 410,
                "message": "too old resource version",
            }
            self._chunk(json.dumps({"type": "ERROR", "object": gone}).encode() + b"\n")
            return self._chunk(b"")
        self.server.watches.add(self.upstream)
        while data := response.read1():
            if fault is Fault.WATCH_CUT:
                return self._chunk(data[: len(data) // 2])
            self._chunk(data)
        return None

    def _serve(self):
        url, body = (
            urlsplit(self.path),
            self.rfile.read(int(self.headers["Content-Length"] or 0)),
        )
        request = Request(
            self.command, url.path, dict(parse_qsl(url.query)), dict(self.headers), body
        )
        self.server.requests.append(request)
        fault = self.server.rule(request)
        if isinstance(
            reply := _CANNED.get(fault) if isinstance(fault, Fault) else fault, Reply
        ):
            return self._refuse(reply)
        if fault is Fault.NEVER_ANSWERED:
            self.rfile.read(1)  # until the client gives up
        if fault in (Fault.LOST_BEFORE, Fault.NEVER_ANSWERED):
            raise ConnectionAbortedError
        self.upstream.request(self.command, self.path, body, request.headers)
        response = self.upstream.getresponse()
        if (
            request.is_watch
            and response.status == 200
            and fault is not Fault.LOST_AFTER
        ):
            return self._stream(response, fault)
        if fault is Fault.LOST_AFTER:
            raise ConnectionAbortedError
        data = response.read()
        if isinstance(fault, Edit):
            fault.apply(parsed := json.loads(data))
            data = json.dumps(parsed).encode()
        if callable(fault):
            fault()
        if fault is Fault.ERROR_AFTER:
            return self._refuse(Reply(500, "etcdserver: request timed out"))
        media = ("Content-Type", response.headers["Content-Type"])
        return self._send(response.status, data, [media])

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve


class FaultProxy(ThreadingHTTPServer):
    """``rule`` sees each request. It returns None, a Fault, a Reply to give, an Edit,
    or a function to call once the server has acted and before the client hears of it.
    """

    request_queue_size = 128

    def __init__(self, cluster):
        super().__init__(("127.0.0.1", 0), _Handler)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cluster.tls.certificate, cluster.tls.key)
        self.socket = tls.wrap_socket(
            self.socket, server_side=True, do_handshake_on_connect=False
        )
        self._trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._trust.load_verify_locations(cluster.tls.ca)
        self._upstream_port = cluster.port
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.requests, self.watches = [], set()
        self.lift()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def connect_upstream(self):
        return http.client.HTTPSConnection(
            "127.0.0.1", self._upstream_port, context=self._trust
        )

    def lift(self):
        self.rule = lambda _request: None

    def cut_watches(self):
        while self.watches:
            with contextlib.suppress(OSError, AttributeError):
                self.watches.pop().sock.shutdown(2)

    def __exit__(self, *_):
        self.shutdown()
        self.cut_watches()
        self.socket.close()
