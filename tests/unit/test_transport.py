"""Notices when a release of urllib3 or of the client changes a private name in use."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from http.client import parse_headers

import pytest
from urllib3.exceptions import ProtocolError, ReadTimeoutError

from tacker_k8s_driver.deadline import Deadline
from tacker_k8s_driver.kube.access import Access
from tacker_k8s_driver.kube.connection import Connection
from tacker_k8s_driver.kube.dispatch import Dispatcher
from tacker_k8s_driver.settings import Settings

pytestmark = pytest.mark.core
SECONDS = 30
CONFIG_MAP = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "a", "namespace": "n"},
    "newField": None,
}


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.settimeout(SECONDS)
        yield listening


@pytest.fixture
def connection(server):
    access = Access(f"http://127.0.0.1:{server.getsockname()[1]}")
    opened = Connection(access, Deadline(SECONDS, "a test"), Settings())
    yield opened
    opened.close()


@pytest.fixture
def create(connection):
    """Begins a create through the client's typed method, and gives its future."""
    send = Dispatcher(connection).typed_create(CONFIG_MAP, dry_run=False)
    with ThreadPoolExecutor() as threads:
        yield lambda timeout=SECONDS: threads.submit(send, {"X-Proof": "b"}, timeout)


def request_on(peer):
    peer.settimeout(SECONDS)
    with peer.makefile("rb") as stream:
        stream.readline()
        headers = parse_headers(stream)
        return headers, json.loads(stream.read(int(headers["Content-Length"])))


def test_a_typed_create_sends_our_headers_and_leaves_the_reply_unread(server, create):
    reply = create()
    with server.accept()[0] as peer:
        headers, body = request_on(peer)
        peer.sendall(b"HTTP/1.1 201 Created\r\nContent-Length: 4\r\n\r\ntext")
        assert (headers["X-Proof"], body) == ("b", CONFIG_MAP)
        assert reply.result().read() == b"text"


def test_a_typed_create_keeps_to_its_timeout(create):
    with pytest.raises(ReadTimeoutError):
        create(timeout=0.1).result(SECONDS)


def test_a_cut_ends_a_request_that_waits_for_its_reply(server, connection, create):
    reply = create()
    with server.accept()[0] as peer:
        request_on(peer)
        connection.transport.cut()
        with pytest.raises(ProtocolError):
            reply.result()


def test_a_request_takes_the_connection_that_was_opened_ahead(
    server, connection, create
):
    # Only make the pool, and connect in this thread, which no request can overtake.
    connection.transport.connect_ahead(connection.url, 0)
    pools = connection.transport.pools
    [key] = pools.keys()
    pools[key].connect_ahead()
    with server.accept()[0] as peer:
        create()
        assert request_on(peer)[1] == CONFIG_MAP
