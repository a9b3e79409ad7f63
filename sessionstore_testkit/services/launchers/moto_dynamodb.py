"""Serve moto's DynamoDB on loopback. Usage: moto_dynamodb.py PORT."""

import copy
import gc
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from typing import Any
from unittest.mock import patch

from moto.dynamodb.models.table import Table
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.test import Client

_moto = Client(create_backend_app("dynamodb"), use_cookies=False)
_turn = threading.Lock()
_query = Table.query


def query_one_partition(table: Table, hash_key: Any, *args: Any, **kwargs: Any) -> Any:
    """Show moto only the partition that a query names, or it sorts the whole table."""
    if table.range_key_attr and not table.all_indexes():
        table = copy.copy(table)
        table.items = {hash_key: table.items.get(hash_key, {})}  # type: ignore[assignment]
    return _query(table, hash_key, *args, **kwargs)


class Handler(BaseHTTPRequestHandler):
    """Keeps connections open, as DynamoDB does and moto's own server does not."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        # Read first, so that a client that stalls halfway holds up nobody else.
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with _turn:  # moto loses conditional writes under threads.
            reply = _moto.post(self.path, data=body, headers=self.headers.items(), buffered=True)
        self.send_response_only(reply.status_code)
        for name, value in reply.headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.data)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


if __name__ == "__main__":
    gc.freeze()  # Spares every later collection the modules loaded above.
    server = Server(("127.0.0.1", int(sys.argv[1])), Handler)
    print(f"moto {version('moto')} is ready", flush=True)
    with patch.object(Table, "query", query_one_partition):
        server.serve_forever()
