"""A read can ask for just the last messages."""

from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import Bench, turns


@rule(cause="The query takes the first N, or takes the last N newest first and leaves them so.")
def test_last_messages(kit: Bench) -> None:
    """A limit of N gives the last N messages, oldest first, or all if there are fewer. It
    removes nothing."""
    kit.store.expect(kit.store.new_chat(), "A new conversation is not empty", last=2)
    chat = kit.store.start(3)
    kit.store.add(chat, turns(kit, 9))
    for last in (2, 1, 11, 12, 13, 23, 1000):
        with kit.trace.aside():
            kit.store.expect(chat, f"These are not the last {last} messages", last)
    kit.store.expect(chat, "A read with a limit changed the conversation")


@rule(cause="`if limit:` takes 0 for no limit, and `messages[-0:]` is the whole list.")
def test_limit_of_zero(kit: Bench) -> None:
    """A limit of 0 gives no messages."""
    kit.store.expect(kit.store.start(2), "A limit of 0 gave messages", last=0)
