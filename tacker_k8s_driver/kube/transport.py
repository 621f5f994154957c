"""A connection pool that another thread can cut off.

Nothing interrupts a blocked read, so a cancelled operation shuts its sockets
down. The pool also takes no proxy from the environment, retries nothing by
itself, and keeps the CA in memory.
"""

import contextlib
import socket
import ssl
import threading
from typing import Any

import urllib3
from urllib3.connection import HTTPConnection

from tacker_k8s_driver.kube.access import Access
from tacker_k8s_driver.model.problems import DriverError

# Watches keep connections of their own, beside those of the workers.
_SPARE_CONNECTIONS = 64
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


class Transport(urllib3.PoolManager):
    def __init__(self, access: Access, concurrency: int) -> None:
        super().__init__(
            maxsize=concurrency + _SPARE_CONNECTIONS,
            retries=False,
            ssl_context=_tls_context(access),
            cert_reqs="CERT_REQUIRED" if access.verify else "CERT_NONE",
            server_hostname=access.server_name,
            socket_options=[*HTTPConnection.default_socket_options, *_KEEP_ALIVE],
        )
        self._lock = threading.Lock()
        self._is_cut = False
        # Duplicates, since a TLS handshake takes the original socket away.
        self._sockets: dict[HTTPConnection, socket.socket] = {}

    def _new_pool(self, *args: Any, **kwargs: Any) -> urllib3.HTTPConnectionPool:
        pool: Any = super()._new_pool(*args, **kwargs)
        mixed_in = (_Cuttable, pool.ConnectionCls)
        pool.ConnectionCls = type("Connection", mixed_in, {"transport": self})
        return pool  # type: ignore[no-any-return]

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


class _Cuttable(HTTPConnection):
    transport: Transport

    def _new_conn(self) -> socket.socket:
        sock = super()._new_conn()
        self.transport.opened(self, sock)
        return sock

    def close(self) -> None:
        self.transport.closed(self)
        super().close()
