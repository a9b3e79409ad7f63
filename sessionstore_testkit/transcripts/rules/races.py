"""Concurrent appends all land. Of concurrent replacements one wins, whole."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sessionstore_testkit.harness.failures import StoreRaised, require
from sessionstore_testkit.harness.histories import run_apart
from sessionstore_testkit.harness.racing import contended, together
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import Bench, Transcripts, brief, turns
from sessionstore_testkit.transcripts.contests import (
    ChatLog,
    Race,
    abreast,
    ballast,
    racers,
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
    "A file is written in place, writers share one temporary file, or the old messages are "
    "deleted in one commit and the new ones inserted in another."
)
_NEIGHBOURS = (
    "Conversations share a file that is read and written back, a temporary file, a connection "
    "or a buffer."
)


def _logs(kit: Bench, stores: Sequence[Transcripts], exists: bool = True) -> list[ChatLog]:
    chat = kit.store.start([ballast(kit)]) if exists else kit.store.new_chat()
    logs = [ChatLog(store, chat) for store in stores]
    for log in logs:
        with kit.trace.aside():
            log.read()  # Connects, so that no racer starts late.
    return logs


def _append_abreast(kit: Bench, stores: Sequence[Transcripts], exists: bool) -> None:
    def contest(start: Callable[..., list[Any]]) -> None:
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

    together(kit, racers([partial(converse, log) for log in logs]))
    race.settle(logs[0], logs[-1])


def _expect_one_of(store: Transcripts, chat_id: str, versions: Sequence[list[Entry]]) -> None:
    got = store.read(chat_id)
    require(got in versions, f"A reader saw {brief(got)}, which is not what any one save left.")


def _replace_abreast(kit: Bench, stores: Sequence[Transcripts]) -> None:
    def contest(start: Callable[..., list[Any]]) -> None:
        chat = kit.store.start(1)
        versions = [[*turns(kit, 5 - n), ballast(kit)] for n in range(len(stores))]

        def watch() -> None:
            for _ in range(4):
                _expect_one_of(kit.store, chat.id, [chat.entries, *versions])

        saves = [partial(s.write, chat.id, v) for s, v in zip(stores, versions, strict=True)]
        results = start([*(partial(contended, save) for save in saves), watch])
        refused = [isinstance(result, StoreRaised) for result in results[:-1]]
        require(not all(refused), "Every save was refused. Of saves that race, one must win.")
        winners = [version for version, lost in zip(versions, refused, strict=True) if not lost]
        for store in (stores[0], stores[-1]):
            _expect_one_of(store, chat.id, winners)

    abreast(kit, contest)


def _apart(kit: Bench, stores: Sequence[Transcripts]) -> None:
    run_apart(kit, [_logs(kit, [store])[0] for store in stores])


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


@rule(cause=_NEIGHBOURS)
def test_unrelated_writers(kit: Bench) -> None:
    """Writers that each keep to a conversation of their own do not disturb one another."""
    _apart(kit, [kit.store, kit.second() if kit.offers("shared") else kit.store] * 2)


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
    ours.check(our_log)
    theirs.check(ChatLog(kit.store, their_chat))
