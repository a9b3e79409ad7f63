"""Events are stored whole, and in the order in which they were appended."""

import time
from collections.abc import Sequence
from copy import deepcopy
from functools import partial

from sessionstore_testkit.bridges.adk.client import Bench, texts
from sessionstore_testkit.bridges.adk.port import text_of
from sessionstore_testkit.bridges.adk.samples import dumped, event_fields
from sessionstore_testkit.harness.compare import require_same
from sessionstore_testkit.harness.failures import require
from sessionstore_testkit.harness.roundtrip import check_in_bulk
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.specimens import Fields


@rule(cause="The override does not call the base class's `append_event`, or calls it twice.")
def test_session_object_is_updated(kit: Bench) -> None:
    """`append_event` gives the event back, and adds it and its delta to the object passed in."""
    session = kit.store.create(kit.store.new_key(), {"a": 1})
    for text in ("one", "two"):
        given = kit.store.append(session, text, {"b": text, "app:c": 1})
        require(given and text_of(given) == text, "append_event did not give the event back.")
    require_same(
        {"events": ["one", "two"], "state": {"a": 1, "b": "two", "app:c": 1}},
        {"events": texts(session), "state": dict(session.state)},
        "The session object was not brought up to date",
    )


@rule(cause="The override stores the event without looking at `event.partial`.")
def test_partial_events(kit: Bench) -> None:
    """A partial event, a piece of a streamed answer, is not stored, nor is its delta."""
    key = kit.store.new_key()
    session = kit.store.create(key)
    kit.store.append(session, "Hel", {"a": 1, "app:a": 1}, partial=True)
    kit.store.append(session, "Hello", partial=False)
    kit.store.expect_events(key, ["Hello"], "Only the whole event must be stored")
    kit.store.expect_state(key, {}, "A partial event changed the state")


@rule(cause="Only some fields have columns, or bytes and sets are not written as ADK writes them.")
def test_every_field_is_kept(kit: Bench) -> None:
    """An event keeps every field that the installed ADK gives to an `Event`, its `EventActions` or
    a `Part`, even if it has no content."""
    check_in_bulk(kit, event_fields(), partial(_round_trip, kit))


def _round_trip(kit: Bench, events: Sequence[Fields]) -> None:
    key, now = kit.store.new_key(), int(time.time()) + 1.25
    session = kit.store.create(key)
    want = [
        dumped(kit.store.append(session, "", role="agent", timestamp=now + n, **deepcopy(fields)))
        for n, fields in enumerate(events)
    ]
    got = list(map(dumped, kit.store.existing(key).events))
    require_same({"events": want}, {"events": got}, "An event came back changed")


@rule(cause="Events are sorted by timestamp or id. Sort by a sequence number that the store gives.")
def test_order_with_equal_timestamps(kit: Bench) -> None:
    """Events with one timestamp, as a coarse clock gives them, reload in the order appended."""
    _check_order(kit, [0] * 5)


@rule(
    cause="Events are sorted by timestamp, or a filter takes them to be. Sort by a sequence number "
    "that the store gives."
)
def test_order_when_the_clock_steps_back(kit: Bench) -> None:
    """An event is stamped when it is made, not when it is appended, so a later one can have an
    earlier time. Events still reload in the order appended, and `after_timestamp` finds all that
    it should."""
    _check_order(kit, [0.5, 0.75, 0.25, 1, 0])


def _check_order(kit: Bench, offsets: list[float]) -> None:
    key, now = kit.store.new_key(), int(time.time()) + 2
    session, said = kit.store.create(key), ["m1", "z2", "b3", "y4", "a5"]
    for text, offset in zip(said, offsets, strict=True):
        kit.store.append(session, text, timestamp=now + offset, id=text + kit.suffix)
    kit.store.expect_events(key, said, "Events reload in another order")
    kit.store.expect_events(key, said[-2:], "These are not the last two", num_recent_events=2)
    since = [text for text, offset in zip(said, offsets, strict=True) if offset >= offsets[0]]
    happened = "The filter must look at the time of each event"
    kit.store.expect_events(key, since, happened, after_timestamp=now + offsets[0])


@rule(cause="The comparison is `>`, one filter hides the other, or state is rebuilt from events.")
def test_filters(kit: Bench) -> None:
    """`after_timestamp` keeps the events at or after that time, and combines with
    `num_recent_events`. Neither changes the state, and appending through a filtered session loses
    no earlier event."""
    store, key, now = kit.store, kit.store.new_key(), int(time.time()) + 2
    session, said = store.create(key), ["m1", "z2", "b3", "y4"]
    for number, text in enumerate(said):
        store.append(session, text, {text: 1}, timestamp=now + number)
    cases: list[tuple[int, dict[str, float]]] = [
        (1, {"after_timestamp": now + 1}),
        (4, {"after_timestamp": now + 9}),
        (2, {"after_timestamp": now + 1, "num_recent_events": 2}),
        (3, {"after_timestamp": now + 2.5, "num_recent_events": 3}),
    ]
    for first, config in cases:
        with kit.trace.aside():
            store.expect_events(key, said[first:], "The filter gives the wrong events", **config)
    recent = store.existing(key, num_recent_events=1)
    require_same(
        {"state": dict.fromkeys(said, 1)}, {"state": dict(recent.state)}, "A filter cut the state"
    )
    store.append(recent, "a5", called="that session", timestamp=now + 5)
    store.expect_events(key, [*said, "a5"], "Appending to a filtered session lost events")
