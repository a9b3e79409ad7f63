"""Instances that are built with the same arguments hold the same conversations."""

from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import Bench, Transcripts, entry, turns
from sessionstore_testkit.transcripts.machine import explore_machine

_STALE = "An instance answers from its own cache, or numbers messages by a counter of its own."


def _take_turns(kit: Bench, other: Transcripts) -> None:
    for writer, reader in kit.cases([(kit.store, other), (other, kit.store)]):
        chat = kit.store.new_chat()
        reader.expect(chat, "A new conversation is not empty")
        for store in (writer, reader, writer, writer, reader):
            store.add(chat, turns(kit, 2))
            for looker in (reader, writer):
                looker.expect(chat, "One instance does not see what the other wrote")
        if kit.offers("delete"):
            writer.delete(chat)
            reader.expect(chat, "One instance still sees what the other removed")


@rule(cause=_STALE)
def test_instances_see_each_other(kit: Bench) -> None:
    """An instance sees another's messages at once, even in a conversation that it has read."""
    _take_turns(kit, kit.second())


@rule(cause=_STALE + " `hash()` differs from one process to the next.", needs="processes")
def test_processes_see_each_other(kit: Bench) -> None:
    """Instances in two processes see each other's messages at once."""
    _take_turns(kit, kit.remote())


@rule(
    cause="A save is skipped, or diffed, by what this instance last read or wrote.",
    needs="replacing",
)
def test_saving_the_same_again(kit: Bench) -> None:
    """A save replaces another instance's, even if it repeats or extends this one's last save."""
    other = kit.second()
    for more in kit.cases((0, 1)):
        chat = kit.store.start(2)
        kit.store.expect(chat, "The conversation is not as saved")
        other.write(chat.id, turns(kit, 2))
        kit.store.add(chat, turns(kit, more))
        other.expect(chat, "The conversation is not as last saved")


@rule(cause="A counter or an index is kept only in memory, and starts afresh on opening.")
def test_reopening(kit: Bench) -> None:
    """After closing and reopening, a conversation is whole and goes on from its end."""
    store = kit.open()
    chat = store.start([*turns(kit, 11), entry("é\u2028😀", data=[1, 1.0, True, None])])
    store.close()
    reopened = kit.open("reopened")
    reopened.add(chat, turns(kit, 2))
    reopened.expect(chat, "After reopening, the conversation is not as written")


@rule(cause=_STALE)
def test_state_machine_on_two_instances(kit: Bench) -> None:
    """Long mixed sequences of calls, spread over two instances, leave both with the same lists."""
    explore_machine(kit, [kit.store, kit.second()])
