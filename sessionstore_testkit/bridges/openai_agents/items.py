"""Items of every type are kept, and the newest can be taken back."""

from sessionstore_testkit.bridges.openai_agents.client import Bench
from sessionstore_testkit.harness.compare import require_same
from sessionstore_testkit.harness.corpus import MESSAGES
from sessionstore_testkit.harness.failures import require, unless_refused
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import Chat, brief, entry, turns
from sessionstore_testkit.transcripts.rules.values import check_kept
from sessionstore_testkit.transcripts.specimens import specimens


def _pop(kit: Bench, chat: Chat) -> None:
    want = chat.entries.pop() if chat.entries else None
    got = kit.store.pop(chat.id)
    require_same({"the item": want}, {"the item": got}, "pop_item did not give the newest item")
    for last in (None, 2):
        kit.store.expect(chat, "pop_item did not remove just the newest item", last)


@rule(
    cause="Items are fitted to a list of known types or fields. Store each as it is, as JSON.",
    needs="item_types",
)
def test_every_type_of_item(kit: Bench) -> None:
    """Every type of input item that the installed `openai` package defines keeps every field."""
    from openai.types.responses import ResponseInputItemParam

    check_kept(kit, specimens(ResponseInputItemParam))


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


@rule(cause="A window is moved to a turn's start, or items other than messages are not counted.")
def test_every_item_counts(kit: Bench) -> None:
    """A limit and `pop_item` treat tool calls, their outputs and reasoning as any other item."""
    chat = kit.store.start(list(MESSAGES))
    for last in range(1, len(MESSAGES)):
        with kit.trace.aside():
            kit.store.expect(chat, f"These are not the last {last} items", last)
    for _ in MESSAGES:
        _pop(kit, chat)


@rule(
    cause="The settings' limit is put before the call's, or is used to trim what is stored. Use "
    "`resolve_session_limit`, and only in `get_items`.",
    needs="settings",
)
def test_limit_in_the_settings(kit: Bench) -> None:
    """The limit in `session_settings` is only a default: a call's own limit wins, and adding,
    popping and clearing work on all the items."""
    from agents.memory import SessionSettings

    kit.options["session_settings"] = SessionSettings(limit=2)
    kit.trace.remark("the session is built with session_settings=SessionSettings(limit=2)")
    chat = kit.store.start(5)
    kit.store.add(chat, turns(kit, 2))
    kit.store.pop(chat.id)
    chat.entries.pop()
    for last in (1, 0, 4, 9):
        with kit.trace.aside():
            kit.store.expect(chat, f"These are not the last {last} items", last)
    got = kit.store.read(chat.id)
    require(
        got in (chat.entries, chat.entries[-2:]),
        f"With no limit of its own, a read gave {brief(got)}: neither the last 2 items nor all.",
    )
    kit.store.delete(chat)
    kit.store.expect(chat, "The session was cleared, but still has items", last=9)
