"""A write that fails harms nothing, and stored messages are never the caller's own objects.

Where the protocol does not make a write all or nothing, its first few messages may land.
"""

import time
from functools import partial

from sessionstore_testkit.harness import crashes
from sessionstore_testkit.harness.compare import require_same, show
from sessionstore_testkit.harness.failures import StoreRaised, Violation, refusal, require
from sessionstore_testkit.harness.loop import Cancellation
from sessionstore_testkit.harness.racing import contended
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import (
    LONG_BATCH,
    Bench,
    Chat,
    Transcripts,
    brief,
    entry,
    turns,
)
from sessionstore_testkit.transcripts.contests import ChatLog
from sessionstore_testkit.transcripts.port import Entry

_COPY = "Copy all the way down, or serialise: `list(x)` and `dict(x)` copy only the top."


def _nested(kit: Bench) -> list[Entry]:
    return [message | {"data": {"tags": ["a", {"b": 1}]}} for message in turns(kit, 2)]


def _old_or_new(store: Transcripts, chat: Chat, batch: list[Entry], fate: str) -> Chat:
    """Check what an interrupted write has left, and give it."""
    whole = store.kit.offers("batches")
    counts = (0, len(batch)) if whole else range(len(batch) + 1)
    got = store.read(chat.id)
    if got not in [chat.entries + batch[:count] for count in counts]:
        raise Violation(
            f"A write of {brief(batch)} {fate}, and left {brief(got)}. That is neither the old "
            "conversation nor the new one."
        )
    return Chat(chat.id, got)


def _expect_old_or_new(store: Transcripts, chat: Chat, batch: list[Entry], fate: str) -> None:
    """Also check that the store goes on from there."""
    after = _old_or_new(store, chat, batch, fate)
    store.add(after, turns(store.kit, 1))
    store.expect(after, f"A write {fate}, and the next one went wrong")


@rule(cause=f"The store keeps the objects that it was given. {_COPY}")
def test_written_objects_are_copied(kit: Bench) -> None:
    """Changing what was written, afterwards, changes nothing in the store."""
    chat = kit.store.new_chat()
    for _ in range(2):
        kit.store.add(chat, _nested(kit), edit=True)
        kit.store.expect(chat, "The stored messages changed with the caller's objects")


@rule(
    cause="The store adds its own keys to the messages, as a MongoDB driver adds `_id`, encodes "
    "them in place, or drains the list. Work on a copy."
)
def test_written_objects_are_left_alone(kit: Bench) -> None:
    """A write does not change the caller's messages, which go on to a model."""
    chat_id, batch = kit.store.new_chat().id, _nested(kit)
    text = kit.store.writing.format(id=show(chat_id), messages=brief(batch))
    left = kit.store.send(chat_id, text, "write", "write_and_look", batch)
    kit.trace.steps[-1].result = "done"
    require_same({"messages": batch}, {"messages": left}, "The write changed what it was passed")


@rule(cause=f"The store hands out the objects that it keeps or caches. {_COPY}")
def test_read_objects_are_copies(kit: Bench) -> None:
    """Changing what a read gave changes nothing in the store."""
    chat = kit.store.start(_nested(kit))
    for last in (None, None, 1) if kit.offers("limit") else (None, None):
        kit.store.read(chat.id, last, edit=True)
        kit.store.expect(chat, "The stored messages changed with the objects that were read")


@rule(
    cause="The old data is truncated or deleted before the new is serialised, each message is "
    "committed by itself, nothing is rolled back, or the error is swallowed."
)
def test_failed_write(kit: Bench) -> None:
    """A write with a message that cannot be serialised raises and harms nothing, or else keeps
    every message. It never reports success and drops one."""
    for count in kit.cases((3, LONG_BATCH)):
        _write_the_unwritable(kit, turns(kit, count))


def _write_the_unwritable(kit: Bench, batch: list[Entry]) -> None:
    chat = kit.store.start(2)
    batch[-2]["data"] = object()
    if refusal(partial(kit.store.add, chat, batch)):
        _expect_old_or_new(kit.store, chat, batch, "raised")
        return
    got = [message["content"] for message in kit.store.read(chat.id)]
    require(
        got == [message["content"] for message in chat.entries],
        f"The write returned as if all were well, but the conversation holds {brief(got)}.",
    )


@rule(
    cause="There is an await between two commits, a transaction is left open, or a lock is not "
    "released in `finally`.",
    needs="async",
)
def test_cancelled_write(kit: Bench) -> None:
    """A write that is cancelled at any await leaves the old conversation or the new one, and the
    store goes on working."""
    for nth in kit.cases(kit.while_time_lasts(range(1, 40 * kit.profile.rounds), at_least=8)):
        chat, batch, cancellation = kit.store.start(1), turns(kit, 3), Cancellation(nth)
        kit.store.add(Chat(chat.id, chat.entries), batch, cancellation=cancellation)
        if not cancellation.happened:
            return
        kit.trace.steps[-1].result = f"cancelled at await number {nth}"
        time.sleep(kit.pace.moment / 4)
        _go_on_after_cancelling(kit, chat, batch)


def _go_on_after_cancelling(kit: Bench, chat: Chat, batch: list[Entry]) -> None:
    """Work that was handed to a thread goes on regardless, so the batch may land at any time."""
    after, following = _old_or_new(kit.store, chat, batch, "was cancelled"), turns(kit, 1)
    if isinstance(contended(partial(kit.store.add, after, following)), StoreRaised):
        time.sleep(kit.pace.moment)
        kit.store.add(after, following)
    got = kit.store.read(chat.id)
    landed = [message for message in got if message in batch]
    is_overwritten = kit.offers("replacing") and got == chat.entries + batch
    require(
        (is_overwritten or [m for m in got if m not in batch] == chat.entries + following)
        and landed in (([], batch) if kit.offers("batches") else [batch[: len(landed)]]),
        f"A write of {brief(batch)} was cancelled, and the next one left {brief(got)}.",
    )


@rule(
    cause="A file is written in place, or one write is several commits. Write aside and rename, "
    "or use one transaction. A lock must end with its process.",
    needs="processes",
)
def test_killed_write(kit: Bench) -> None:
    """A write whose process is killed at any step leaves the old conversation or the new one, and
    the store goes on working."""

    def scenario() -> crashes.Scenario[Transcripts]:
        chat, batch = kit.store.start(2), turns(kit, 3)
        return (
            lambda doomed: doomed.add(Chat(chat.id, chat.entries), batch),
            lambda survivor: _expect_old_or_new(survivor, chat, batch, "was killed"),
        )

    crashes.kill_at_each_step(kit, scenario)


@rule(cause="A write returns before it has left the process.", needs="processes")
def test_acknowledged_writes_survive_a_kill(kit: Bench) -> None:
    """When a writer is killed mid-stream, every write that was acknowledged is there, once."""
    crashes.kill_mid_stream(kit, lambda: partial(ChatLog, chat=kit.store.start([entry("hello")])))
