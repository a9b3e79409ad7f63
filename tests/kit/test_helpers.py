"""The parts of the kit that decide a verdict."""

import asyncio
import math
import os
from datetime import timedelta, timezone
from functools import partial
from operator import methodcaller
from types import SimpleNamespace

import pytest

from sessionstore import SessionSnapshot
from sessionstore_testkit.harness.compare import difference, show
from sessionstore_testkit.harness.failures import Killed, Violation, describe
from sessionstore_testkit.harness.histories import Read, Write, check_history
from sessionstore_testkit.harness.instance import Call, LocalInstance
from sessionstore_testkit.harness.kit import Kit
from sessionstore_testkit.harness.loop import Cancellation, Loop
from sessionstore_testkit.harness.pace import Pace
from sessionstore_testkit.harness.remote import Nursery, RemoteInstance
from sessionstore_testkit.harness.target import Target, redact, secrets_in
from sessionstore_testkit.harness.trace import Step
from sessionstore_testkit.run.known import KnownFailures
from sessionstore_testkit.snapshots.data import at
from sessionstore_testkit.snapshots.model import Model


@pytest.mark.parametrize(
    ("want", "got", "said"),
    [
        ({"a": [1]}, {"a": [1.0]}, "a[0] is 1.0, not 1"),
        ([1], [True], "[0] is True, not 1"),
        ({"a": None}, {}, "a is missing; the keys are []"),
        ({}, {"a": None}, "it has keys that were not saved: ['a']"),
        ([1], (1,), "the value is (1,), not [1]"),
        (math.nan, None, "the value is None, not nan"),
        ({"a": 1, "b": math.nan}, {"b": math.nan, "a": 1}, None),
        (at(0.0009), at(0).astimezone(timezone(timedelta(hours=2))), None),
    ],
)
def test_difference(want, got, said):
    assert difference(want, got) == said


def test_times_must_have_a_zone_and_the_millisecond():
    assert difference(at(0), at(0).replace(tzinfo=None))
    assert difference(at(0.001), at(0))


def test_show_is_short_and_printable():
    shown = show({"\x1b[31m\ud800": ["x" * 10**6] * 10**4})
    assert shown.isascii() and shown.isprintable() and len(shown) < 400


def write(token, began, ended, outcome="acknowledged"):
    return Write(token, outcome, Step(token, "write", began=began, ended=ended))


def read(tokens, began, ended):
    return Read(list(tokens), Step(tokens, "read", began=began, ended=ended))


@pytest.mark.parametrize(
    ("writes", "reads", "final", "anomaly"),
    [
        ([write("a", 0, 3), write("b", 1, 2)], [], "a", "'b' was acknowledged and then lost"),
        ([write("a", 0, 1)], [], "aa", "applied 2 times"),
        ([write("a", 0, 1, "refused")], [], "a", "raised ConflictError"),
        ([], [], "z", "never written"),
        ([write("a", 0, 1)], [read("", 2, 3)], "a", "stale read"),
        ([write("a", 0, 8)], [read("a", 1, 2), read("", 3, 4)], "a", "stale read"),
        ([write("a", 0, 1), write("b", 2, 3)], [], "ba", "stale read"),
        ([write("a", 0, 5), write("b", 0, 5)], [read("b", 1, 2)], "ab", "did not build on"),
    ],
)
def test_anomalies_are_found(writes, reads, final, anomaly):
    with pytest.raises(Violation, match=anomaly):
        check_history(writes, reads, read(final, 9, 10))


@pytest.mark.parametrize("final", ["ba", "bac", "bca"])
def test_overlapping_and_uncertain_writes_may_land_in_any_order(final):
    writes = [write("a", 0, 5), write("b", 1, 4), write("c", 2, 3, "unknown")]
    writes.append(write("d", 0, 1, "refused"))
    reads = [read("", 1, 3), read("b", 2, 3), read(final, 6, 7)]
    assert check_history(writes, reads, read(final, 9, 10)) is None


@pytest.mark.parametrize(
    ("parent", "seconds", "allowed"),
    [
        ("latest", 0, {"new", "sibling"}),
        ("latest", 30, {"new"}),
        ("root", 30, {"new"}),
        ("root", 20, {"new", "latest"}),
        ("root", 15, {"latest"}),
    ],
)
def test_model_allows_what_the_contract_allows(parent, seconds, allowed):
    def snapshot(name, parent, seconds):
        return SessionSnapshot(
            snapshot_id=name, session_id="s", parent_id=parent, created_at=at(seconds)
        )

    model = Model()
    for known in (("root", None, 0), ("sibling", "root", 10), ("latest", "root", 20)):
        assert model.create(snapshot(*known)) == {known[0]}
        model.settle(snapshot(*known))
    assert model.create(snapshot("new", parent, seconds)) == allowed


