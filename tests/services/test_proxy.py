"""The proxy, in front of an echo server."""

import socket
import socketserver
import threading
import time

import pytest

from sessionstore_testkit.services import Proxy, ServiceError


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(1 << 16):
            self.server.received.append(data)
            self.request.sendall(data)


@pytest.fixture
def echo():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Echo) as server:
        server.received, server.daemon_threads = [], True
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def proxy(echo):
    with Proxy(f"echo://name?at=localhost:{echo.server_address[1]}&x=1") as proxy:
        yield proxy


def connect(proxy):
    return socket.create_connection(("127.0.0.1", proxy.port), timeout=10)


def ask(connection, data):
    """Give the reply, or None if the connection broke."""
    try:
        connection.sendall(data)
        return connection.recv(100) or None
    except ConnectionError:
        return None


def test_rewrites_the_url_and_counts_round_trips(proxy):
    assert proxy.url == f"echo://name?at=127.0.0.1:{proxy.port}&x=1"
    with connect(proxy) as connection:
        assert [ask(connection, data) for data in (b"a", b"b", b"c")] == [b"a", b"b", b"c"]
    assert proxy.round_trips == 3


def test_a_delay_holds_the_request_back(proxy, echo):
    proxy.delay = 0.2
    with connect(proxy) as connection:
        asked = time.monotonic()
        assert ask(connection, b"a") == b"a"
        assert time.monotonic() - asked >= 0.19


def test_drops_one_reply_after_its_request_arrived(proxy, echo):
    seen = []
    fired = proxy.drop_reply(1, meanwhile=lambda: seen.extend(echo.received))
    with connect(proxy) as connection:
        assert ask(connection, b"a") == b"a"
        assert not fired.is_set()
        assert ask(connection, b"b") is None
    assert fired.is_set()
    assert seen == [b"a", b"b"]
    with connect(proxy) as connection:
        assert ask(connection, b"c") == b"c"


def test_cuts_refuses_and_heals(proxy):
    for fault in (proxy.cut, proxy.refuse):
        with connect(proxy) as connection:
            assert ask(connection, b"a") == b"a"
            fault()
            assert ask(connection, b"b") is None
    with pytest.raises(ConnectionRefusedError):
        connect(proxy)
    proxy.heal()
    with connect(proxy) as connection:
        assert ask(connection, b"c") == b"c"


def test_a_black_hole_passes_nothing_on_and_never_resumes_a_broken_stream(proxy, echo):
    proxy.black_hole()
    with connect(proxy) as connection:
        connection.settimeout(0.3)
        with pytest.raises(TimeoutError):
            ask(connection, b"a")
        while not proxy.round_trips:
            time.sleep(0.01)
        proxy.heal()
        connection.settimeout(10)
        assert ask(connection, b"b") is None
    assert echo.received == []


@pytest.mark.parametrize("url", ["redis://:pw@db.example:1", "redis://:pw@not-localhost:1"])
def test_refuses_a_server_that_is_not_on_loopback(url):
    with pytest.raises(ServiceError, match=r"127\.0\.0\.1:PORT") as caught:
        Proxy(url)
    assert "pw" not in str(caught.value)
