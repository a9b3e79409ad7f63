"""Concurrent appends all land. Of concurrent replacements one wins, whole."""

from collections.abc import Sequence
from functools import partial

from sessionstore_testkit.harness.failures import StoreRaised, refusal, require
from sessionstore_testkit.harness.histories import run_apart
from sessionstore_testkit.harness.racing import contended, named, together
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import (
    LONG_BATCH,
    Bench,
    Chat,
    Transcripts,
    brief,
    turns,
)
from sessionstore_testkit.transcripts.contests import (
    ChatLog,
    Race,
    Start,
    abreast,
    ballast,
    in_each_gap,
    while_dawdling,
)
from sessionstore_testkit.transcripts.port import Entry

_NO_LOCK = (
    "The history, or its length, is read and then written back with nothing to stop another "
    "write in between. Append in one statement, or hold a lock or a write transaction across both."
)
_LOCAL_LOCK = (
    "The lock belongs to one {}, so it does not keep out another. Lock in the storage itself "
    "(a file lock, a write transaction), or append in one statement."
)
_IN_PLACE = (
    "A file or a stored list is changed in place, writers share one temporary file, or the old "
    "messages are deleted in one commit and the new ones inserted in another."
)
_NEIGHBOURS = (
    "Conversations share a file that is read and written back, a temporary file, a connection "
    "or a buffer, or a call keeps its id or its messages in an attribute of the store."
)


def _logs(kit: Bench, stores: Sequence[Transcripts], exists: bool = True) -> list[ChatLog]:
    chat = kit.store.start([ballast(kit)]) if exists else kit.store.new_chat()
    logs = [ChatLog(store, chat) for store in stores]
    for log in logs:
        with kit.trace.aside():
            log.read()  # Connects, so that no racer starts late.
    return logs


def _append_abreast(kit: Bench, stores: Sequence[Transcripts], exists: bool) -> None:
    def contest(start: Start) -> None:
        race, logs = Race(kit), _logs(kit, stores, exists)
        start([partial(race.append, log.append) for log in logs])
        race.settle(logs[0], logs[-1], whole_story=True)

    abreast(kit, contest)


def _run_freely(kit: Bench, stores: Sequence[Transcripts]) -> None:
    kit.trace.restart()
    race, logs = Race(kit), _logs(kit, stores)

    def converse(log: ChatLog) -> None:
        for _ in kit.while_time_lasts(range(10 * kit.profile.rounds), at_least=3):
            race.turn(log)

    together(kit, named([partial(converse, log) for log in logs]))
    race.settle(logs[0], logs[-1])


def _expect_one_of(store: Transcripts, chat_id: str, versions: Sequence[list[Entry]]) -> None:
    got = store.read(chat_id)
    require(got in versions, f"A reader saw {brief(got)}, which is not what any one write left.")


def _replace_abreast(kit: Bench, stores: Sequence[Transcripts]) -> None:
    def contest(start: Start) -> None:
        chat = kit.store.start(1)
        versions = [[*turns(kit, 5 - n), ballast(kit)] for n in range(len(stores))]

        def watch() -> None:
            for _ in range(4):
                _expect_one_of(kit.store, chat.id, [chat.entries, *versions])

        saves = [partial(s.write, chat.id, v) for s, v in zip(stores, versions, strict=True)]
        actions = [partial(contended, save) for save in saves]
        # The reader is third, to see what the first two leave before a later save hides it.
        first, second, _, *rest = start([*actions[:2], watch, *actions[2:]])
        refused = [isinstance(result, StoreRaised) for result in (first, second, *rest)]
        require(not all(refused), "Every save was refused. Of saves that race, one must win.")
        winners = [version for version, lost in zip(versions, refused, strict=True) if not lost]
        for store in (stores[0], stores[-1]):
            _expect_one_of(store, chat.id, winners)

    abreast(kit, contest)


def _rival(kit: Bench) -> Transcripts:
    """An instance in a second process, if the store has any there."""
    return kit.remote() if kit.offers("processes") else kit.store


@rule(cause=_NO_LOCK, needs="appending")
def test_lost_append(kit: Bench) -> None:
    """When threads or tasks append to one conversation, no acknowledged write is lost or applied
    twice. Where batches are atomic, each stays together."""
    _append_abreast(kit, [kit.store] * 3, exists=True)


@rule(cause="Each writer finds the conversation absent, and creates it.", needs="appending")
def test_lost_first_append(kit: Bench) -> None:
    """When threads or tasks race to write a conversation's first messages, none is lost."""
    _append_abreast(kit, [kit.store] * 3, exists=False)


@rule(cause=_NO_LOCK + " A cache must be filled under the same lock.", needs="appending")
def test_free_running_appends(kit: Bench) -> None:
    """With writers running freely, a read sees every append that was acknowledged before it."""
    _run_freely(kit, [kit.store] * 4)


@rule(cause=_LOCAL_LOCK.format("instance"), needs="appending shared")
def test_appends_across_instances(kit: Bench) -> None:
    """No append is lost when the writers use two instances."""
    stores = [kit.store, kit.second()] * 2
    _append_abreast(kit, stores, exists=True)
    _run_freely(kit, stores)


@rule(cause=_LOCAL_LOCK.format("process"), needs="appending processes")
def test_appends_across_processes(kit: Bench) -> None:
    """No append is lost, and no reader sees part of an atomic batch, however slowly another
    process goes through its own append."""
    for exists in kit.cases((True, False)):
        race = Race(kit)
        chat = kit.store.start(1) if exists else kit.store.new_chat()
        log = ChatLog(kit.store, chat)
        while_dawdling(
            kit,
            lambda slow: race.append(ChatLog(slow, chat).append),  # noqa: B023
            partial(race.turn, log),
        )
        race.settle(log)


