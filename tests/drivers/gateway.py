"""A loopback HTTP gateway in front of a stand-in, to add the behaviour that the stand-in lacks."""

import http.client
import json
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOP_HEADERS = {"content-length", "transfer-encoding", "connection", "date", "server"}


@dataclass
class Message:
    """A request (with a method and a path) or a reply (with a status)."""

    body: bytes = b""
    headers: dict = field(default_factory=dict)
    status: int = 0
    method: str = ""
    path: str = ""

    @property
    def json(self):
        return json.loads(self.body)


def reply(status, body, headers=()):
    headers = {"content-type": "application/json", **dict(headers)}
    return Message(json.dumps(body).encode(), headers, status)


class Gateway:
    """Records requests and answers them with `self.handle`, whose None drops the connection.

    Subclasses assert a service's limits in `check`; a broken one fails the test at exit.
    """

    def __init__(self, upstream):
        self.upstream = upstream
        self.requests = []
        self.violations = []
        self.handle = self.forward
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.gateway = self
        self.address = f"127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        assert self.violations == []

    def passes_unseen(self, request):
        """Whether a request is forwarded without being recorded, checked or handled."""
        return False

    def answer(self, request):
        if self.passes_unseen(request):
            return self.forward(request)
        self.requests.append(request)
        try:
            self.check(request)
        except AssertionError as violation:
            self.violations.append(violation)
        return self.handle(request)

    def check(self, request):
        raise NotImplementedError

    def forward(self, request):
        connection = http.client.HTTPConnection(self.upstream, timeout=60)
        try:
            connection.request(request.method, request.path, request.body, request.headers)
            answer = connection.getresponse()
            return Message(answer.read(), end_to_end(answer.getheaders()), answer.status)
        finally:
            connection.close()

    def hang(self, request):
        self.closing.wait()

    def once(self, matches, handle):
        """Give the next request that `matches` to `handle`."""

        def intercept(request):
            if not matches(request):
                return self.forward(request)
            self.handle = self.forward
            return handle(request)

        self.handle = intercept

    def lose_reply(self, request):
        self.forward(request)


def end_to_end(headers):
    return {name.lower(): value for name, value in headers if name.lower() not in HOP_HEADERS}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = Message(body, end_to_end(self.headers.items()), 0, self.command, self.path)
        answer = self.server.gateway.answer(request)
        if answer is None:
            self.close_connection = True
            return
        self.send_response(answer.status)
        for name, value in {**answer.headers, "content-length": len(answer.body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def log_message(self, *_):
        pass


def closed_port():
    """Give a bound socket that does not listen, so that connections to it are refused."""
    reserved = socket.socket()
    reserved.bind(("127.0.0.1", 0))
    return reserved
