"""A conversation can be removed."""

from functools import partial

from sessionstore_testkit.harness.failures import refusal
from sessionstore_testkit.harness.identifiers import accepted, tagged
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import LONG_BATCH, Bench, Chat, turns


@rule(cause="The conversation's record goes, but its messages, a cache or a counter stays.")
def test_gone_and_reusable(kit: Bench) -> None:
    """A removed conversation is empty, and its id can be used again, even for the same messages,
    with nothing left over."""
    chat, first = kit.store.new_chat(), turns(kit, 3)
    for messages in (first, first, turns(kit, LONG_BATCH), turns(kit, 1)):
        kit.store.add(chat, messages)
        kit.store.expect(chat, "The conversation is not as written since it was last removed")
        kit.store.delete(chat)
        kit.store.expect(chat, "The conversation was removed, but still has messages")


@rule(cause="A missing row, key or file raises.", needs="idempotent_delete")
def test_removing_nothing(kit: Bench) -> None:
    """Removing a conversation that is absent, or already removed, is no error."""
    chat = kit.store.start(1)
    for target in (kit.store.new_chat(), chat, chat):
        kit.store.delete(target)
        kit.store.expect(target, "The conversation was removed, but still has messages")


@rule(cause="The delete lacks the id, or matches it as a prefix or a pattern.")
def test_others_are_kept(kit: Bench) -> None:
    """Removing one conversation leaves the others, however alike their ids."""
    family = ["@@a_c", "@@a%", "@@a*", "@@a", "@@A", "@@abc", "@@a-1", "@@a:b", "@@a/b", "@@a.b"]
    chats = [
        chat
        for chat in map(Chat, tagged(family))
        if accepted(kit, "conversation id", chat.id, partial(kit.store.add, chat, turns(kit, 1)))
    ]
    for removed in chats[:4]:
        kit.store.delete(removed)
        for chat in chats:
            with kit.trace.aside():
                kit.store.expect(chat, "Removing one conversation changed another")


@rule(cause="Keys are made by adding a suffix to the id, so one id's key is another id's.")
def test_removing_a_similar_id(kit: Bench) -> None:
    """Removing an id that was never written leaves a conversation whose id it starts with, or that
    starts with it."""
    chat = kit.store.start(2)
    suffixes = [mark + word for mark in ":." for word in ("messages", "items", "events", "json")]
    for other in (chat.id[:-1], *(chat.id + suffix for suffix in suffixes)):
        refusal(partial(kit.store.delete, Chat(other)))
        with kit.trace.aside():
            kit.store.expect(chat, "Removing one conversation changed another")
