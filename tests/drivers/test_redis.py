"""Redis and Valkey: URLs, key prefixes, accounts and the caller's clients."""

import queue

import pytest
import redis

from sessionstore import (
    FailedPreconditionError,
    InvalidArgumentError,
    RedisSessionStore,
    UnavailableError,
)
from sessionstore.backends.redis.url import parse_url
from sessionstore.engine.driver import Delete, Expect, Key
from sessionstore_testkit.services.proxy import Proxy

from .records import assert_hides, assert_swaps, contents, fresh, login, on, put

cluster = pytest.mark.backend("redis-cluster")


@pytest.fixture(params=on("redis", "valkey"))
def url(request, service):
    return service(request.param).url


@pytest.fixture
def client(url):
    with redis.from_url(url) as client:
        yield client


@pytest.mark.parametrize(
    ("address", "kind", "db"),
    [
        ("valkey://127.0.0.1/3", redis.Connection, 3),
        ("rediss://127.0.0.1/3?ssl_cert_reqs=required", redis.SSLConnection, 3),
        ("valkeys://127.0.0.1?db=4", redis.SSLConnection, 4),
        ("unix:///run/redis.sock?db=2", redis.UnixDomainSocketConnection, 2),
        ("redis+unix:///run/redis.sock?db=2", redis.UnixDomainSocketConnection, 2),
    ],
)
def test_urls(address, kind, db):
    pool = parse_url(address, 1)
    assert (pool.connection_class, pool.connection_kwargs["db"]) == (kind, db)


@pytest.mark.parametrize(
    ("address", "reason"),
    [("redis://127.0.0.1/sessions", "malformed"), ("redis+cluster://127.0.0.1/1", "database 0")],
)
def test_a_database_that_cannot_be_is_refused(address, reason):
    with pytest.raises(InvalidArgumentError, match=reason):
        RedisSessionStore(address)


@pytest.mark.parametrize("protocol", [2, 3])
def test_a_decoding_client_works_and_stays_open(url, protocol):
    with redis.from_url(url, decode_responses=True, protocol=protocol) as client:
        before = client.client_id()
        for target in (client, client.connection_pool):
            with RedisSessionStore(target) as store:
                assert_swaps(store.driver)
        assert client.client_id() == before
        assert client.echo("é") == "é"


def test_a_retrying_client_does_not_resend(url):
    with Proxy(url) as proxy, RedisSessionStore(redis.Redis("127.0.0.1", proxy.port)) as store:
        assert_swaps(store.driver)
        proxy.drop_reply()
        with pytest.raises(UnavailableError, match="may have landed"):
            store.driver.write([put(Key(fresh(), "root"), expect=Expect.ABSENT)])


def test_prefixes_never_meet(url):
    stem = fresh()
    prefixes = [stem + tail for tail in ["", "p", "{p", "{p}", "*", "?", "[a-z]", "\\", "é"]]
    for n, prefix in enumerate(prefixes):
        with RedisSessionStore(url, key_prefix=prefix) as store:
            assert store.driver.write(
                [put(Key("p", f"n{n}")), put(Key("pp", "n"), b"", Expect.ABSENT)]
            )
    for n, prefix in enumerate(prefixes):
        with RedisSessionStore(url, key_prefix=prefix) as store:
            assert sorted(store.driver.survey("p")) == [Key("p", f"n{n}"), Key("pp", "n")]


def test_other_keys_are_left_alone(url, client):
    prefix = fresh()
    client.set(prefix + "{p}", "theirs")
    client.hset(prefix.encode() + b"{p\xff}", "n", "theirs")
    with RedisSessionStore(url, key_prefix=prefix) as store:
        assert list(store.driver.survey("p")) == []
        with pytest.raises(FailedPreconditionError, match="another shape"):
            store.driver.write([put(Key("p", "n"))])
    assert client.get(prefix + "{p}") == b"theirs"


def test_the_documented_permissions_are_enough(url, client):
    user, key, wakes = fresh(), Key(fresh(), "root"), queue.SimpleQueue()
    commands = "+eval +hget +hmget +hset +hdel +hlen +hkeys +hscan +scan +publish +subscribe"
    rules = f"on >p@ss ~sessionstore:* &sessionstore:changes {commands}"
    client.execute_command("ACL", "SETUSER", user, *rules.split())
    with RedisSessionStore(login(url, user, "p@ss")) as store:
        cancel = store.driver.subscribe(key, lambda: wakes.put(None))
        assert_swaps(store.driver)
        for _ in range(2):
            wakes.get(timeout=20)
        assert store.driver.write([put(key, notify=True), Delete(Key(fresh(), "n"))])
        wakes.get(timeout=20)
        cancel()


@pytest.mark.parametrize("name", on("redis", "valkey", "redis-cluster"))
def test_a_wrong_password_is_final_and_hidden(service, name):
    with (
        RedisSessionStore(login(service(name).url, "nobody", "hunter2")) as store,
        pytest.raises(FailedPreconditionError, match="password") as caught,
    ):
        store.get_snapshot(session_id="s")
    assert_hides(caught.value, "hunter2")


@pytest.fixture
def node_url(service):
    return service("redis-cluster").url.replace("+cluster", "")


@cluster
def test_a_cluster_client_works_and_stays_open(node_url):
    with redis.RedisCluster.from_url(node_url, decode_responses=True) as client:
        with RedisSessionStore(client) as store:
            assert_swaps(store.driver)
        assert client.get(fresh()) is None


@cluster
def test_a_plain_url_to_a_cluster_names_the_remedy(node_url):
    keys = [Key(f"p{n}", "n") for n in range(20)]
    with RedisSessionStore(node_url) as store:
        with pytest.raises(FailedPreconditionError, match=r"redis\+cluster://"):
            store.driver.read(keys)
        with pytest.raises(FailedPreconditionError, match=r"redis\+cluster://"):
            store.driver.write([put(key) for key in keys])


@cluster
def test_a_slot_that_moves_is_followed(service, node_url):
    key = Key(fresh(), "root")
    with (
        redis.RedisCluster.from_url(node_url) as client,
        RedisSessionStore(service("redis-cluster").url) as store,
    ):
        [stamp] = store.driver.write([put(key, b"1", Expect.ABSENT)])
        slot = client.keyslot(key.partition)
        old = client.get_node_from_key(key.partition)
        new = next(node for node in client.get_primaries() if node != old)
        source, target = map(client.get_redis_connection, (old, new))
        old_id, new_id = client.cluster_myid(old), client.cluster_myid(new)
        target.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", old_id)
        source.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", new_id)
        names = source.execute_command("CLUSTER", "GETKEYSINSLOT", slot, 1000)
        source.migrate(new.host, new.port, names, 0, 5000)
        [stamp] = store.driver.write([put(key, b"2", stamp)])
        for node in (target, source):
            node.execute_command("CLUSTER", "SETSLOT", slot, "NODE", new_id)
        assert store.driver.write([put(key, b"3", stamp)])
        assert contents(store.driver, key) == [b"3"]
