"""A forward proxy on loopback that wants a password: HTTP, HTTPS or SOCKS5.

It leads to one loopback port, whatever address it is asked for.
"""

import base64
import contextlib
import http.client
import select
import socket
import socketserver
import ssl
import threading
from urllib.parse import quote

USER, PASSWORD = "edge", "p@ss/word-1"
_SOCKS_VERSION, _WITH_PASSWORD, _BY_NAME = 5, 2, 3


class _Handler(socketserver.StreamRequestHandler):
    rbufsize = 0  # what follows the greeting is for the server

    def handle(self):
        greet = self._socks if self.server.scheme == "socks5" else self._connect
        with contextlib.suppress(OSError):
            if greet():
                self.server.tunnels += 1
                self._relay()

    def _connect(self):
        self.rfile.readline()
        given = http.client.parse_headers(self.rfile)["Proxy-Authorization"]
        wanted = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        is_known = given == f"Basic {wanted}"
        self.wfile.write(b"HTTP/1.1 %d Said\r\n\r\n" % (200 if is_known else 407))
        return is_known

    def _counted(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def _socks(self):
        self.rfile.read(1)
        self._counted()  # the methods on offer
        self.wfile.write(bytes([_SOCKS_VERSION, _WITH_PASSWORD]))
        self.rfile.read(1)
        is_known = (self._counted(), self._counted()) == (
            USER.encode(),
            PASSWORD.encode(),
        )
        self.wfile.write(bytes([1, not is_known]))
        if not is_known:
            return False
        if self.rfile.read(4)[3] == _BY_NAME:
            self._counted()
        else:
            self.rfile.read(4)
        self.rfile.read(2)
        self.wfile.write(bytes([_SOCKS_VERSION, 0, 0, 1, 127, 0, 0, 1, 0, 0]))
        return True

    def _relay(self):
        with socket.create_connection(("127.0.0.1", self.server.target)) as upstream:
            other = {self.request: upstream, upstream: self.request}
            while True:
                for source in select.select(list(other), [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    other[source].sendall(data)


class Tunnel(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, cluster, scheme="http"):
        super().__init__(("127.0.0.1", 0), _Handler)
        if scheme == "https":
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(cluster.tls.certificate, cluster.tls.key)
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.scheme, self.target, self.tunnels = scheme, cluster.port, 0
        login = f"{USER}:{quote(PASSWORD, safe='')}"
        self.url = f"{scheme}://{login}@127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
