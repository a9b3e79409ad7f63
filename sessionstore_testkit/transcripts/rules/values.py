"""Messages come back exactly. What the framework's own serialisation alters is not tried."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from sessionstore_testkit.harness import corpus
from sessionstore_testkit.harness.explore import explore
from sessionstore_testkit.harness.failures import refusal
from sessionstore_testkit.harness.kit import Kit
from sessionstore_testkit.harness.roundtrip import check_in_bulk
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import Bench, entry
from sessionstore_testkit.transcripts.port import Entry

_CHANGED = "A message came back changed"


def _round_trip(kit: Bench, messages: Sequence[Entry]) -> None:
    kit.store.expect(kit.store.start(list(messages)), _CHANGED)


def check_kept(kit: Kit[Any], messages: Iterable[Entry]) -> None:
    """Fail, on as few messages as show it, unless all that the framework carries come back."""
    if carried := list(filter(kit.store.carries, messages)):
        check_in_bulk(kit, carried, partial(_round_trip, kit))


def _holding(values: Iterable[Any]) -> list[Entry]:
    return [entry(f"m{number}", data=value) for number, value in enumerate(values)]


def kept_or_refused(kit: Bench, message: Entry) -> bool:
    """Whether the message was kept. If it was refused instead, nothing may have changed."""
    kit.trace.restart()
    chat = kit.store.start(1)
    refused = refusal(partial(kit.store.add, chat, [message]))
    kit.store.expect(chat, "The write raised, yet changed something" if refused else _CHANGED)
    return not refused


@rule(cause="Text is trimmed, normalised, split into lines, re-encoded, or parsed as another type.")
def test_text(kit: Bench) -> None:
    """Text comes back exactly: any script, U+2028, control characters, the empty string, and text
    that looks like a number, a date or JSON."""
    check_kept(kit, map(entry, corpus.TEXTS))
    check_kept(kit, _holding(corpus.TEXTS))


@rule(cause="Messages of some roles are left out, moved to the front, or given another role.")
def test_roles(kit: Bench) -> None:
    """Every role is kept, in any order."""
    roles = ["assistant", "system", "user", "user", "tool", "assistant", "assistant", "system"]
    check_kept(kit, [entry(f"m{number}", role) for number, role in enumerate(roles)])


@rule(cause="Numbers pass through a float, a decimal or a rounding format.")
def test_numbers(kit: Bench) -> None:
    """`1`, `1.0` and `true` stay distinct, and no integer or float loses a digit."""
    check_kept(kit, _holding(corpus.NUMBERS))


@rule(cause="Keys are used as field paths, filtered, escaped one way only, or changed in case.")
def test_keys(kit: Bench) -> None:
    """Any string can be a key: `""`, `"$a"`, `"a.b"`, `"__x__"`, `"a/b~"`."""
    check_kept(kit, _holding({key: 1} for key in corpus.KEYS))


@rule(cause="Only the role and text are stored, or nulls and empty containers are dropped.")
def test_nulls_and_shapes(kit: Bench) -> None:
    """Structured data in a message is kept, with its nulls, empty containers and nesting."""
    check_kept(kit, _holding(corpus.SHAPES))


@rule(
    cause="Messages are fitted to a `role` and a `content` of text, or keyed by `id` or `call_id`.",
    needs="free_form",
)
def test_messages_of_any_shape(kit: Bench) -> None:
    """Tool calls, their outputs, content in parts, and messages that share an id are all kept."""
    check_kept(kit, corpus.MESSAGES)


@rule(
    cause="A message's keys share a record with the store's own, such as `_id` or `session_id`. "
    "Keep the message in a field of its own.",
    needs="free_form",
)
def test_keys_of_the_message_itself(kit: Bench) -> None:
    """Any string can be a key at the top of a message, beside `role` and `content`. None of them,
    such as `timestamp`, changes the order."""
    ordering = corpus.ORDERING_KEYS
    keys = [*corpus.KEYS, *ordering, "conversation_id", "metadata"]
    check_kept(kit, [entry(f"m{n}") | {key: f"v{n}"} for n, key in enumerate(keys)])
    check_kept(kit, [entry(f"m{n}") | dict.fromkeys(ordering, f"v{n}") for n in (2, 3, 1)])


@rule(cause="The value is stripped, replaced or rounded to fit. Keep it, or refuse the write.")
def test_awkward_json_is_kept_or_refused(kit: Bench) -> None:
    """NUL, a lone surrogate and an integer past 64 bits come back exactly, or are refused with
    nothing changed. A refusal is an advisory."""
    for name, values in corpus.REFUSABLE.items():
        texts = [entry(value) for value in values if isinstance(value, str)]
        for message in filter(kit.store.carries, [*texts, *_holding(values)]):
            if not kept_or_refused(kit, message):
                kit.advise(f"It refuses {name} in a value", message.get("data", message["content"]))


@rule(
    cause="Pydantic's JSON mode and orjson write NaN as null. Refuse it, or keep it.", needs="nan"
)
def test_nan_is_kept_or_refused(kit: Bench) -> None:
    """NaN and the infinities come back as they were, or are refused with nothing changed."""
    for message in _holding(corpus.NOT_JSON):
        kept_or_refused(kit, message)


@rule(cause="See the other rules that fail; if none does, the value shown is the best guide.")
def test_generated_json(kit: Bench) -> None:
    """Any JSON value in a message comes back exactly."""
    explore(kit, corpus.JSON_VALUES, lambda value: check_kept(kit, _holding([value])))
