"""The Firestore driver, on a channel that asserts the service's limits and adds its faults."""

import re
import threading
import uuid
from contextlib import closing

import grpc
import pytest
from google.auth.credentials import AnonymousCredentials
from google.cloud import firestore
from google.cloud.firestore_v1.services.firestore.transports import FirestoreGrpcTransport

from sessionstore import (
    CorruptDataError,
    FailedPreconditionError,
    InvalidArgumentError,
    UnavailableError,
)
from sessionstore.backends.firestore import FirestoreSessionStore
from sessionstore.backends.firestore.driver import FirestoreDriver
from sessionstore.engine.driver import Delete, Expect, Put

from .cloud_cases import (
    CloudCases,
    assert_works_in_both_after_fork,
    create,
    data,
    fresh_key,
    objects,
    turn,
)
from .gateway import closed_port

PROJECT, COLLECTION = "demo-driver-tests", "sessions"
TIMEOUT = 47
Code = grpc.StatusCode


class Refusal(grpc.RpcError):
    def __init__(self, code, details=""):
        self.code, self.details = lambda: code, lambda: details

    def result(self):
        raise self


def check_limits(method, request):
    assert request.ByteSize() <= 4 << 20  # The emulator's limit; the service's is 10 MiB.
    if method == "Commit":
        assert len(request.writes) <= 500
        for write in request.writes:
            assert write.update.ByteSize() <= (1 << 20) - 1024
            name = (write.delete or write.update.name).split(f"/{COLLECTION}/")[1]
            assert re.fullmatch(r"(?!__.*__$)[^/]{1,1500}", name)
            # Each field is one index entry, cut at 1,500 bytes: no map or array multiplies them.
            kinds = {value.WhichOneof("value_type") for value in write.update.fields.values()}
            assert kinds <= {"bytes_value", "integer_value", "string_value"}
    if method == "RunQuery":  # Anything but names in ascending order may need an index.
        query = request.structured_query
        terms = [entry.field_filter for entry in query.where.composite_filter.filters]
        assert {term.field.field_path for term in [*terms, *query.order_by]} == {"__name__"}
        assert all(order.direction == 1 for order in query.order_by)


class Wire(
    grpc.UnaryUnaryClientInterceptor,
    grpc.UnaryStreamClientInterceptor,
    grpc.StreamStreamClientInterceptor,
):
    """Records each call, and lets `self.answer` make it or not."""

    def __init__(self):
        self.methods = []
        self.streams = []
        self.answer = lambda call: call()

    def intercept_unary_unary(self, proceed, details, request):
        self.methods.append(details.method.rpartition("/")[2])
        if details.timeout == TIMEOUT:  # The driver's calls, and not the tests' own.
            check_limits(self.methods[-1], type(request).pb(request))
        return self.answer(lambda: proceed(details, request))

    intercept_unary_stream = intercept_unary_unary

    def intercept_stream_stream(self, proceed, details, requests):
        self.streams.append(proceed(details, requests))
        return self.streams[-1]

    def refuse(self, code, details=""):
        def answer(_):
            raise Refusal(code, details)

        self.answer = answer


def url(address):
    return f"firestore://{PROJECT}/{COLLECTION}?emulator_host={address}"


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(name, marks=pytest.mark.backend(name))
        for name in ("firestore", "firestore-standin")
    ],
)
def address(request, service):
    return service(request.param).url.partition("emulator_host=")[2].partition("&")[0]


@pytest.fixture
def wire(monkeypatch):
    wire, connect = Wire(), grpc.insecure_channel
    monkeypatch.setattr(
        grpc, "insecure_channel", lambda *a, **k: grpc.intercept_channel(connect(*a, **k), wire)
    )
    return wire


@pytest.fixture
def driver(address, wire):
    with closing(FirestoreDriver(url(address), None, TIMEOUT)) as driver:
        yield driver


@pytest.fixture
def store(address, wire):
    with FirestoreSessionStore(url(address), cache_size=0, timeout=TIMEOUT) as store:
        yield store


@pytest.fixture
def client(address, monkeypatch):
    monkeypatch.setenv("FIRESTORE_EMULATOR_HOST", address)
    return firestore.Client(PROJECT, AnonymousCredentials())


class TestFirestore(CloudCases):
    many = 1100


def test_a_turn_is_one_read_and_one_commit(driver, wire):
    root, stamp = create(driver)
    wire.methods.clear()
    driver.read([root, fresh_key()])
    driver.write([*objects(2), *turn(root, stamp)])
    assert wire.methods == ["BatchGetDocuments", "Commit"]


def test_rewriting_the_same_bytes_changes_the_stamp(driver):
    root, stamp = create(driver)
    assert driver.write([Put(root, b"first", stamp, 2)]) is not None
    assert driver.write([Put(root, b"late", stamp, 3)]) is None


def test_a_read_that_is_cut_short_asks_for_the_rest(driver, wire):
    def two_then_cut(call):
        yield from list(call())[:2]
        raise Refusal(Code.DEADLINE_EXCEEDED)

    ops = objects(5)
    driver.write(ops)
    wire.answer = two_then_cut
    assert data(driver, [op.key for op in ops]) == [op.data for op in ops]
    with pytest.raises(UnavailableError):
        list(driver.scan(ops[0].key.partition))


@pytest.mark.parametrize("code", [Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED, Code.INTERNAL])
def test_an_unanswered_commit_may_have_landed_and_is_not_resent(driver, wire, code):
    wire.refuse(code)
    with pytest.raises(UnavailableError, match=f"{code.name}.*may have landed"):
        create(driver)
    assert wire.methods == ["Commit"]
    with pytest.raises(UnavailableError, match="nothing was written"):
        driver.read([fresh_key()])


