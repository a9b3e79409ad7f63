"""The DynamoDB driver against moto, behind a gateway that adds the service's limits and faults."""

import base64
import json
import uuid
from contextlib import closing
from dataclasses import replace

import boto3
import pytest
from botocore.config import Config

from sessionstore import (
    CorruptDataError,
    FailedPreconditionError,
    InvalidArgumentError,
    UnavailableError,
)
from sessionstore.backends.dynamodb import DynamoDbSessionStore
from sessionstore.backends.dynamodb.driver import DynamoDbDriver
from sessionstore.engine.driver import Expect, Key, Put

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
from .gateway import Gateway, closed_port, reply

pytestmark = pytest.mark.backend("dynamodb")

TABLE = "driver-Tests"
LOGIN = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy/secret+key"}


def operation(request):
    return request.headers["x-amz-target"].partition(".")[2]


def refusal(code, status=400, message=""):
    return reply(status, {"__type": f"com.amazonaws.dynamodb.v20120810#{code}", "message": message})


def check_item(item):
    sizes = {
        name: len(base64.b64decode(value) if kind == "B" else value.encode())
        for name, typed in item.items()
        for kind, value in typed.items()
    }
    assert sum(sizes.values()) + sum(map(len, sizes)) <= 400 * 1024
    assert 0 < sizes["pk"] <= 2048
    assert 0 < sizes["sk"] <= 1024


class DynamoGateway(Gateway):
    def passes_unseen(self, request):
        return operation(request) == "DescribeTable"

    def check(self, request):
        body, name = request.json, operation(request)
        assert len(request.body) <= 16_000_000
        for batch in body.get("RequestItems", {}).values():
            if name == "BatchGetItem":
                assert 0 < len(batch["Keys"]) <= 100
                assert batch["ConsistentRead"]
            else:
                assert 0 < len(batch) <= 25
                for entry in batch:
                    check_item(entry.get("PutRequest", {}).get("Item") or key_of(entry))
        if name == "PutItem":
            check_item(body["Item"])
        if name in ("Query", "Scan"):
            assert body["ConsistentRead"]

    def rewritten(self, request, **changes):
        return self.forward(replace(request, body=json.dumps(request.json | changes).encode()))

    def process(self, request, count):
        """Serve `count` entries of a batch, and hand the rest back as unprocessed."""
        batch, reading = request.json["RequestItems"][TABLE], operation(request) == "BatchGetItem"
        entries = batch["Keys"] if reading else batch
        done, left = (
            {TABLE: {**batch, "Keys": part} if reading else part} if part else {}
            for part in (entries[:count], entries[count:])
        )
        body = self.rewritten(request, RequestItems=done).json if done else {"Responses": {}}
        return reply(200, body | {"UnprocessedKeys" if reading else "UnprocessedItems": left})


def key_of(entry):
    return entry["DeleteRequest"]["Key"]


def url(address, table=TABLE):
    login = "&".join(f"{name}={value}" for name, value in LOGIN.items())
    return f"dynamodb://{table}?region=us-east-1&endpoint_url=http://{address}&{login}"


@pytest.fixture(scope="module")
def upstream(service):
    address = service("dynamodb").url.partition("endpoint_url=http://")[2].partition("&")[0]
    with closing(DynamoDbDriver(url(address), None, 30)) as driver:
        driver.create_schema()
    return address


@pytest.fixture
def gateway(upstream):
    with DynamoGateway(upstream) as gateway:
        yield gateway


@pytest.fixture
def driver(gateway):
    with closing(DynamoDbDriver(url(gateway.address), None, 30)) as driver:
        yield driver


@pytest.fixture
def store(gateway):
    with DynamoDbSessionStore(url(gateway.address), cache_size=0, timeout=60) as store:
        yield store


@pytest.fixture(scope="module")
def session():
    return boto3.Session(region_name="us-east-1", **LOGIN)


@pytest.fixture
def resource(session, gateway):
    config = Config(retries={"mode": "legacy", "max_attempts": 2})
    return session.resource("dynamodb", endpoint_url=f"http://{gateway.address}", config=config)


class TestDynamoDb(CloudCases):
    many = 130


