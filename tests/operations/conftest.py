import pytest

from sessionstore import open_store


@pytest.fixture
def source():
    with open_store("memory://") as store:
        yield store


@pytest.fixture
def target():
    with open_store("memory://") as store:
        yield store
