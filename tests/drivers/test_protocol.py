"""Every driver keeps the promises in `sessionstore.engine.driver`."""

import queue
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from sessionstore import SessionStoreError, open_store
from sessionstore.engine.driver import Delete, Expect, Key, Put

from .records import contents, fresh, on, put

SERVICES = on(
    *["postgres", "pgbouncer", "mysql", "mariadb", "redis", "valkey", "redis-cluster"],
    *["mongo", "mongo-replica", "dynamodb", "firestore", "firestore-standin", "cosmos"],
)
SIGNALLING = on("postgres", "redis", "valkey", "redis-cluster", "firestore", "firestore-standin")
MORE_THAN_A_PAGE = 2100
SLOW_STAND_INS = ("DynamoDb", "Cosmos", "Firestore", "Mongomock")  # Their own tests cover paging.


@pytest.fixture(params=["memory", "sqlite", "mongomock", *SERVICES])
def driver(request, service, tmp_path):
    if request.param == "memory":
        store = open_store("memory://")
    elif request.param == "sqlite":
        store = open_store(f"sqlite:///{tmp_path}/sessions.db")
    elif request.param == "mongomock":
        from . import mongomock_store

        store = mongomock_store.store()
    else:
        running = service(request.param)
        store = open_store(running.url, create_if_not_exists=True)
    with store:
        yield store.driver


@pytest.fixture
def keys():
    """Three keys, of which the first two share a partition."""
    partition = fresh()
    return Key(partition, "a"), Key(partition, "b"), Key(fresh(), "a")


def stale_stamp(driver, key):
    [stamp] = driver.write([put(key, b"first", Expect.ABSENT)])
    assert driver.write([put(key, b"second", stamp)])
    return stamp


def test_reads_come_in_the_order_asked(driver, keys):
    a, b, c = keys
    absent = Key(a.partition, "absent")
    driver.write([put(a, b"a"), put(b, b"b"), put(c, b"c")])
    assert contents(driver, b, c, absent, a) == [b"b", b"c", None, b"a"]
    assert contents(driver, Key(fresh(), "a")) == [None]


@pytest.mark.parametrize("data", [bytes(range(256)), b"\0", b"'\\%s {0} ", b"\\x00"])
def test_bytes_come_back_exactly(driver, keys, data):
    driver.write([put(keys[0], data)])
    [record] = driver.read(keys[:1])
    assert type(record.data) is bytes
    assert record.data == data


def test_the_longest_key_and_the_greatest_version(driver):
    key = Key(fresh().ljust(64, "."), "n" * 240)
    [stamp] = driver.write([Put(key, b"1", Expect.ABSENT, 2**53 - 2)])
    assert driver.write([Put(key, b"2", stamp, 2**53 - 1)])
    assert driver.write([Put(key, b"3", stamp, 7)]) is None
    assert contents(driver, key, Key(key.partition, "n" * 239)) == [b"2", None]


def test_a_doc_never_stops_a_write(driver, keys):
    doc = r'{"id": "\\ud800 \\u0000 \" % ?", "turns": 3, "none": null}'
    assert driver.write([put(keys[0], b"1", Expect.ABSENT, doc=doc)])
    assert contents(driver, keys[0]) == [b"1"]


def test_stamps_from_reads_and_writes_both_serve_once(driver, keys):
    key = keys[0]
    [written] = driver.write([put(key, b"same", Expect.ABSENT)])
    assert driver.write([put(key, b"same", written)])
    assert driver.write([put(key, b"lost", written)]) is None
    [record] = driver.read([key])
    assert driver.write([put(key, b"new", record.stamp)])
    assert driver.write([put(key, b"lost", record.stamp)]) is None
    assert contents(driver, key) == [b"new"]


def test_an_unconditional_put_replaces_the_data_and_the_stamp(driver, keys):
    [stamp] = driver.write([put(keys[0], b"1", Expect.ABSENT)])
    driver.write([put(keys[0], b"2")])
    assert driver.write([put(keys[0], b"3", stamp)]) is None
    assert contents(driver, keys[0]) == [b"2"]


def test_deletes(driver, keys):
    a, b, c = keys
    stamps = driver.write([put(key, expect=Expect.ABSENT) for key in keys])
    assert driver.write([Delete(Key(a.partition, "absent")), Delete(a), Delete(b, stamps[1])])
    assert contents(driver, a, b, c) == [None, None, b"data"]
    assert driver.write([Delete(b, stamps[1])]) is None
    assert driver.write([put(b, b"ghost", stamps[1])]) is None
    assert driver.write([put(a, b"again", Expect.ABSENT)])
    assert contents(driver, a, b) == [b"again", None]


