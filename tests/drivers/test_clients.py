"""Whole stores on clients made the plain way, with every SDK default left in place."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from urllib.parse import parse_qs, urlsplit

import pytest

import sessionstore
from sessionstore import SessionSnapshot, SnapshotStatus, UnavailableError, open_store
from sessionstore_testkit.services import Proxy
from tests.resilience.support import once_healed

from .gateway import closed_port
from .records import fresh


def postgres(url, stack):
    import psycopg

    client = stack.enter_context(psycopg.connect(url))
    return partial(sessionstore.PostgresSessionStore, client, table_name=fresh())


def postgres_pool(url, stack):
    from psycopg_pool import ConnectionPool

    client = stack.enter_context(ConnectionPool(url, open=False))
    return partial(sessionstore.PostgresSessionStore, client, table_name=fresh())


def mysql(url, stack):
    import pymysql

    from sessionstore.backends.mysql.url import connect_arguments

    client = stack.enter_context(pymysql.connect(**connect_arguments(url)))
    return partial(sessionstore.MySqlSessionStore, client, table_name=fresh())


def redis(url, stack):
    from redis import Redis

    parts = urlsplit(url)
    client = stack.enter_context(Redis(parts.hostname, parts.port, password=parts.password))
    return partial(sessionstore.RedisSessionStore, client, key_prefix=fresh())


def mongo(url, stack):
    from pymongo import MongoClient

    names = {"database_name": "plain", "collection_name": fresh()}
    return partial(sessionstore.MongoSessionStore, stack.enter_context(MongoClient(url)), **names)


def dynamodb(url, stack):
    import boto3

    client = boto3.client("dynamodb", endpoint_url=parameter(url, "endpoint_url"))
    stack.callback(client.close)
    return partial(sessionstore.DynamoDbSessionStore, client, table_name=fresh())


def firestore(url, stack):
    from google.cloud.firestore import Client

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIRESTORE_EMULATOR_HOST", parameter(url, "emulator_host"))
        client = Client(project="demo-plain")
    return partial(sessionstore.FirestoreSessionStore, client, collection_name=fresh())


def cosmos(url, stack):
    from azure.cosmos import CosmosClient

    endpoint, key = f"http://{urlsplit(url).netloc}", parameter(url, "key")
    client = stack.enter_context(CosmosClient(endpoint, key, enable_endpoint_discovery=False))
    names = {"database_name": "plain", "container_name": fresh()}
    return partial(sessionstore.CosmosSessionStore, client, **names)


def parameter(url, name):
    return parse_qs(urlsplit(url).query)[name][0]


def using(*makers):
    def case(make):
        name = make.__name__.partition("_")[0]
        return pytest.param(name, make, id=make.__name__, marks=pytest.mark.backend(name))

    return pytest.mark.parametrize(("name", "make"), list(map(case, makers)))


RECONNECTING = (postgres_pool, redis, mongo, dynamodb, firestore, cosmos)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def exercise(store):
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda n: store.append("chat", [{"n": n}]), range(6)))
    assert sorted(message["n"] for message in store.get_messages("chat")) == list(range(6))
    assert list(store.list_sessions()) == ["chat"]
    asyncio.run(abort_while_watching(store))
    store.delete_session("task")


async def abort_while_watching(store):
    pending = SessionSnapshot(session_id="task", status=SnapshotStatus.PENDING)
    store.save_snapshot("step", lambda _: pending)
    async with asyncio.timeout(60):
        async for snapshot in store.aio.watch("step"):
            await store.aio.abort(snapshot.snapshot_id)
    assert snapshot.status is SnapshotStatus.ABORTED


@using(postgres, mysql, *RECONNECTING)
def test_a_plain_client_serves_a_store_and_outlives_it(service, stack, name, make):
    build = make(service(name).url, stack)
    with build(create_if_not_exists=True, poll_interval=0.05) as store:
        exercise(store)
    with build() as store:
        assert len(store.get_messages("chat")) == 6


@using(*RECONNECTING)
def test_a_plain_clients_own_retries_never_double_or_lose_a_turn(service, stack, name, make):
    proxy = stack.enter_context(Proxy(service(name).url))
    store = stack.enter_context(make(proxy.url, stack)(create_if_not_exists=True))
    store.append("chat", [{"n": 0}])
    lost = []
    for skip in range(4):
        lost.append(proxy.drop_reply(skip))
        store.append("chat", [{"n": skip + 1}])
        proxy.heal()
    assert lost[0].is_set()
    assert store.get_messages("chat") == [{"n": n} for n in range(5)]
    assert len(list(store.list_snapshots("chat"))) == 5


@using(postgres_pool, redis, mongo, firestore, cosmos)  # A boto3 client keeps its own timeouts.
@pytest.mark.parametrize("fault", ["refuse", "black_hole"])
def test_a_plain_client_reports_an_outage_and_heals(service, stack, name, make, fault):
    proxy = stack.enter_context(Proxy(service(name).url))
    build = make(proxy.url, stack)
    stack.enter_context(build(create_if_not_exists=True)).append("chat", [{"n": 0}])
    store = stack.enter_context(build(timeout=0.5))
    once_healed(lambda: store.get_messages("chat"))
    getattr(proxy, fault)()
    with ThreadPoolExecutor(2) as threads:
        calls = [
            threads.submit(store.get_snapshot, session_id="chat"),
            threads.submit(store.append, "other", [{"n": 1}]),
        ]
        try:
            errors = [call.exception(timeout=9) for call in calls]
        finally:
            proxy.heal()
    assert list(map(type, errors)) == [UnavailableError] * 2
    assert once_healed(lambda: store.get_messages("chat")) == [{"n": 0}]


class Wrapped:
    def __init__(self, client):
        self.client = client

    def __getattr__(self, name):
        return getattr(self.client, name)

    def __getitem__(self, name):
        return self.client[name]


@pytest.mark.parametrize("wrap", [lambda client: client, Wrapped], ids=["bare", "wrapped"])
def test_mongomock_serves_a_store(wrap):
    import mongomock

    client = mongomock.MongoClient()
    with sessionstore.MongoSessionStore(wrap(client), poll_interval=0.05) as store:
        exercise(store)
    assert client.genkit.list_collection_names() == ["genkit_sessions"]


def test_a_pymongo_database_or_async_client_is_not_taken_for_mongomock():
    import pymongo

    with pymongo.MongoClient("127.0.0.1", connect=False) as client:
        for wrong in (client.genkit, pymongo.AsyncMongoClient("127.0.0.1", connect=False)):
            with pytest.raises(sessionstore.InvalidArgumentError, match="synchronous"):
                sessionstore.MongoSessionStore(wrong)


@pytest.fixture
def mocked_aws(monkeypatch):
    """moto's in-process mock. A request that it missed would go to a closed port on loopback."""
    from moto import mock_aws

    for variable in ("AWS_ENDPOINT_URL_DYNAMODB", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    with closed_port() as port, mock_aws():
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{port.getsockname()[1]}")
        yield


@pytest.mark.backend("dynamodb")
@pytest.mark.parametrize("given", ["client", "resource", "url"])
def test_dynamodb_under_motos_in_process_mock(mocked_aws, given):
    import boto3

    source = "dynamodb://" if given == "url" else getattr(boto3, given)("dynamodb")
    with sessionstore.DynamoDbSessionStore(source, create_if_not_exists=True) as store:
        store.append("chat", [{"n": 0}])
    with open_store("dynamodb://genkit-sessions?region=us-east-1") as store:
        assert store.get_messages("chat") == [{"n": 0}]
        assert list(store.list_sessions()) == ["chat"]
