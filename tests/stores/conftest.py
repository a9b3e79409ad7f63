import pytest

from sessionstore import open_store


@pytest.fixture(params=["sqlite", "file"])
def url(request, tmp_path):
    """One store of each kind of storage: the engine, and files."""
    return {"sqlite": f"sqlite:///{tmp_path}/s.db", "file": f"file://{tmp_path}/s"}[request.param]


@pytest.fixture
def reopen(url):
    stores = []

    def make(**options):
        stores.append(open_store(url, **options))
        return stores[-1]

    yield make
    for store in stores:
        store.close()


@pytest.fixture
def store(reopen):
    return reopen()
