"""A history provider keeps the framework's messages, not just their text, from run to run."""

from collections.abc import Sequence
from copy import deepcopy
from operator import methodcaller
from typing import Any

from sessionstore_testkit.bridges.agent_framework import samples
from sessionstore_testkit.harness.compare import require_same, show
from sessionstore_testkit.harness.failures import Violation, describe
from sessionstore_testkit.harness.instance import Call
from sessionstore_testkit.harness.roundtrip import check_in_bulk
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import Bench, turns


def _save(kit: Bench, messages: Sequence[Any]) -> str:
    key = kit.store.new_chat().id
    text = f"save_messages({show(key)}, {_show(messages)})"
    kit.store.call(text, "write", Call(methodcaller("put", key, deepcopy(list(messages)))))
    return key


def _expect(kit: Bench, key: str, messages: Sequence[Any], happened: str) -> None:
    call = Call(methodcaller("fetch", key, None))
    got = kit.store.call(f"get_messages({show(key)})", "read", call, _show)
    want = samples.described(messages)
    require_same({"messages": want}, {"messages": samples.described(got)}, happened)


def _show(messages: Any) -> str:
    return show(samples.described(messages), depth=5)


@rule(cause="Only some fields are stored, or dicts come back. Use to_dict and from_dict.")
def test_typed_messages(kit: Bench) -> None:
    """Messages come back as `Message`s, even empty ones, with their ids and authors, and with each
    field of each kind of `Content` that the installed framework makes."""

    def round_trip(messages: Sequence[Any]) -> None:
        _expect(kit, _save(kit, messages), messages, "A message came back changed")

    check_in_bulk(kit, samples.messages(), round_trip)


@rule(cause="`message_id` alone is the key of a row or a document. Add the session's id.")
def test_message_ids_in_two_sessions(kit: Bench) -> None:
    """Two sessions can hold messages with the same ids, as a forked conversation does."""
    messages = [message for message in samples.messages() if message.message_id]
    for key in [_save(kit, messages) for _ in range(2)]:
        _expect(kit, key, messages, "Sessions whose messages share ids disturbed each other")


@rule(
    cause="The provider puts an object in `state` that is neither JSON nor of a type given to "
    "`register_state_type`, or a message's `to_dict()`, which is restored as a `Message`. Keep the "
    "`Message`s themselves there."
)
def test_resumed_session(kit: Bench) -> None:
    """The history goes on after the session has been through `to_dict`, JSON and `from_dict`."""
    chat = kit.store.start(2)
    kit.trace.remark("the session, with its `state`, goes through to_dict, JSON and from_dict")
    try:
        kit.store.instance.perform(Call(methodcaller("restore_state", chat.id)))
    except (TypeError, ValueError) as error:
        raise Violation(f"The session cannot be saved and restored: {describe(error)}") from None
    kit.store.expect(chat, "The resumed session lacks its history")
    kit.store.add(chat, turns(kit, 2))
    kit.store.expect(chat, "The resumed session's history did not go on from its end")
