"""Remembered runs of messages give what LangGraph's serialiser alone would."""

import enum
import itertools
from datetime import UTC, datetime
from fractions import Fraction

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.serde.types import _DeltaSnapshot
from pydantic import PrivateAttr

from sessionstore.integrations.langgraph.message_lists import CLASSES
from sessionstore.integrations.langgraph.records import Codec
from sessionstore.integrations.rebuilding import RUN, Memo
from tests.integrations.support import OFTEN, assert_separate

SERDE = JsonPlusSerializer(pickle_fallback=True)
COUNT = 2 * RUN + 3


class Colour(enum.StrEnum):
    RED = "red"


class Numbered(HumanMessage):
    _number: int = PrivateAttr(default_factory=itertools.count().__next__)


def chat(count=COUNT):
    kinds = [
        lambda n: HumanMessage([{"type": "text", "text": f"question {n}"}], unknown=[n]),
        lambda n: AIMessage("", tool_calls=[{"name": "f", "args": {"a": [n]}, "id": "c"}]),
        lambda n: ToolMessage("é\0", tool_call_id="c", artifact={n: b"\xff"}),
        lambda n: SystemMessage("x" * 300 * n),
    ]
    return [kinds[n % 4](n) for n in range(count)]


def states(messages):
    return [repr((type(m), vars(m), m.model_extra, sorted(m.model_fields_set))) for m in messages]


@pytest.fixture
def codec():
    return Codec(SERDE, Memo(2**24, CLASSES))


@pytest.mark.parametrize("count", [0, 15, 16, RUN - 1, RUN, RUN + 1, 2 * RUN, COUNT])
def test_bytes_and_objects_are_the_serialisers_own(codec, count):
    messages = chat(count)
    blob = SERDE.dumps_typed(messages)
    assert [codec.dumps(messages) for _ in range(OFTEN)] == [blob] * OFTEN
    reads = [codec.loads(blob) for _ in range(OFTEN)]
    assert list(map(states, reads)) == [states(SERDE.loads_typed(blob))] * OFTEN
    assert_separate([messages, *reads])


def test_only_the_newest_messages_are_worked_through(codec, monkeypatch):
    messages, seen = chat(), []
    for _ in range(OFTEN):
        codec.loads(codec.dumps(messages))
    dump, load = SERDE.dumps_typed, SERDE.loads_typed
    monkeypatch.setattr(SERDE, "dumps_typed", lambda value: seen.append(value) or dump(value))
    monkeypatch.setattr(SERDE, "loads_typed", lambda blob: seen.append(load(blob)) or seen[-1])
    assert codec.loads(codec.dumps(messages)) == messages
    assert seen == [messages[-3:]] * 2


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (1, 2),
        (1, True),
        (1, 1.0),
        (0.0, -0.0),
        ("a", b"a"),
        ("a", "\ud800"),
        ("red", Colour.RED),
        ([1], (1,)),
        ([1], {1}),
        ({1: 1}, {"1": 1}),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        (None, datetime(2026, 1, 1, tzinfo=UTC)),
        (1, 2**70),
        (1, Fraction(1, 3)),
    ],
    ids=ascii,
)
@pytest.mark.parametrize("field", ["additional_kwargs", "model_extra"])
def test_an_edit_in_place_is_noticed(codec, field, before, after):
    messages = chat()
    for value in [before] * OFTEN + [after] * OFTEN:
        getattr(messages[5], field)["value"] = value
        blob = codec.dumps(messages)
        assert blob == SERDE.dumps_typed(messages)
        assert states(codec.loads(blob)) == states(SERDE.loads_typed(blob))


def test_a_users_class_is_built_every_time(codec):
    blob = codec.dumps([Numbered("hello")] * RUN)
    numbers = [message._number for _ in range(OFTEN) for message in codec.loads(blob)]
    assert len(set(numbers)) == OFTEN * RUN


def test_serialisers_that_allow_different_types_share_nothing():
    memo, messages = Memo(2**24, CLASSES), [HumanMessage("a", colour=Colour.RED)] * RUN
    blob = SERDE.dumps_typed(messages)
    for allowed, kind in [([Colour], Colour), (None, str)]:
        codec = Codec(JsonPlusSerializer(allowed_msgpack_modules=allowed), memo)
        assert {type(codec.loads(blob)[0].colour) for _ in range(OFTEN)} == {kind}


@pytest.mark.parametrize("odd", [[], [None], [b"raw"], [{"a": 1}]])
def test_a_delta_channels_snapshot_and_writes(codec, odd):
    messages = chat()
    snapshot, writes = _DeltaSnapshot(messages), [*odd, *([message] for message in messages)]
    blobs = list(map(codec.dumps, writes))
    reads = [[codec.loads(codec.dumps(snapshot)), codec.loads_each(blobs)] for _ in range(OFTEN)]
    assert reads == [[snapshot, writes]] * OFTEN
    assert {type(read[0]) for read in reads} == {_DeltaSnapshot}
    assert_separate(reads)
