"""The same expectations of the stand-in and of Google's emulator, through Google's client."""

import queue
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

NAMES = ["firestore", "firestore-standin"]


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.backend(name)) for name in NAMES])
def client(request, service, monkeypatch):
    from google.cloud import firestore

    address = service(request.param).url.rpartition("emulator_host=")[2]
    monkeypatch.setenv("FIRESTORE_EMULATOR_HOST", address)
    return firestore.Client("demo-sessionstore")


@pytest.fixture
def items(client):
    return client.collection(uuid.uuid4().hex)


@pytest.fixture
def errors():
    from google.api_core import exceptions

    return exceptions


def test_preconditions(client, items, errors):
    item = items.document("a")
    with pytest.raises(errors.NotFound):
        item.update({"n": 0})
    first = client.write_option(last_update_time=item.create({"n": 1, "kept": b"\0"}).update_time)
    with pytest.raises(errors.AlreadyExists):
        item.create({"n": 2})
    second = client.write_option(last_update_time=item.update({"n": 3}, first).update_time)
    with pytest.raises(errors.FailedPrecondition):
        item.update({"n": 4}, first)
    with pytest.raises(errors.FailedPrecondition):
        item.delete(first)
    assert item.get().to_dict() == {"n": 3, "kept": b"\0"}
    item.delete(second)
    assert not item.get().exists
    with pytest.raises(errors.FailedPrecondition):
        item.update({"n": 5}, second)


def test_a_write_that_changes_nothing_keeps_the_update_time(items):
    item = items.document("a")
    assert item.set({"n": 1}).update_time == item.set({"n": 1}).update_time
    assert item.get().update_time < item.set({"n": 2}).update_time


def test_a_commit_is_all_or_nothing(client, items, errors):
    items.document("b").set({})
    batch = client.batch()
    batch.set(items.document("a"), {})
    batch.create(items.document("b"), {})
    with pytest.raises(errors.AlreadyExists):
        batch.commit()
    found = client.get_all([items.document("a"), items.document("b")])
    assert {item.id: item.exists for item in found} == {"a": False, "b": True}


def test_one_of_many_racing_creates_wins(items, errors):
    with ThreadPoolExecutor(8) as pool:
        attempts = [pool.submit(items.document("a").create, {"n": n}) for n in range(8)]
    winners = [n for n, attempt in enumerate(attempts) if not attempt.exception()]
    assert winners == [items.document("a").get().get("n")]


def test_a_document_ends_at_one_mebibyte(items, errors):
    items.document("a").set({"data": bytes(1_000_000)})
    with pytest.raises(errors.InvalidArgument):
        items.document("a").set({"data": bytes(1_100_000)})


def test_queries(items):
    from google.cloud.firestore import FieldFilter

    for name, n in {"a": 3, "b": 1, "c": "text", "d": 2.5, "e": 1}.items():
        items.document(name).set({"n": n, "other": True})
    items.document("f").set({})
    items.document("a").collection("inner").document("x").set({"n": 1})

    def ids(query):
        return "".join(item.id for item in query.stream())

    by_name = items.order_by("__name__")
    assert ids(items) == "abcdef"
    assert ids(items.order_by("n")) == "bedac"
    assert ids(items.where(filter=FieldFilter("n", "==", 1))) == "be"
    assert ids(items.where(filter=FieldFilter("n", ">", 1))) == "da"
    assert ids(items.where(filter=FieldFilter("n", ">", 9))) == ""
    after_b = items.where(filter=FieldFilter("__name__", ">", items.document("b")))
    assert ids(after_b.where(filter=FieldFilter("other", "==", True))) == "cde"
    assert ids(by_name.start_at({"__name__": "b"}).end_before({"__name__": "e"})) == "bcd"
    assert ids(by_name.start_after({"__name__": "b"}).end_at({"__name__": "e"})) == "cde"
    assert ids(by_name.offset(1).limit(2)) == "bc"
    assert [item.to_dict() for item in items.select(["n"]).limit(1).stream()] == [{"n": 3}]
    assert [item.to_dict() for item in items.select(["__name__"]).limit(1).stream()] == [{}]


def test_a_listener_sees_a_document_come_change_and_go(items):
    item, seen = items.document("a"), queue.Queue()
    watch = item.on_snapshot(lambda found, *_: seen.put([each.get("n") for each in found]))
    try:
        assert seen.get(timeout=20) == []
        for n in (1, 2):
            item.set({"n": n})
            assert seen.get(timeout=20) == [n]
        item.delete()
        assert seen.get(timeout=20) == []
    finally:
        watch.unsubscribe()


@pytest.mark.backend("firestore-standin")
@pytest.mark.parametrize("client", ["firestore-standin"], indirect=True)
def test_the_stand_in_refuses_what_it_lacks(items, errors):
    from google.cloud import firestore

    with pytest.raises(errors.MethodNotImplemented):
        items.document("a").set({"n": firestore.Increment(1)})
    with pytest.raises(errors.MethodNotImplemented):
        items.where(filter=firestore.FieldFilter("n", "in", [1])).get()