def test_a_turn_is_one_read_and_two_writes(driver, gateway):
    root, stamp = create(driver)
    gateway.requests.clear()
    driver.read([root, fresh_key()])
    driver.write(turn(root, stamp))
    assert list(map(operation, gateway.requests)) == ["BatchGetItem", "PutItem", "PutItem"]


def test_unprocessed_keys_and_items_are_sent_again(driver, gateway):
    gateway.handle = lambda request: gateway.process(request, 3)
    ops = objects(10)
    driver.write(ops)
    assert data(driver, [op.key for op in ops]) == [op.data for op in ops]
    assert len(gateway.requests) == 8


def test_keys_that_stay_unprocessed_are_an_outage_and_not_absent(gateway):
    gateway.handle = lambda request: gateway.process(request, 0)
    driver = DynamoDbDriver(url(gateway.address), None, 1)
    with pytest.raises(UnavailableError, match="throttling"):
        driver.read([fresh_key()])
    with pytest.raises(UnavailableError, match="throttling"):
        driver.write(objects(2))


def test_listings_follow_pages_even_empty_ones(driver, gateway):
    ops = objects(7)
    driver.write(ops)
    keys = {op.key for op in ops}
    gateway.handle = lambda request: gateway.rewritten(request, Limit=2)
    assert set(driver.scan(ops[0].key.partition, "o")) == keys
    assert sum(operation(request) == "Query" for request in gateway.requests) >= 4

    before_all = {"pk": {"S": "!"}, "sk": {"S": "!"}}
    gateway.once(bool, lambda _: reply(200, {"Items": [], "LastEvaluatedKey": before_all}))
    assert set(driver.survey(ops[0].key.partition)) == keys


@pytest.mark.parametrize("code", ["ProvisionedThroughputExceededException", "RequestLimitExceeded"])
def test_lasting_throttling_wrote_nothing(gateway, code):
    gateway.handle = lambda _: refusal(code)
    with pytest.raises(UnavailableError, match=f"{code}.*nothing was written"):
        create(DynamoDbDriver(url(gateway.address), None, 1))


def test_a_server_error_may_have_landed_and_is_not_resent(driver, gateway):
    gateway.handle = lambda _: refusal("InternalServerError", 500)
    with pytest.raises(UnavailableError, match="may have landed"):
        create(driver)
    assert len(gateway.requests) == 1


def test_lasting_throttling_half_way_through_a_write_may_have_landed(driver, gateway):
    ops = turn(*create(driver))
    gateway.handle = lambda r: (
        refusal("ThrottlingException") if b":seen" in r.body else gateway.forward(r)
    )
    with pytest.raises(UnavailableError, match="may have landed"):
        DynamoDbDriver(url(gateway.address), None, 1).write(ops)


def test_the_store_rides_out_throttling(store, gateway):
    def every_other(request):
        throttle = len(gateway.requests) % 2 == 0
        return refusal("ThrottlingException") if throttle else gateway.forward(request)

    session = uuid.uuid4().hex
    store.append(session, [{"n": 0}])
    gateway.handle = every_other
    for n in range(1, 4):
        store.append(session, [{"n": n}])
    assert store.get_messages(session) == [{"n": n} for n in range(4)]


@pytest.mark.parametrize("retrying", [False, True])
def test_a_lost_reply_is_never_a_failed_condition(driver, resource, gateway, retrying):
    if retrying:
        driver = DynamoDbDriver(resource, TABLE, 30)
    gateway.once(bool, gateway.lose_reply)
    with pytest.raises(UnavailableError, match="may have landed"):
        create(driver)
    assert len(gateway.requests) == 1 + retrying


def test_silence_times_out_after_one_attempt(gateway):
    gateway.handle = gateway.hang
    with pytest.raises(UnavailableError, match="ReadTimeout"):
        DynamoDbDriver(url(gateway.address), None, 1).read([fresh_key()])
    assert len(gateway.requests) == 1


def test_a_refused_connection_wrote_nothing():
    with closed_port() as port, pytest.raises(UnavailableError, match="nothing was written"):
        create(DynamoDbDriver(url(f"127.0.0.1:{port.getsockname()[1]}"), None, 5))


