"""The newest item can be taken back."""

from sessionstore_testkit.bridges.openai_agents.client import Bench
from sessionstore_testkit.harness.compare import require_same
from sessionstore_testkit.harness.failures import unless_refused
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import Chat, entry, turns


def _pop(kit: Bench, chat: Chat) -> None:
    want = chat.entries.pop() if chat.entries else None
    got = kit.store.pop(chat.id)
    require_same({"the item": want}, {"the item": got}, "pop_item did not give the newest item")
    kit.store.expect(chat, "pop_item did not remove just the newest item")


@rule(cause="The newest item is chosen by timestamp, or removed by content, or a counter lags.")
def test_pop(kit: Bench) -> None:
    """`pop_item` removes and gives the newest item, one at a time, and then None. Items that are
    added later follow those that are left."""
    chat = kit.store.new_chat()
    _pop(kit, chat)
    kit.store.add(chat, [entry("yes"), *turns(kit, 10), entry("yes"), entry("yes")])
    for _ in range(3):
        _pop(kit, chat)
    kit.store.add(chat, turns(kit, 2))
    for _ in range(len(chat.entries) + 1):
        _pop(kit, chat)
    kit.store.add(chat, turns(kit, 1))
    kit.store.delete(chat)
    _pop(kit, chat)


@rule(cause="The query for the newest item, or the delete, lacks the session's id.")
def test_pop_keeps_to_its_session(kit: Bench) -> None:
    """`pop_item` takes nothing from another session."""
    opening = turns(kit, 2)
    chat, other = kit.store.start(opening), kit.store.start(opening)
    for _ in range(3):
        _pop(kit, chat)
        kit.store.expect(other, "pop_item changed another session")


@rule(cause="An instance answers from its own cache.", needs="shared")
def test_pop_is_seen_elsewhere(kit: Bench) -> None:
    """Another object for the same session sees a pop at once."""
    chat, other = kit.store.start(3), kit.second()
    other.expect(chat, "Another object does not see the items")
    _pop(kit, chat)
    kit.store.add(chat, turns(kit, 1))
    other.expect(chat, "Another object still sees the popped item")


@rule(cause="The limit is used as a slice, or passed to SQL, where -1 can mean no limit.")
def test_negative_limit(kit: Bench) -> None:
    """A negative limit changes nothing. The SDK says that it should give no items, so giving some
    is an advisory."""
    chat = kit.store.start(3)
    if unless_refused(lambda: kit.store.read(chat.id, -1)):
        kit.advise("It gives items for a negative limit", -1)
    kit.store.expect(chat, "A read with a negative limit changed the session")