@pytest.mark.parametrize("failing", ["create", "swap", "delete"])
def test_nothing_after_a_failed_condition_applies(driver, keys, failing):
    guard, kept, swapped = keys
    stale = stale_stamp(driver, guard)
    _, stamp = driver.write([put(kept), put(swapped, expect=Expect.ABSENT)])
    new, created = Key(guard.partition, "new"), Key(guard.partition, "created")
    first = {
        "create": put(guard, b"wrong", Expect.ABSENT),
        "swap": put(guard, b"wrong", stale),
        "delete": Delete(guard, stale),
    }[failing]
    later = [put(new), Delete(kept), put(created, expect=Expect.ABSENT), put(swapped, b"x", stamp)]
    for rest in [*([op] for op in later), later]:
        assert driver.write([first, *rest]) is None
    after = contents(driver, guard, kept, swapped, new, created)
    assert after == [b"second", b"data", b"data", None, None]


def test_a_failed_last_condition_is_noticed(driver, keys):
    a, b, c = keys
    stale = stale_stamp(driver, a)
    assert driver.write([put(c, expect=Expect.ABSENT), put(b), put(a, b"wrong", stale)]) is None
    driver.write([put(b)])
    assert driver.write([Delete(b), Delete(a, stale)]) is None
    assert contents(driver, a) == [b"second"]


def test_several_swaps_in_one_write(driver, keys):
    stamps = driver.write([put(key, b"1", Expect.ABSENT) for key in keys])
    stamps = driver.write([put(key, b"2", stamp) for key, stamp in zip(keys, stamps, strict=True)])
    assert driver.write([Delete(keys[0], stamps[0]), put(keys[2], b"3", stamps[2])])
    assert contents(driver, *keys) == [None, b"2", b"3"]


def test_exactly_one_racer_wins(driver, keys):
    key, expect = keys[0], Expect.ABSENT
    with ThreadPoolExecutor(4) as pool:
        for _ in range(4):
            writes = [[put(key, b"%d" % racer, expect)] for racer in range(4)]
            results = list(pool.map(driver.write, writes))
            [winner] = [racer for racer, stamps in enumerate(results) if stamps]
            assert contents(driver, key) == [b"%d" % winner]
            [expect] = results[winner]


def test_listings_match_by_start(driver):
    stem = fresh()
    names = ["a", "a.b", "a.z9", "a0", "ab", "az", "azz", "b", "9"]
    here = [Key(stem, name) for name in names]
    nearby = [Key(stem + ".x", "a"), Key(stem + "z", "a")]
    driver.write([put(key) for key in [*here, *nearby, Key(stem[:-1], "a")]])
    for start in ["", "a", "a.", "az", "c"]:
        assert set(driver.scan(stem, start)) == {key for key in here if key.name.startswith(start)}
    assert set(driver.survey(stem)) == {*here, *nearby}
    assert set(driver.survey(stem + ".")) == {nearby[0]}
    assert not list(driver.scan(fresh()))


def test_many_records_are_written_read_listed_and_deleted(driver):
    count = 130 if type(driver).__name__.startswith(SLOW_STAND_INS) else MORE_THAN_A_PAGE
    partition = fresh()
    many = [Key(partition, f"k{n}") for n in range(count)]
    assert len(driver.write([put(key, key.name.encode()) for key in many])) == count
    assert contents(driver, *many) == [key.name.encode() for key in many]
    assert set(driver.survey(partition)) == set(many)
    seen = set()
    for key in driver.scan(partition):
        if not seen:  # Keys that go meanwhile must not hide the others.
            driver.write([Delete(doomed) for doomed in many[: count // 2]])
        seen.add(key)
    assert seen >= set(many[count // 2 :])
    assert set(driver.scan(partition)) == set(many[count // 2 :])


def test_a_write_larger_than_any_request(driver, keys):
    root, _, locator = keys
    shard = random.Random(0).randbytes(driver.shard_size - 1)
    count = 4 if type(driver).__name__.startswith(SLOW_STAND_INS) else 18
    objects = [put(Key(root.partition, f"o{n}"), shard + bytes([n])) for n in range(count)]
    ops = [put(locator, b"l", Expect.ABSENT), *objects, put(root, b"r", Expect.ABSENT)]
    stamps = driver.write(ops)
    assert contents(driver, *(op.key for op in ops)) == [op.data for op in ops]
    assert driver.write([put(root, b"2", stamps[-1]), *(Delete(op.key) for op in objects)])


@pytest.mark.parametrize("driver", SIGNALLING, indirect=True)
def test_subscribers_are_woken(driver, keys):
    wakes = queue.SimpleQueue()
    [stamp] = driver.write([put(keys[0], expect=Expect.ABSENT)])

    def wake():
        with suppress(SessionStoreError):  # A late one may find the driver closed.
            wakes.put(contents(driver, keys[0]))

    cancel = driver.subscribe(keys[0], wake)
    try:
        for _ in range(2):  # One for subscribing, and one when listening begins.
            wakes.get(timeout=20)
        driver.write([put(keys[0], b"news", stamp, notify=True)])
        assert [b"news"] in iter(lambda: wakes.get(timeout=20), None)
    finally:
        cancel()


def test_creating_the_schema_again_keeps_the_data(driver, keys):
    driver.write([put(keys[0])])
    driver.create_schema()
    assert contents(driver, keys[0]) == [b"data"]
