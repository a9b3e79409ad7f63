"""The Cosmos DB driver against a stand-in, behind a gateway that adds what the service does."""

import base64
import uuid
from contextlib import closing
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from azure.cosmos import CosmosClient, PartitionKey
from azure.cosmos.exceptions import CosmosResourceNotFoundError

from sessionstore import (
    CorruptDataError,
    FailedPreconditionError,
    InvalidArgumentError,
    UnavailableError,
)
from sessionstore.backends.cosmos import CosmosSessionStore
from sessionstore.backends.cosmos.driver import CosmosDriver
from sessionstore.engine.driver import Delete, Expect, Key, Put

from .cloud_cases import (
    CloudCases,
    assert_works_in_both_after_fork,
    create,
    data,
    everything_said,
    fresh_key,
    objects,
    turn,
)
from .cosmos_gateway import CosmosGateway, LaggingReplica, kind
from .gateway import closed_port, reply

pytestmark = pytest.mark.backend("cosmos")

DATABASE, CONTAINER = "driver-tests", "sessions"
KEY = base64.b64encode(b"\xfb\xef\xffa dummy key for loopback").decode()  # Has +, / and =.


def url(address, container=CONTAINER, key=KEY):
    return f"cosmos://{address}/{DATABASE}/{container}?tls=false&key={key}"


def connect(address, container=CONTAINER, timeout=30):
    return CosmosDriver(url(address, container), None, None, None, timeout)


def borrow(gateway, **settings):
    settings = {"enable_endpoint_discovery": False, **settings}
    client = CosmosClient(f"http://{gateway.address}", KEY, **settings)
    return CosmosDriver(client, None, DATABASE, CONTAINER, 30)


def refusal(status, substatus=0):
    headers = {"x-ms-substatus": substatus, "x-ms-retry-after-ms": 1}
    return reply(status, {"code": "Refused", "message": "no"}, headers)


def about_items(gateway, handle):
    gateway.handle = lambda request: (handle if kind(request) else gateway.forward)(request)


@pytest.fixture(scope="module")
def upstream(service):
    address = urlsplit(service("cosmos").url).netloc
    with closing(connect(address)) as driver:
        driver.create_schema()
    return address


@pytest.fixture
def gateway(upstream):
    with CosmosGateway(upstream) as gateway:
        yield gateway


@pytest.fixture
def driver(gateway):
    with closing(connect(gateway.address)) as driver:
        yield driver


@pytest.fixture
def store(gateway):
    with CosmosSessionStore(url(gateway.address), cache_size=0, timeout=60) as store:
        yield store


@pytest.fixture
def client(gateway):
    with CosmosClient(f"http://{gateway.address}", KEY, enable_endpoint_discovery=False) as client:
        yield client


@pytest.fixture
def items(client):
    return client.get_database_client(DATABASE).get_container_client(CONTAINER)


class TestCosmos(CloudCases):
    many = 260


@pytest.mark.parametrize(
    ("level", "reading"), [("Strong", ["read"]), ("Session", ["replace", "read"])]
)
def test_the_requests_of_a_turn(driver, gateway, level, reading):
    gateway.set_level(level)
    root, stamp = create(driver)
    gateway.requests.clear()
    driver.read([root])
    assert gateway.requests[-1].headers["x-ms-consistency-level"] == level
    driver.write(turn(root, stamp))
    assert gateway.kinds() == [*reading, "create", "replace"]


def test_a_partitions_objects_share_a_query_and_absence_takes_one(driver, gateway):
    ops = objects(75, 3000)
    driver.write(ops)
    gateway.requests.clear()
    driver.read([op.key for op in ops])
    driver.read([fresh_key()])
    assert gateway.kinds() == ["replace", "query", "replace"]


@pytest.mark.parametrize("level", ["Session", "BoundedStaleness"])
def test_reads_see_another_clients_write_despite_a_lagging_replica(driver, gateway, items, level):
    gateway.set_level(level)
    gateway.handle = LaggingReplica(gateway)
    reader = connect(gateway.address)
    for _ in range(2):
        ops = objects(3)
        keys = [op.key for op in ops]
        driver.write(ops)
        with pytest.raises(CosmosResourceNotFoundError):  # The SDK by itself misses it.
            items.read_item("o0", f"sessionstore:{keys[0].partition}")
        assert data(reader, keys[:1]) == [ops[0].data]
        assert data(reader, [keys[0]._replace(name="absent"), *keys])[1:] == [o.data for o in ops]
        assert set(reader.scan(keys[0].partition)) == set(keys)


