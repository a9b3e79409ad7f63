"""A conversation holds what was written to it, in order, and nothing else."""

import time
from functools import partial
from unittest.mock import patch

from sessionstore_testkit.harness import corpus
from sessionstore_testkit.harness.failures import refusal
from sessionstore_testkit.harness.leaks import check_threads_end
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import Bench, entry, turns
from sessionstore_testkit.transcripts.machine import explore_machine


@rule(cause="A missing row or file raises, or every new conversation shares one default list.")
def test_absent_conversation(kit: Bench) -> None:
    """A conversation that was never written has no messages, whatever others hold."""
    kit.store.expect(kit.store.new_chat(), "A new conversation is not empty")
    kit.store.start(2)
    kit.store.read(kit.store.new_chat().id, edit=True)
    kit.store.expect(kit.store.new_chat(), "A new conversation is not empty")


@rule(cause="Messages are ordered by a timestamp, a random id, or a number that is sorted as text.")
def test_order(kit: Bench) -> None:
    """Messages come back in the order written, within a write and from one write to the next."""
    chat = kit.store.new_chat()
    for count in (1, 2, 1, 12):
        kit.store.add(chat, turns(kit, count))
        kit.store.expect(chat, "The conversation is not as written")
    for message in turns(kit, 12):
        kit.store.add(chat, [message])
    for _ in range(2):
        kit.store.expect(chat, "The conversation is not as written")


@rule(
    cause="Messages, or versions of a conversation, are ordered by the time of day. Use a sequence "
    "number that the storage gives.",
    needs="unstamped",
)
def test_order_when_the_clock_is_set_back(kit: Bench) -> None:
    """A write comes after earlier ones even if `time.time()` has been set back, as it can be by a
    time server or on another machine. Or else it is refused, with nothing changed."""
    chat, now_ns = kit.store.start(2), time.time_ns

    def earlier_ns() -> int:
        return now_ns() - 2 * 10**9

    kit.trace.remark("for the next call, time.time() and time.time_ns() are 2 s behind")
    with patch.multiple(time, time=lambda: earlier_ns() / 1e9, time_ns=earlier_ns):
        refusal(partial(kit.store.add, chat, turns(kit, 2)))
    kit.store.expect(chat, "The conversation is not as written")


@rule(cause="Messages are deduplicated by content, or a repeated turn is taken for a retry.")
def test_identical_turns(kit: Bench) -> None:
    """A message or a whole turn that repeats an earlier one is kept."""
    question, answer = entry("go on"), entry("done", "assistant")
    for writes in kit.cases([[[question, answer]] * 3, [[question]] * 3, [[answer, answer]]]):
        chat = kit.store.new_chat()
        for messages in writes:
            kit.store.add(chat, messages)
        kit.store.expect(chat, "Repeated messages were not all kept")


@rule(cause="A query lacks the conversation's id, or a cache or buffer is shared by all of them.")
def test_conversations_are_apart(kit: Bench) -> None:
    """A write to one conversation changes no other, even if they hold equal messages."""
    opening = turns(kit, 2)
    chats = [kit.store.start(opening) for _ in range(3)]
    for chat in chats * 2:
        kit.store.add(chat, turns(kit, 1))
    for chat in chats:
        kit.store.expect(chat, "A conversation was changed by a write to another")


@rule(cause="An empty batch is sent to the database, or overwrites the history.", needs="appending")
def test_adding_nothing(kit: Bench) -> None:
    """Adding no messages changes nothing."""
    for chat in (kit.store.new_chat(), kit.store.start(2)):
        kit.store.add(chat, [])
        kit.store.expect(chat, "Adding no messages changed the conversation")


@rule(
    cause="Only the messages past the old length are written, old ones outlive a shorter save, "
    "or an empty or seemingly unchanged save is skipped.",
    needs="replacing",
)
def test_save_replaces(kit: Bench) -> None:
    """A save replaces the whole conversation: with a shorter one, an edited one, or none."""
    a, b, c, d = turns(kit, 4)
    changes = [([a, b, c], new) for new in ([a], [b, c], [d, b, c], [c, b, a], [a, d, c, b], [])]
    changes += [
        ([entry("x", data=old)], [entry("x", data=new)]) for old, new in corpus.CHANGES[:11]
    ]
    for old, new in kit.cases(changes):
        chat = kit.store.start(old)
        kit.store.expect(chat, "The conversation is not as saved")
        kit.store.write(chat.id, new)
        chat.entries = new
        kit.store.expect(chat, "The conversation is not as last saved")


@rule(cause="See the other rules that fail; if none does, the calls shown are the best guide.")
def test_state_machine(kit: Bench) -> None:
    """Long mixed sequences of calls leave the store as they leave a list for each conversation."""
    explore_machine(kit, [kit.store])


@rule(cause="Each call starts a thread, or opens a connection that has one, and never ends it.")
def test_no_thread_is_leaked(kit: Bench) -> None:
    """Calls leave no threads behind."""
    chat = kit.store.start(1)

    def use() -> None:
        kit.store.add(chat, turns(kit, 1))
        kit.store.read(chat.id)

    check_threads_end(kit, use)