@pytest.mark.parametrize(("nth", "reached"), [(1, []), (2, [0]), (3, [0, 1]), (4, [0, 1, 2])])
def test_cancellation_strikes_at_the_chosen_await(nth, reached):
    passed = []

    async def save():
        for step in range(3):
            await asyncio.sleep(0.001 * step)
            passed.append(step)
        return "saved"

    cancellation = Cancellation(nth)
    assert asyncio.run(cancellation(save())) == ("saved" if nth == 4 else None)
    assert (passed, cancellation.happened) == (reached, nth < 4)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("redis://:s3cret@host/0", "redis://:***@host/0"),
        ("mysql://me:p@ss/w%40rd@host/db", "mysql://me:***@host/db"),
        ("cosmos://host/a/b?tls=false&key=abc%3D", "cosmos://host/a/b?tls=false&key=***"),
        ("dsn=host=db password=s3cret port=1", "dsn=host=db password=*** port=1"),
        ("sqlite:///a.db", "sqlite:///a.db"),
    ],
)
def test_secrets_are_blanked_out(text, shown):
    assert redact(text, secrets_in(text)) == shown


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("password", "ab&hunter2", "***"),
        ("api_key", "ab;hunter2", "***"),
        ("private_key_pem", "ab  hunter2", "***"),
        ("url", "db://me:hunter2@db/x", "db://me:***@db/x"),
        ("key_prefix", "messages", "messages"),
        ("partition_key", "session", "session"),
        ("max_tokens", 100, "100"),
    ],
)
def test_an_argument_is_blanked_out_whole_if_it_is_secret(name, value, shown):
    target = Target("spec", "name", dict, {name: value})
    assert target.redact(f"given {value}") == f"given {shown}"
    assert target.redact(describe(OSError(value))) == f"OSError: {shown}"


def test_an_advisory_holds_no_password(tmp_path):
    target = Target("spec", "name", dict, {"url": "db://me:hunter2@db/x"})
    kit = Kit(SimpleNamespace(target=target, profile=None, pace=None, seed=0), tmp_path)
    kit.advise("It refuses", "busy: db://me:hunter2@db/x")
    assert kit.advisories == {"It refuses": ["'busy: db://me:***@db/x'"]}


def test_known_failure_may_name_one_store(tmp_path):
    path = tmp_path / "known.txt"
    path.write_text("sessionstore::a::b[Mine]  # too slow\n")
    known = KnownFailures.read(path, {"a::b"})
    assert (known.reason("a::b", "Mine"), known.reason("a::b", "Yours")) == ("too slow", None)


@pytest.mark.parametrize(("line", "said"), [("a::bb", "then a reason"), ("a::c why", "no rule")])
def test_known_failure_needs_a_rule_and_a_reason(tmp_path, line, said):
    path = tmp_path / "known.txt"
    path.write_text(line)
    with pytest.raises(pytest.UsageError, match=f"known.txt:1: .*{said}"):
        KnownFailures.read(path, {"a::bb"})


def test_half_a_message_from_a_dead_peer_does_not_reach_the_next_process():
    nursery = Nursery()
    try:
        with nursery.connect() as connection:
            os.write(connection.fileno(), b"\x00\x00\x01\x00half")
        plain = partial(LocalInstance, dict, dict, Loop, False)
        doomed = RemoteInstance(nursery, plain)
        with pytest.raises(Killed):
            doomed.die_in(0)
            while True:
                doomed.perform(Call(methodcaller("get", "x" * 50_000)))
        assert RemoteInstance(nursery, plain).perform(Call(methodcaller("get", "a", 7))) == 7
    finally:
        nursery.close()


def test_after_two_missed_events_the_wait_goes_by_those_that_came():
    pace = Pace(timeout=15)
    pace.missed_events = 1
    assert pace.event_deadline(poll_interval=2) > 4
    pace.missed_events = 2
    assert pace.event_deadline(poll_interval=2) < 1
    pace.slowest_event = 1.5
    assert pace.event_deadline(poll_interval=2) > 4