@pytest.mark.parametrize("kind", ["client", "resource", "its client", "table"])
def test_a_callers_client_writes_the_same_items(driver, session, resource, gateway, kind):
    given = {
        "client": session.client("dynamodb", endpoint_url=f"http://{gateway.address}"),
        "resource": resource,
        "its client": resource.meta.client,
        "table": resource.Table(TABLE),
    }[kind]
    borrower = DynamoDbDriver(given, None if kind == "table" else TABLE, 30)
    root, stamp = create(driver)
    extra = Put(Key(root.partition, "o1"), b"\0", Expect.ANYTHING, 1)
    assert borrower.write([extra, *turn(root, stamp)])[-1] == 2
    assert borrower.read([root, extra.key]) == driver.read([root, extra.key])
    assert data(driver, [root, extra.key]) == [b"next", b"\0"]
    assert set(borrower.scan(root.partition)) == {root, extra.key}


def test_a_callers_client_is_not_closed(resource, monkeypatch):
    monkeypatch.setattr(resource.meta.client, "close", lambda: pytest.fail("closed"))
    with DynamoDbSessionStore(resource, table_name=TABLE) as store:
        assert store.get_snapshot(session_id="absent") is None


def test_a_callers_client_works_after_fork(resource):
    assert_works_in_both_after_fork(DynamoDbDriver(resource, TABLE, 30))


def test_a_missing_table_says_how_to_create_it(gateway):
    store = DynamoDbSessionStore(url(gateway.address, "absent"))
    with pytest.raises(FailedPreconditionError, match=r"create_if_not_exists=True.*store init"):
        store.get_snapshot(session_id="s")


def test_a_table_of_another_shape_says_so(resource, gateway):
    name = uuid.uuid4().hex
    resource.create_table(
        TableName=name,
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    )
    driver = DynamoDbDriver(url(gateway.address, name), None, 30)
    for use in (
        driver.create_schema,
        lambda: create(driver),
        lambda: driver.read([fresh_key()]),
        lambda: list(driver.scan("p")),
        lambda: list(driver.survey("p")),
    ):
        with pytest.raises(FailedPreconditionError, match="another shape"):
            use()


def test_other_programs_items_are_left_alone(driver, resource):
    key, table = fresh_key(), resource.Table(TABLE)
    theirs = {"pk": key.partition, "sk": key.name}
    table.put_item(Item=theirs)
    assert driver.read([key]) == [None]
    assert list(driver.survey(key.partition)) == []
    driver.write([Put(key, b"ours", Expect.ANYTHING, 1)])
    assert table.get_item(Key=theirs)["Item"] == theirs


@pytest.mark.parametrize("fields", [{}, {"data": "text", "version": 1}, {"data": 9, "version": 1}])
def test_a_damaged_item_is_not_absent(driver, resource, fields):
    key = fresh_key()
    resource.Table(TABLE).put_item(Item={"pk": f"sessionstore:{key.partition}", "sk": "r"} | fields)
    with pytest.raises(CorruptDataError):
        driver.read([key])


def test_a_malformed_endpoint_is_reported_without_its_password():
    with pytest.raises(FailedPreconditionError, match="Invalid endpoint") as caught:
        DynamoDbDriver(url("me:hunter2@"), None, 1).read([fresh_key()])
    assert "hunter2" not in everything_said(caught.value)


def test_refused_credentials_are_permanent_and_not_repeated(driver, gateway):
    gateway.handle = lambda _: refusal("InvalidSignatureException", message="token:hunter2")
    with pytest.raises(FailedPreconditionError, match="InvalidSignature") as caught:
        driver.read([fresh_key()])
    assert "hunter2" not in everything_said(caught.value)


@pytest.mark.parametrize(
    ("source", "table_name"),
    [
        ("dynamodb://t?regoin=hunter2", None),
        ("dynamodb://me:hunter2@t", None),
        ("dynamodb://t/hunter2", None),
        ("dynamodb://[hunter2", None),
        ("redis://t", None),
        ("dynamodb://one", "other"),
        ("dynamodb://", ""),
        (object(), None),
    ],
)
def test_bad_arguments_are_refused_without_being_repeated(source, table_name):
    with pytest.raises(InvalidArgumentError) as caught:
        DynamoDbSessionStore(source, table_name=table_name)
    assert "hunter2" not in everything_said(caught.value)
