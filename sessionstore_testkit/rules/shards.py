"""Size changes nothing."""

from functools import partial

from sessionstore_testkit.harness import corpus
from sessionstore_testkit.harness.compare import require_same
from sessionstore_testkit.harness.failures import refusal
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import FAILED, PENDING, artifact, at, id_of, message, state
from sessionstore_testkit.snapshots.long_chains import check_reading, on_a_long_chain
from sessionstore_testkit.snapshots.sizing import (
    USUAL_SHARD,
    check_sizes,
    framings,
    holding,
    open_finely_sharded,
    save_large,
)
from sessionstore_testkit.snapshots.store import Bench, expect


@rule(
    cause="The number of shards to write, read or remove is off by one when the length is a "
    "multiple of the shard size."
)
def test_every_length_across_a_boundary(kit: Bench) -> None:
    """States just above, at and below a shard boundary come back whole, as a snapshot shrinks."""
    store, size = open_finely_sharded(kit, 64)
    blank = store.draft(state=holding(""))
    if size < USUAL_SHARD:
        # The store's own framing is unknown, so only trying every length is sure to land on one.
        lengths = list(range(2 * size + 1, size - 1, -1))
    else:
        # Multiples of every usual shard size, and then every length for stores with small ones.
        lengths = [total - framing for total in (2**20, 1_200_000) for framing in framings(blank)]
        lengths += reversed(range(1024))
    text = corpus.noise(kit.random, max(lengths))
    for length in kit.cases(kit.while_time_lasts(lengths, at_least=66 if size == 64 else 16)):
        saved = store.put(blank.model_copy(update={"state": holding(text[:length])}))
        store.expect_stored(saved, f"A state with {length:,} characters came back changed")


@rule(cause="Each shard is decoded or trimmed by itself, or characters are counted as bytes.")
def test_character_across_a_boundary(kit: Bench) -> None:
    """A multi-byte character, an escape or white space across a shard boundary comes back whole."""
    store, size = open_finely_sharded(kit, 64)
    kit.allowance += 10
    for text in kit.cases(corpus.fragile_texts(kit.random, 2 * size + 200)):
        store.expect_stored(
            store.add(state=holding(text)), "Text across a boundary came back changed"
        )


@rule(cause="Old shards outlive a shorter rewrite, or shard 10 sorts before shard 2.")
def test_growing_and_shrinking(kit: Bench) -> None:
    """A snapshot can grow over many shards, shrink, and grow again, and so can a chain."""
    store, size = open_finely_sharded(kit, 64)
    kit.allowance += 10
    many = 13 * size if size < USUAL_SHARD else 3 * size
    lengths = [10, many, size + size // 2, 0, 2 * size]
    check_sizes(kit, store, lengths)
    kit.trace.restart()
    chain = [store.add()]
    for length in lengths:
        chain.append(store.add(chain[-1], state=holding(corpus.noise(kit.random, length), 1)))
    for snapshot in chain:
        store.expect_stored(snapshot, "A state in a chain of changing sizes came back changed")


@rule(cause="A rewrite that leaves the state as it was writes no shards, but frees the old ones.")
def test_heartbeat_keeps_a_large_state(kit: Bench) -> None:
    """A rewrite of other fields leaves a state of several shards whole."""
    store, saved = save_large(kit, status=PENDING)
    for changes in ({"heartbeat_at": at(9)}, {"status": FAILED}):
        saved = store.rewrite(saved, **changes)
        store.expect_stored(saved, "A rewrite of another field changed a large state")


@rule(cause="The state goes into one record, column or request, which has a limit. Split it.")
def test_past_record_limits(kit: Bench) -> None:
    """Incompressible states of 0.5, 1.1, 2.5 and 17 MB come back whole, and can shrink."""
    for place, length in enumerate(corpus.RECORD_LIMITS):
        kit.allowance = 2 * length / 1e6
        check_sizes(kit, kit.store, [length, 10], place + 1)


@rule(cause="Only one part of the state is split into shards, or only a first save is.")
def test_any_part_past_record_limits(kit: Bench) -> None:
    """A rewrite can take `custom`, or an artifact, past every record limit, as messages can."""
    *_, incompressible, length = corpus.RECORD_LIMITS
    text = corpus.noise(kit.random, incompressible).ljust(length, "x")  # Kind to slow servers.
    kit.allowance = 2 * length / 1e6
    saved = kit.store.add()
    for place in (0, 2):
        saved = kit.store.rewrite(saved, state=holding(text, place))
        kit.store.expect_stored(saved, f"A state with {length:,} characters came back changed")
    kit.store.rewrite(saved, state=state())


@rule(cause="Messages are read back one page at a time, or in the order of their keys as text.")
def test_many_messages(kit: Bench) -> None:
    """A state with thousands of messages comes back whole and in order."""
    kit.allowance += 10
    saved = kit.store.add(state=state(messages=[message(str(n)) for n in range(2100)]))
    kit.store.expect_in_both_views(saved, "A long conversation came back changed")


@rule(cause="A list, an object or the error is cut to fit a column, a batch or a page.")
def test_every_part_can_be_large(kit: Bench) -> None:
    """Many artifacts, a long list, an object with many keys and an error of 70 kB come back whole.
    An error past a record's limit may be refused, but not cut."""
    kit.allowance += 10
    custom = {"list": list(range(12_000)), "object": {f"k{n}": n for n in range(1100)}}
    content = state(custom, artifacts=[artifact(str(n)) for n in range(260)])
    kit.store.expect_stored(kit.store.add(state=content), "A wide state came back changed")
    for length in kit.cases([70_000, corpus.RECORD_LIMITS[1]]):
        text = corpus.noise(kit.random, length)
        failed = kit.store.draft(status=FAILED, error={"message": text})
        if refused := refusal(partial(kit.store.put, failed)):
            if length < corpus.RECORD_LIMITS[0]:
                raise refused
            kit.store.expect_absent(failed, "The save was refused, yet")
        else:
            got = expect(failed, kit.store.get(id_of(failed)), "A long error was not stored")
            require_same(text, (got.error or {}).get("message"), "A long error has changed")


@rule(cause="A chain is rebuilt by recursion or to a fixed depth, or only one page of it is read.")
def test_long_chain(kit: Bench) -> None:
    """In a chain longer than a page of results, the latest is right and every turn is there."""
    on_a_long_chain(kit, check_reading)


@rule(cause="A diff is applied wrongly next to a full checkpoint.")
def test_growing_conversation(kit: Bench) -> None:
    """Every turn of a conversation that grows by a message at a time reads back whole."""
    chain = kit.store.chain(28)
    for snapshot in chain:
        kit.store.expect_stored(snapshot, "A turn of a growing conversation is not as saved")
