import uuid
from contextlib import ExitStack

import pytest

from sessionstore import open_store
from sessionstore_testkit.services import Proxy

from .support import Backend


@pytest.fixture
def backend(request, service, tmp_path):
    """The backend that the test is parametrised with, under a prefix of the test's own."""
    name = request.param
    with ExitStack() as stack:
        backend = Backend(name, stack, {"prefix": uuid.uuid4().hex})
        if name == "file":
            backend.url = (tmp_path / "sessions").as_uri()
        elif name == "sqlite":
            backend.url = f"sqlite:///{tmp_path / 'sessions.db'}"
        else:
            backend.service = service(name)
            backend.url = backend.service.url
            open_store(backend.url, create_if_not_exists=True, **backend.options).close()
        yield backend


@pytest.fixture
def proxy(backend, monkeypatch):
    if not backend.service.processes and "127.0.0.1:" not in backend.url:
        pytest.skip("the proxy only stands in front of a server on loopback")
    # Otherwise the client would learn the replica set's real address, and go round the proxy.
    url = backend.url.replace("replicaSet=rs0", "directConnection=true")
    proxy = backend.stack.enter_context(Proxy(url))
    if backend.name != "redis-cluster":
        return proxy
    from .cluster import ClusterProxy  # It needs redis-py.

    return ClusterProxy(backend, proxy, monkeypatch)
