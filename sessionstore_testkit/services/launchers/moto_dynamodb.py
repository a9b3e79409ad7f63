"""Serve moto's DynamoDB on loopback. Usage: moto_dynamodb.py PORT."""

import io
import logging
import sys
import threading
from collections.abc import Iterable
from importlib.metadata import version
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server
from werkzeug.wsgi import get_input_stream


def one_at_a_time(app: WSGIApplication) -> WSGIApplication:
    """Serialise requests, since moto loses conditional writes under threads."""
    lock = threading.Lock()

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        # Read first, so that a client that stalls halfway holds up nobody else.
        environ["wsgi.input"] = io.BytesIO(get_input_stream(environ).read())
        with lock:
            return list(app(environ, start_response))

    return serve


if __name__ == "__main__":
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    dynamodb = one_at_a_time(create_backend_app("dynamodb"))
    server = make_server("127.0.0.1", int(sys.argv[1]), dynamodb, threaded=True)
    print(f"moto {version('moto')} is ready", flush=True)
    server.serve_forever()