def test_a_replica_that_cannot_catch_up_is_an_outage_and_not_absent(driver, gateway):
    root, _ = create(driver)
    about_items(gateway, lambda r: refusal(404, 1002) if kind(r) == "read" else gateway.forward(r))
    with pytest.raises(UnavailableError, match="404/1002"):
        driver.read([root])


@pytest.mark.parametrize("level", ["Eventual", "ConsistentPrefix"])
def test_weak_consistency_is_refused(driver, gateway, level):
    with pytest.raises(FailedPreconditionError, match=level):
        create(borrow(gateway, consistency_level=level))
    gateway.set_level(level)
    with pytest.raises(FailedPreconditionError, match=level):
        create(driver)


def test_multi_region_writes_are_refused(driver, gateway):
    gateway.account["enableMultipleWriteLocations"] = True
    with pytest.raises(FailedPreconditionError, match="multi-region writes"):
        create(driver)


def test_reads_and_listings_follow_pages(driver, gateway):
    ops = objects(7)
    keys = [op.key for op in ops]
    driver.write(ops)
    about_items(
        gateway,
        lambda r: gateway.forward(replace(r, headers=r.headers | {"x-ms-max-item-count": "2"})),
    )
    assert data(driver, keys) == [op.data for op in ops]
    assert set(driver.scan(keys[0].partition, "o")) == set(keys)
    assert set(driver.survey(keys[0].partition)) == set(keys)
    assert gateway.kinds().count("query") >= 12


@pytest.mark.parametrize("status", [429, 449])
def test_throttling_is_waited_out_and_a_failed_condition_stays_certain(driver, gateway, status):
    def every_other(request):
        return refusal(status) if len(gateway.kinds()) % 2 else gateway.forward(request)

    about_items(gateway, every_other)
    root, stamp = create(driver)
    assert driver.write(turn(root, stamp)) is not None
    assert driver.write(turn(root, stamp)) is None
    assert data(driver, [root]) == [b"next"]


@pytest.mark.parametrize("status", [408, 410, 429, 500, 503])
def test_passing_refusals_are_unavailable(gateway, status):
    driver = connect(gateway.address, timeout=1 if status == 429 else 30)
    about_items(gateway, lambda _: refusal(status))
    with pytest.raises(UnavailableError) as caught:
        create(driver)
    assert caught.value.may_have_landed is (status != 429)
    for use in lambda: driver.read([fresh_key()]), lambda: list(driver.survey("t")):
        with pytest.raises(UnavailableError):
            use()


def test_a_lost_reply_is_never_a_failed_condition(driver, gateway):
    for writer in driver, borrow(gateway, retry_write=3):
        gateway.once(kind, gateway.lose_reply)
        with pytest.raises(UnavailableError, match="may have landed"):
            create(writer)


def test_a_write_that_the_sdk_resent_is_never_a_failed_condition(gateway):
    region = [{"name": "here", "databaseAccountEndpoint": f"http://{gateway.address}/"}]
    gateway.account |= {"writableLocations": region, "readableLocations": region}
    driver = borrow(gateway, enable_endpoint_discovery=True)
    gateway.once(kind, lambda request: gateway.forward(request) and refusal(503))
    with pytest.raises(UnavailableError, match="may have landed"):
        create(driver)
    if gateway.kinds() == ["create"]:
        pytest.skip("this version of the SDK does not resend after a 503")
    assert gateway.kinds() == ["create", "create"]


def test_silence_times_out_after_one_attempt(gateway):
    gateway.set_level("Strong")
    driver = connect(gateway.address, timeout=4)
    root, _ = create(driver)
    gateway.handle = gateway.hang
    with pytest.raises(UnavailableError):
        driver.read([root])
    assert gateway.kinds() == ["create", "read"]


def test_a_refused_connection_wrote_nothing():
    with closed_port() as port, pytest.raises(UnavailableError, match="nothing was written"):
        create(connect(f"127.0.0.1:{port.getsockname()[1]}", timeout=1))


