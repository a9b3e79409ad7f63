import pytest

from sessionstore import InMemorySessionStore, open_store
from sessionstore.conversations import IsolatedSessionStore


@pytest.fixture(params=["memory", "file", "isolated"])
def store(request, tmp_path):
    if request.param == "file":
        with open_store((tmp_path / "store").as_uri()) as store:
            yield store
    else:
        with InMemorySessionStore() as store:
            isolated = IsolatedSessionStore(store, lambda _: "alice")
            yield isolated if request.param == "isolated" else store
