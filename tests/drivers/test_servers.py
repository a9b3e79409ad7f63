"""What the PostgreSQL, MySQL, Redis and MongoDB drivers have in common."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from sessionstore import (
    InvalidArgumentError,
    MongoSessionStore,
    MySqlSessionStore,
    PostgresSessionStore,
    RedisSessionStore,
    UnavailableError,
    open_store,
)
from sessionstore.engine.driver import Expect, Key
from sessionstore_testkit.services.proxy import Proxy

from .records import assert_hides, contents, fresh, on, put

STORES = [PostgresSessionStore, MySqlSessionStore, RedisSessionStore, MongoSessionStore]


@pytest.fixture(params=on("postgres", "mysql", "mariadb", "redis", "valkey", "mongo"))
def proxy(request, service):
    url = service(request.param).url
    open_store(url, create_if_not_exists=True).close()
    with Proxy(url) as proxy:
        yield proxy


def test_a_turn_is_one_read_and_one_write(proxy):
    with open_store(proxy.url) as store:
        driver, root, stamp = store.driver, Key(fresh(), "root"), Expect.ABSENT
        trips = []
        for _ in range(5):
            before = proxy.round_trips
            driver.read([root, Key(fresh(), "entry")])
            locator = put(Key(fresh(), "locator"), expect=Expect.ABSENT)
            block = put(Key(root.partition, fresh()))
            *_, stamp = driver.write([block, locator, put(root, expect=stamp, notify=True)])
            trips.append(proxy.round_trips - before)
    assert min(trips) == 2  # The others connect, prepare statements, or meet a heartbeat.


def test_a_lost_answer_is_never_taken_for_a_failed_condition(proxy):
    with open_store(proxy.url) as store:
        driver, key = store.driver, Key(fresh(), "root")
        driver.write([put(Key(fresh(), "warm"), expect=Expect.ABSENT)])
        proxy.drop_reply()
        with pytest.raises(UnavailableError) as caught:
            driver.write([put(key, b"landed", Expect.ABSENT)])
        assert caught.value.may_have_landed
        assert_hides(caught.value)
        assert contents(driver, key) == [b"landed"]


def test_a_refused_connection_wrote_nothing(proxy):
    proxy.refuse()
    with open_store(proxy.url, timeout=0.2) as store, pytest.raises(UnavailableError) as caught:
        store.driver.write([put(Key(fresh(), "root"))])
    assert not caught.value.may_have_landed


def test_a_silent_server_is_an_error(proxy):
    with open_store(proxy.url, timeout=4) as store:
        store.driver.read([Key(fresh(), "root")])
        proxy.black_hole()
        with pytest.raises(UnavailableError):
            store.driver.read([Key(fresh(), "root")])
        proxy.heal()


def test_one_failure_clears_every_dead_connection(proxy):
    with open_store(proxy.url, timeout=5) as store, ThreadPoolExecutor(4) as threads:
        keys = [Key(fresh(), "root")]
        proxy.delay = 0.01  # So that the reads overlap, each on its own connection.
        list(threads.map(store.driver.read, [keys] * 4))
        proxy.delay = 0
        proxy.cut()
        with suppress(UnavailableError):
            store.driver.read(keys)
        assert store.driver.read(keys) == [None]


@pytest.mark.parametrize("name", on("postgres", "mysql", "mariadb", "redis", "valkey"))
def test_a_long_write_commits_its_conditions_together(service, name):
    with open_store(service(name).url, create_if_not_exists=True) as store:
        driver, root, locator = store.driver, Key(fresh(), "root"), Key(fresh(), "locator")
        driver.request_bytes = 4000
        requests, apply = [], driver._apply
        driver._apply = lambda ops: requests.append([op.key for op in ops]) or apply(ops)
        objects = [put(Key(root.partition, f"o{n}"), bytes(1500)) for n in range(3)]
        ops = [*objects, put(locator, b"l", Expect.ABSENT), put(root, b"r", Expect.ABSENT)]
        assert driver.write(ops)
        assert requests == [*([op.key] for op in objects), [locator, root]]


@pytest.mark.parametrize("password", ["hunter2/x", "x@hunter2#", "hunter2%zz?"])
@pytest.mark.parametrize("scheme", ["postgresql", "mysql", "redis", "mongodb"])
def test_a_malformed_url_is_refused_without_its_password(scheme, password):
    with pytest.raises(InvalidArgumentError, match="percent-encoded") as caught:
        open_store(f"{scheme}://user:{password}@127.0.0.1:port/0")
    assert_hides(caught.value, "hunter2")


@pytest.mark.parametrize("scheme", ["postgresql", "mysql", "redis", "mongodb"])
def test_an_unknown_parameter_is_refused(scheme):
    with pytest.raises(InvalidArgumentError, match="unknown parameter"):
        open_store(f"{scheme}://127.0.0.1/0?misspelt=1")


@pytest.mark.parametrize(
    "url",
    [
        "redis://127.0.0.1/0?protocol=5",
        "rediss://127.0.0.1/0?ssl_cert_reqs=bogus",
        "mongodb://127.0.0.1/?authMechanism=bogus",
        "mongodb://127.0.0.1/?journal=maybe",
    ],
)
def test_a_parameter_with_a_wrong_value_is_refused(url):
    with pytest.raises(InvalidArgumentError, match="malformed"):
        open_store(url)


@pytest.mark.parametrize("kind", STORES)
def test_a_client_of_the_wrong_kind_is_refused(kind):
    with pytest.raises(InvalidArgumentError, match=r"expected a URL or .* not builtins\.int"):
        kind(5432)


@pytest.mark.parametrize("timeout", [None, "10", 0, 1e10])
@pytest.mark.parametrize("scheme", ["postgresql", "mysql", "redis", "mongodb"])
def test_a_bad_timeout_is_not_blamed_on_the_url(scheme, timeout):
    with pytest.raises(InvalidArgumentError, match=r"^timeout"):
        open_store(f"{scheme}://127.0.0.1/0", timeout=timeout)


@pytest.mark.parametrize("name", ["", "a\0b", "\ud800", "x" * 65, None])
@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_a_table_name_that_the_server_would_alter_is_refused(scheme, name):
    with pytest.raises(InvalidArgumentError, match="table_name"):
        open_store(f"{scheme}://127.0.0.1/db", table_name=name)
