"""MongoDB: names, durability, shared collections and the caller's client."""

from urllib.parse import urlsplit

import pymongo
import pytest
from bson.raw_bson import RawBSONDocument
from pymongo import monitoring

from sessionstore import FailedPreconditionError, InvalidArgumentError, MongoSessionStore
from sessionstore.engine.driver import Expect, Key

from .records import assert_hides, assert_swaps, fresh, login, on, put


class Commands(monitoring.CommandListener):
    def __init__(self):
        self.sent = []

    def started(self, event):
        self.sent.append(event.command)

    def succeeded(self, event):
        pass

    failed = succeeded


@pytest.fixture(params=on("mongo", "mongo-replica"))
def url(request, service):
    return service(request.param).url


@pytest.fixture
def client(url):
    with pymongo.MongoClient(url) as client:
        yield client


def test_the_database_is_the_option_else_the_urls_else_genkit(url, client):
    in_url, option = fresh(), fresh()
    named = urlsplit(url)._replace(path=f"/{in_url}").geturl()
    for address, name, expected in [
        (url, None, "genkit"),
        (named, None, in_url),
        (named, option, option),
    ]:
        partition = fresh()
        with MongoSessionStore(address, database_name=name) as store:
            store.driver.write([put(Key(partition, "n"), doc='{"status": "completed"}')])
        stored = client[expected].genkit_sessions.find_one({"_id": f"{partition}::n"})
        assert stored["doc"] == {"status": "completed"}


@pytest.mark.parametrize("names", [{"database_name": "a.b"}, {"collection_name": "$cmd"}])
def test_names_that_mongodb_reserves_are_refused(names):
    with pytest.raises(InvalidArgumentError, match="may not contain"):
        MongoSessionStore("mongodb://127.0.0.1", **names)


@pytest.mark.parametrize(
    ("given", "expected"),
    [({}, ("majority", True)), ({"w": 0}, ("majority", True)), ({"w": 1}, (1, None))],
)
def test_a_client_writes_durably_once_and_reads_the_primary(url, given, expected):
    commands = Commands()
    odd = {"readPreference": "secondary", "readConcernLevel": "available", "retryWrites": True}
    with pymongo.MongoClient(
        url, event_listeners=[commands], document_class=RawBSONDocument, **odd, **given
    ) as client:
        with MongoSessionStore(client) as store:
            assert_swaps(store.driver)
        assert client.admin.command("ping")["ok"] == 1
    concerns = [sent["writeConcern"] for sent in commands.sent if "update" in sent]
    assert {(concern["w"], concern.get("j")) for concern in concerns} == {expected}
    assert not [sent for sent in commands.sent if "txnNumber" in sent or "readConcern" in sent]


def test_other_documents_are_left_alone(url, client):
    collection = client.genkit[fresh()]
    theirs = [
        {"_id": "p::n", "version": 1},
        {"_id": "s.", "data": b""},
        {"_id": "p"},
        {"_id": 7},
    ]
    collection.insert_many(theirs)
    with MongoSessionStore(url, collection_name=collection.name) as store:
        assert Key("p", "n") not in store.driver.survey("p")
        assert store.sweep() == 0
        with pytest.raises(FailedPreconditionError, match="another shape"):
            store.driver.read([Key("p", "n")])
    assert list(collection.find()) == theirs


def test_another_unique_index_is_not_taken_for_a_lost_race(url, client):
    collection = client.genkit[fresh()]
    collection.create_index("email", unique=True)
    with (
        MongoSessionStore(url, collection_name=collection.name) as store,
        pytest.raises(FailedPreconditionError, match="email"),
    ):
        store.driver.write([put(Key("p", name), expect=Expect.ABSENT) for name in "ab"])


def test_a_wrong_password_is_final_and_hidden(url):
    with (
        MongoSessionStore(login(url, "nobody", "hunter2")) as store,
        pytest.raises(FailedPreconditionError, match="Authentication failed") as caught,
    ):
        store.get_snapshot(session_id="s")
    assert_hides(caught.value, "hunter2")