@pytest.mark.parametrize("code", [Code.RESOURCE_EXHAUSTED, Code.ABORTED])
def test_throttling_is_waited_out_until_the_timeout(driver, wire, address, code):
    def every_other(call):
        if len(wire.methods) % 2:
            raise Refusal(code)
        return call()

    wire.answer = every_other
    assert data(driver, [create(driver)[0]]) == [b"first"]
    wire.refuse(code)
    with pytest.raises(UnavailableError, match=r"throttling.*nothing was written"):
        create(FirestoreDriver(url(address), None, 0.2))


@pytest.mark.parametrize(
    ("code", "details"),
    [
        (Code.NOT_FOUND, "The database (default) does not exist for project p"),
        (Code.FAILED_PRECONDITION, "This API is not available for Firestore in Datastore Mode"),
        (Code.PERMISSION_DENIED, "Missing or insufficient permissions."),
    ],
)
def test_a_set_up_fault_is_neither_a_conflict_nor_absence(driver, wire, code, details):
    wire.refuse(code, details)
    for use in lambda: create(driver), lambda: driver.read([fresh_key()]):
        with pytest.raises(FailedPreconditionError, match=re.escape(details)):
            use()


def test_subscribers_share_one_stream_which_reopens(driver, wire):
    roots = dict(create(driver) for _ in range(3))
    wakes = {root: threading.Semaphore(0) for root in roots}
    cancels = [driver.subscribe(root, wakes[root].release) for root in roots]

    def assert_each_hears_a_write(version):
        for root, woken in wakes.items():
            while woken.acquire(timeout=0.1):
                pass
            driver.write([Put(root, b"changed", Expect.ANYTHING, version, notify=True)])
            assert woken.acquire(timeout=30)

    assert_each_hears_a_write(2)
    assert len(wire.streams) == 1
    wire.streams[0].cancel()
    assert_each_hears_a_write(3)
    assert len(wire.streams) == 2

    ended = threading.Event()
    wire.streams[1].add_callback(ended.set)
    for cancel in cancels:
        cancel()
    assert ended.wait(30)


def test_a_callers_client_is_used_and_not_closed(driver, client):
    root, _ = create(driver)
    with closing(FirestoreDriver(client, COLLECTION, TIMEOUT)) as borrower:
        assert data(borrower, [root]) == [b"first"]
    assert client.document(COLLECTION, f"sessionstore:{root.partition}:r").get().exists


def test_a_callers_client_works_after_a_fork_while_listening(client, capfd):
    driver = FirestoreDriver(client, COLLECTION, TIMEOUT)
    woken = threading.Semaphore(0)
    cancel = driver.subscribe(create(driver)[0], woken.release)
    assert all(woken.acquire(timeout=30) for _ in range(2))  # The second comes from the stream.
    assert_works_in_both_after_fork(driver)
    cancel()
    assert "skipping fork() handlers" not in capfd.readouterr().err


def test_a_forked_child_keeps_a_callers_endpoint_and_credentials(address, monkeypatch):
    monkeypatch.delenv("FIRESTORE_EMULATOR_HOST", raising=False)
    with closed_port() as port:
        endpoint = f"127.0.0.1:{port.getsockname()[1]}"
        credentials, channels, connect = (
            AnonymousCredentials(),
            [],
            FirestoreGrpcTransport.create_channel,
        )

        def spy(host, **options):
            channels.append((host, options["credentials"]))
            assert channels == [(endpoint, credentials)]
            return connect(host, **options)

        monkeypatch.setattr(FirestoreGrpcTransport, "create_channel", spy)
        client = firestore.Client(PROJECT, credentials, client_options={"api_endpoint": endpoint})
        driver = FirestoreDriver(client, COLLECTION, TIMEOUT)
        driver.after_fork()
        with pytest.raises(UnavailableError):
            driver.read([fresh_key()])
    assert channels


def test_the_emulator_comes_from_the_url_or_else_the_environment(address, monkeypatch):
    monkeypatch.setenv("FIRESTORE_EMULATOR_HOST", address)
    assert FirestoreDriver(f"firestore://{PROJECT}", None, TIMEOUT).read([fresh_key()]) == [None]
    with closed_port() as port, pytest.raises(UnavailableError):
        FirestoreDriver(url(f"127.0.0.1:{port.getsockname()[1]}"), None, 5).read([fresh_key()])


def test_databases_are_separate(driver, address):
    root, _ = create(driver)
    other = FirestoreDriver(f"{url(address)}&database=d{uuid.uuid4().hex}", None, TIMEOUT)
    assert other.read([root]) == [None]


def test_other_programs_documents_are_left_alone(driver, client):
    key = fresh_key()
    theirs = [
        client.document(COLLECTION, f"{key.partition}:r"),
        client.document(COLLECTION, f"sessionstore:{key.partition}:r", COLLECTION, "nested"),
    ]
    for document in theirs:
        document.set({"theirs": True})
    assert driver.read([key]) == [None]
    assert list(driver.survey(key.partition)) == []
    driver.write([Delete(key)])
    assert all(document.get().exists for document in theirs)


def test_a_damaged_document_is_not_absent(driver, client):
    key = fresh_key()
    client.document(COLLECTION, f"sessionstore:{key.partition}:r").set({"version": 1})
    with pytest.raises(CorruptDataError):
        driver.read([key])


@pytest.mark.backend("firestore")
@pytest.mark.parametrize(
    "source", ["firestore:///c", "firestore://p/a/b", "firestore://p/a%2Fb", "firestore://p?x=1", 3]
)
def test_bad_arguments_are_refused(source):
    with pytest.raises(InvalidArgumentError):
        FirestoreSessionStore(source)