@rule(cause=_IN_PLACE, needs="replacing")
def test_racing_saves(kit: Bench) -> None:
    """When saves of one conversation race, any of them may win, but a reader sees one whole."""
    _replace_abreast(kit, [kit.store] * 3)


@rule(cause=_IN_PLACE + " A lock in one instance does not hide that.", needs="replacing shared")
def test_saves_across_instances(kit: Bench) -> None:
    """When saves through two instances race, any of them may win, but a reader sees one whole."""
    _replace_abreast(kit, [kit.store, kit.second()] * 2)


@rule(cause=_IN_PLACE + " A lock in one process does not hide that.", needs="replacing processes")
def test_saves_across_processes(kit: Bench) -> None:
    """However slowly another process goes through a save, a reader sees one whole conversation."""
    for also_saving in kit.cases((False, True)):
        _save_beside_a_dawdler(kit, also_saving)


def _save_beside_a_dawdler(kit: Bench, also_saving: bool) -> None:
    chat, theirs = kit.store.start(2), turns(kit, 3)

    def meanwhile() -> None:
        with kit.trace.aside():
            _expect_one_of(kit.store, chat.id, [chat.entries, theirs])
        if also_saving:
            contended(partial(kit.store.write, chat.id, chat.entries))

    while_dawdling(kit, lambda slow: contended(partial(slow.write, chat.id, theirs)), meanwhile)
    _expect_one_of(kit.store, chat.id, [chat.entries, theirs])


@rule(
    cause="A stored list is changed in place in several steps, or a long write is split into "
    "several commits. Build the new list aside and swap it in, or use one transaction.",
    needs="batches",
)
def test_read_during_a_write(kit: Bench) -> None:
    """Wherever a long write is held up, a reader sees the old conversation or the new one."""

    reader = _rival(kit)

    def contest(start: Start) -> None:
        chat, batch = kit.store.start(2), turns(kit, LONG_BATCH)
        reader.expect(chat, "The conversation is not as written")
        versions = [chat.entries, chat.entries + batch]
        write = partial(contended, partial(kit.store.add, chat, batch))
        start([write, partial(_expect_one_of, reader, chat.id, versions)])
        reader.expect(chat, "After a read overlapped a write, the conversation is wrong")

    in_each_gap(kit, contest, across_processes=kit.offers("processes"))


@rule(cause="A cache is filled from a read that a write has overtaken. Fill it under the lock.")
def test_write_during_a_read(kit: Bench) -> None:
    """Wherever a read is held up, it gives the old conversation or the new one, and later reads
    give the new one."""

    def contest(start: Start) -> None:
        chat, batch = kit.store.start(2), turns(kit, 1)
        read = partial(_expect_one_of, kit.store, chat.id, [chat.entries, chat.entries + batch])
        start([read, partial(contended, partial(kit.store.add, chat, batch))])
        kit.store.expect(chat, "After a write overlapped a read, the conversation is wrong")

    in_each_gap(kit, contest)


@rule(
    cause="An append reads the history and writes it back, and the removal does not take its lock.",
    needs="appending delete",
)
def test_removal_during_an_append(kit: Bench) -> None:
    """Wherever an append is held up, it does not bring back what was removed meanwhile."""

    remover = _rival(kit)

    def contest(start: Start) -> None:
        chat, batch = kit.store.start(2), turns(kit, 1)
        remover.expect(chat, "The conversation is not as written")
        acts = partial(kit.store.write, chat.id, batch), partial(remover.delete, chat)
        _, removal_refused = start([partial(refusal, act) for act in acts])
        got = kit.store.read(chat.id)
        require(
            removal_refused or got in ([], batch),
            f"The conversation was removed, but now holds {brief(got)}.",
        )

    in_each_gap(kit, contest, across_processes=kit.offers("processes"))


@rule(cause=_NEIGHBOURS)
def test_unrelated_writers(kit: Bench) -> None:
    """Writers that each keep to a conversation of their own do not disturb one another."""

    def converse(chat: Chat) -> None:
        if not isinstance(contended(partial(kit.store.add, chat, turns(kit, 1))), StoreRaised):
            kit.store.expect(chat, "A conversation was changed by a call for another")

    def contest(start: Start) -> None:
        chats = [kit.store.start(1) for _ in range(2)]
        start([partial(converse, chat) for chat in chats])
        for chat in chats:
            kit.store.expect(chat, "A conversation was changed by a call for another")

    in_each_gap(kit, contest)
    kit.trace.restart()
    stores = [kit.store, kit.second() if kit.offers("shared") else kit.store] * 2
    run_apart(kit, [_logs(kit, [store])[0] for store in stores])


@rule(cause=_NEIGHBOURS + " A lock in one process does not keep out another.", needs="processes")
def test_unrelated_processes(kit: Bench) -> None:
    """However slowly another process writes to one conversation, it does not disturb another."""
    for slowness in kit.cases((1, 4)):  # On a busy machine, a short pause may not fit a write.
        _apart_from_a_dawdler(kit, slowness)


def _apart_from_a_dawdler(kit: Bench, slowness: int) -> None:
    ours, our_log = Race(kit), ChatLog(kit.store, kit.store.start(1))
    theirs, their_chat = Race(kit), kit.store.start(1)
    while_dawdling(
        kit,
        lambda slow: theirs.append(ChatLog(slow, their_chat).append),
        partial(ours.turn, our_log),
        slowness,
    )
    for race, log in ((ours, our_log), (theirs, ChatLog(kit.store, their_chat))):
        race.check(log)
        race.advise_of_refusals()