def test_a_callers_client_is_not_closed(client, items):
    with CosmosSessionStore(client, database_name=DATABASE, container_name=CONTAINER) as store:
        assert store.get_snapshot(session_id="absent") is None
    assert items.read()["id"] == CONTAINER


def test_a_client_that_its_owner_closed_gives_our_error(client):
    client.__exit__(None, None, None)
    with pytest.raises(FailedPreconditionError, match="closed"):
        CosmosDriver(client, None, DATABASE, CONTAINER, 30).read([fresh_key()])


def test_a_callers_client_works_after_fork(gateway):
    assert_works_in_both_after_fork(borrow(gateway))


def test_a_missing_container_says_how_to_create_it(driver, gateway):
    remedy = r"create_if_not_exists=True.*sessionstore init"
    with pytest.raises(FailedPreconditionError, match=remedy):
        connect(gateway.address, "absent").read([fresh_key()])
    root, _ = create(driver)
    about_items(gateway, lambda _: refusal(404, 1003))  # Deleted while in use.
    with pytest.raises(FailedPreconditionError, match=remedy):
        driver.read([root])


def test_a_container_of_another_shape_says_so(client, gateway):
    name = uuid.uuid4().hex
    client.get_database_client(DATABASE).create_container(name, PartitionKey("/tenant"))
    driver = connect(gateway.address, name)
    for use in driver.create_schema, lambda: create(driver):
        with pytest.raises(FailedPreconditionError, match="another shape"):
            use()


def test_other_programs_items_are_left_alone(driver, items):
    key = fresh_key()
    theirs = items.create_item({"pk": key.partition, "id": key.name})
    assert driver.read([key]) == [None]
    assert list(driver.survey(key.partition)) == []
    driver.write([Delete(key)])
    assert items.read_item(key.name, key.partition) == theirs


def test_items_are_exempt_from_the_containers_expiry(driver, items):
    key = Key(fresh_key().partition, "r")
    driver.write([Put(key, b"", Expect.ABSENT, 1)])
    assert items.read_item("r", f"sessionstore:{key.partition}")["ttl"] == -1


def test_a_damaged_item_is_not_absent(driver, items):
    key = fresh_key()
    items.create_item({"pk": f"sessionstore:{key.partition}", "id": "r", "data": "%"})
    with pytest.raises(CorruptDataError):
        driver.read([key])


def test_the_accounts_endpoint_serves_as_the_url(driver, gateway):
    root, _ = create(driver)
    names = {"database_name": DATABASE, "container_name": CONTAINER}
    with CosmosSessionStore(f"http://{gateway.address}/", credential=KEY, **names) as store:
        assert data(store.driver, [root]) == [b"first"]


def test_the_key_comes_from_the_argument_or_the_environment(gateway, monkeypatch):
    keyless = url(gateway.address, key="")
    monkeypatch.delenv("COSMOS_KEY", raising=False)
    with pytest.raises(InvalidArgumentError, match="COSMOS_KEY"):
        CosmosSessionStore(keyless)
    assert CosmosSessionStore(keyless, credential=KEY).get_snapshot(session_id="absent") is None
    monkeypatch.setenv("COSMOS_KEY", KEY + "\n")
    assert CosmosSessionStore(keyless).get_snapshot(session_id="absent") is None


def test_a_refused_key_is_permanent_and_not_repeated(store, gateway):
    about_items(gateway, lambda _: refusal(401))
    with pytest.raises(FailedPreconditionError, match="credential") as caught:
        store.get_snapshot(session_id="s")
    assert KEY not in everything_said(caught.value) + repr(store)


@pytest.mark.parametrize(
    "source",
    [
        "cosmos://127.0.0.1:1/d/c?key=hunter2",
        "cosmos://127.0.0.1:1/d/c?hunter2",
        "cosmos://127.0.0.1:1/d/c/extra?key=hunter22",
        "cosmos://127.0.0.1:1/d/c?key=hunter22&tls=maybe",
        "cosmos://127.0.0.1:port/d/c?key=hunter22",
        "cosmos://:hunter22@127.0.0.1:1/d/c",
        "cosmos:///d/c?key=hunter22",
        None,
    ],
)
def test_bad_arguments_are_refused_without_being_repeated(source):
    with pytest.raises(InvalidArgumentError) as caught:
        CosmosSessionStore(source)
    assert "hunter2" not in everything_said(caught.value)
