"""A history provider keeps the framework's messages, not just their text, from run to run."""

from operator import methodcaller

from sessionstore_testkit.bridges.agent_framework import samples
from sessionstore_testkit.harness.compare import require_same, show
from sessionstore_testkit.harness.failures import Violation, describe
from sessionstore_testkit.harness.instance import Call
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import Bench, turns


def _save_samples(kit: Bench) -> str:
    key = kit.store.new_chat().id
    text = f"save_messages({show(key)}, <a turn with files, tool calls and the ids 'm1' and 'm2'>)"
    kit.store.call(text, "write", Call(methodcaller("put", key, samples.messages())))
    return key


def _expect_samples(kit: Bench, key: str, happened: str) -> None:
    call = Call(methodcaller("fetch", key, None))
    got = kit.store.call(
        f"get_messages({show(key)})", "read", call, lambda got: f"{len(got)} messages"
    )
    want = samples.described(samples.messages())
    require_same({"messages": want}, {"messages": samples.described(got)}, happened)


@rule(cause="Only some fields are stored, or dicts come back. Use to_dict and from_dict.")
def test_typed_messages(kit: Bench) -> None:
    """Messages come back as `Message`s, with their tool calls, results, files, signed reasoning,
    citations, ids and authors."""
    _expect_samples(kit, _save_samples(kit), "A message came back changed")


@rule(cause="`message_id` alone is the key of a row or a document. Add the session's id.")
def test_message_ids_in_two_sessions(kit: Bench) -> None:
    """Two sessions can hold messages with the same ids, as a forked conversation does."""
    for key in [_save_samples(kit) for _ in range(2)]:
        _expect_samples(kit, key, "Sessions whose messages share ids disturbed each other")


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
