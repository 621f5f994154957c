"""A connection pool that another thread can cut off.

Nothing interrupts a blocked read, so a cancelled operation shuts its sockets
down. The pool also takes no proxy from the environment, retries nothing by
itself, and keeps the CA in memory.
"""

import contextlib
import re
import socket
import ssl
import threading
import time
from typing import Any

import urllib3
from urllib3.connection import HTTPConnection
from urllib3.contrib.socks import SOCKSProxyManager

from tacker_k8s_driver.kube.access import VALUE_SEPARATOR, Access
from tacker_k8s_driver.kube.errors import UNUSABLE, ApiError
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.model.proxy import Proxy

# Watches keep connections of their own, beside those of the workers.
_SPARE_CONNECTIONS = 64
# After that, a load balancer may have dropped a connection that was opened ahead.
_SECONDS_AHEAD = 5
# http.client gives the status of a refused CONNECT only in these words.
_TUNNEL_REFUSED = re.compile(r"Tunnel connection failed: (40[137])")
_KEEP_ALIVE = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
    (socket.IPPROTO_TCP, getattr(socket, name), seconds)
    for name, seconds in (
        ("TCP_KEEPIDLE", 15),
        ("TCP_KEEPINTVL", 5),
        ("TCP_KEEPCNT", 3),
    )
    if hasattr(socket, name)
]


def _tls_context(access: Access) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As in Go, a given CA is trusted even if it is not a root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if not access.verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif access.ca:
            context.load_verify_locations(cadata=access.ca)
        else:
            context.load_default_certs()
        if access.client_certificate:
            context.load_cert_chain(*access.client_certificate)
    except (OSError, ValueError, TypeError) as error:
        raise DriverError(
            f"a certificate for {access.url} is unusable: {error}"
        ) from None
    return context


def _pool_manager(access: Access, concurrency: int) -> urllib3.PoolManager:
    options: dict[str, Any] = {
        "maxsize": concurrency + _SPARE_CONNECTIONS,
        "retries": False,
        "ssl_context": _tls_context(access),
        "cert_reqs": "CERT_REQUIRED" if access.verify else "CERT_NONE",
        "server_hostname": access.server_name,
        "socket_options": [*HTTPConnection.default_socket_options, *_KEEP_ALIVE],
    }
    if not access.proxy_url:
        return urllib3.PoolManager(**options)
    proxy = Proxy.parse(access.proxy_url)
    if proxy.is_socks:
        # With the h the proxy resolves the server's name, as it does for kubectl.
        return SOCKSProxyManager(
            f"socks5h://{proxy.address}", proxy.username, proxy.password, **options
        )
    if proxy.scheme == "https":
        # kubectl holds the proxy to the cluster's CA. A conductor's proxy serves
        # many clusters, so the system's authorities count too.
        options["proxy_ssl_context"] = _tls_context(access)
        options["proxy_ssl_context"].load_default_certs()
    return urllib3.ProxyManager(proxy.url, proxy_headers=proxy.headers, **options)


class Transport(urllib3.PoolManager):
    """The client's PoolManager. It delegates to a direct one, or to a proxy's."""

    def __init__(self, access: Access, concurrency: int) -> None:
        super().__init__()
        self._manager = _pool_manager(access, concurrency)
        self._manager.pool_classes_by_scheme = {
            scheme: self._cuttable(pool_class)
            for scheme, pool_class in self._manager.pool_classes_by_scheme.items()
        }
        self.pools = self._manager.pools
        self._lock = threading.Lock()
        self._is_cut = False
        # Duplicates, since a TLS handshake takes the original socket away.
        self._sockets: dict[HTTPConnection, socket.socket] = {}

    def _cuttable(self, pool_class: Any) -> Any:
        mixed_in = (_Cuttable, pool_class.ConnectionCls)
        connection = type("Connection", mixed_in, {"transport": self})
        bases = (_ConnectsAhead, pool_class)
        return type(pool_class.__name__, bases, {"ConnectionCls": connection})

    def connect_ahead(self, url: str, count: int) -> None:
        """Begin to open connections, up to that many in all.

        Their handshakes, of two round trips, then pass during an earlier request.
        """
        if type(self._manager) is not urllib3.PoolManager:
            return  # only a request opens a tunnel through a proxy
        with contextlib.suppress(urllib3.exceptions.LocationValueError):
            pool: Any = self._manager.connection_from_url(url)
            for _ in range(count - len(self._sockets)):
                threading.Thread(
                    target=pool.connect_ahead, name="kubernetes-cnf", daemon=True
                ).start()

    def urlopen(  # type: ignore[override]
        self, method: str, url: str, redirect: bool = True, **options: Any
    ) -> urllib3.BaseHTTPResponse:
        headers = urllib3.HTTPHeaderDict()
        for name, values in (options.pop("headers", None) or {}).items():
            for value in values.split(VALUE_SEPARATOR):
                headers.add(name, value)
        try:
            return self._manager.urlopen(
                method, url, redirect, headers=headers, **options
            )
        except urllib3.exceptions.HTTPError as error:
            if refused := _TUNNEL_REFUSED.search(str(error)):
                reason = f"the proxy refused the connection, with HTTP {refused[1]}"
                raise ApiError(UNUSABLE, reason) from None
            raise

    def opened(self, connection: HTTPConnection, sock: socket.socket) -> None:
        with self._lock:
            if self._is_cut:
                sock.close()
                raise ConnectionAbortedError("the operation has ended")
            self._sockets[connection] = sock.dup()

    def closed(self, connection: HTTPConnection) -> None:
        if duplicate := self._sockets.pop(connection, None):
            duplicate.close()

    def cut(self) -> None:
        with self._lock:
            self._is_cut = True
        for duplicate in list(self._sockets.values()):
            with contextlib.suppress(OSError):
                duplicate.shutdown(socket.SHUT_RDWR)
            duplicate.close()
        # Closed here, the idle ones need not wait for the garbage collector.
        for key in self.pools.keys():  # noqa: SIM118 - it refuses plain iteration
            if pool := self.pools.get(key):
                pool.close()


class _ConnectsAhead(urllib3.HTTPConnectionPool):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # Kept apart, since the pool takes an unread session ticket for a hang-up.
        self._opened_ahead: list[tuple[float, Any]] = []

    def connect_ahead(self) -> None:
        connection = super()._new_conn()
        connection.timeout = _SECONDS_AHEAD
        try:
            connection.connect()
        except (OSError, ValueError, urllib3.exceptions.HTTPError):
            connection.close()  # a request will meet the same fault, and report it
        else:
            self._opened_ahead.append((time.monotonic(), connection))

    def _new_conn(self) -> Any:
        with contextlib.suppress(IndexError):
            while True:
                opened_at, connection = self._opened_ahead.pop()
                if time.monotonic() - opened_at < _SECONDS_AHEAD:
                    return connection
                connection.close()
        return super()._new_conn()

    def close(self) -> None:
        opened, self._opened_ahead = self._opened_ahead, []
        for _, connection in opened:
            connection.close()
        super().close()


class _Cuttable(HTTPConnection):
    transport: Transport

    def _new_conn(self) -> socket.socket:
        sock = super()._new_conn()
        self.transport.opened(self, sock)
        return sock

    def close(self) -> None:
        self.transport.closed(self)
        super().close()
