"""Nothing acknowledged is lost or doubled, and a sweep leaves nothing unreachable."""

import hashlib
import os
import types

import pytest

from sessionstore import FailedPreconditionError, SessionSnapshot, SessionState
from sessionstore.core import expiry, retry
from sessionstore.engine import keys
from sessionstore.engine.objects import shard_keys
from tests.engine.scheduler import Crash, World

SEEDS = int(os.environ.get("INTERLEAVING_SEEDS", "150"))


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = types.SimpleNamespace(now=0.0)
    fake = types.SimpleNamespace(time=lambda: clock.now, monotonic=lambda: clock.now)
    monkeypatch.setattr(expiry, "time", fake)
    monkeypatch.setattr(retry, "sleep", lambda seconds: None)
    return clock


def turn(token):
    """Large enough to need an object of two shards."""
    return [{"token": token, "pad": hashlib.shake_128(token.encode()).hexdigest(70)}]


def tokens(store, session="s"):
    messages = store.get_messages(session)
    assert messages == [turn(message["token"])[0] for message in messages]
    return [message["token"] for message in messages]


def appender(world, token, store=None):
    store = store or world.store()
    return lambda: store.append("s", turn(token))


def creator(world, snapshot_id, session):
    """Creates a snapshot unless it exists, and gives what it stored."""
    store = world.store()
    snapshot = SessionSnapshot(session_id=session, state=SessionState(messages=turn(session)))
    return lambda: store.save_snapshot(snapshot_id, lambda old: None if old else snapshot)


def assert_counted(token, outcome, found):
    allowed = [1] if outcome.acknowledged else [0, 1] if outcome.in_doubt else [0]
    assert found.count(token) in allowed


def assert_whole_and_tidy(world, outcomes):
    for outcome in outcomes:
        if not isinstance(outcome.error, Crash | None):
            raise outcome.error
    store = world.store()

    def everything():
        return {
            session: [
                store.get_snapshot(snapshot_id=info.snapshot_id)
                for info in store.list_snapshots(session)
            ]
            for session in store.list_sessions()
        }

    before = everything()
    assert all(None not in snapshots for snapshots in before.values())
    assert all(store.get_snapshot(session_id=s) in before[s] for s in before)
    store.sweep()
    store = world.store()
    assert everything() == before
    assert [health.problems for health in store.check()] == [[]] * len(before)
    scope, needed = keys.scope_of("global"), set()
    for session, snapshots in before.items():
        opened = store._runtime.storage.open("global", session)
        needed |= {
            keys.catalogue_key(scope, session),
            *shard_keys(opened.stored.partition, opened.reachable()),
            *(keys.locator_key(scope, snapshot.snapshot_id) for snapshot in snapshots),
        }
    assert {key for key in world.backend.survey("") if key.name != keys.ROOT} == needed


def two_writers(world, clock):
    warm = world.store()
    before = ["old"] * world.random.choice([0, 1, 17])
    for token in before:
        warm.append("s", turn(token))
    outcomes = world.run(appender(world, "a", warm), appender(world, "b"), appender(world, "c"))
    found = tokens(world.store())
    assert found[: len(before)] == before
    for token, outcome in zip("abc", outcomes, strict=True):
        assert_counted(token, outcome, found)
    assert len(list(world.store().list_snapshots("s"))) == len(found)
    return outcomes


def two_rewriters(world, clock):
    def adder(token):
        def add(old):
            messages = (old.state.messages if old else []) + turn(token)
            return SessionSnapshot(session_id="s", state=SessionState(messages=messages))

        store = world.store()
        return lambda: store.save_snapshot("x", add)

    outcomes = world.run(adder("a"), adder("b"), adder("c"), world.store().sweep)
    for token, outcome in zip("abc", outcomes, strict=False):
        assert_counted(token, outcome, tokens(world.store()))
    return outcomes


def create_against_delete(world, clock):
    world.store().append("s", turn("old"), snapshot_id="x")
    deleter, writer = world.store(), world.store()

    def delete_then_append():
        deleter.delete_session("s")
        return deleter.append("s", turn("after"))

    def recreate():
        snapshot = SessionSnapshot(session_id="s", status="failed")
        return writer.save_snapshot("x", lambda old: None if old else snapshot)

    outcomes = world.run(delete_then_append, appender(world, "a"), recreate)
    store = world.store()
    found = [tokens_of(store, info) for info in store.list_snapshots("s")]
    assert all(each.count(token) <= 1 for each in found for token in each)
    if outcomes[0].acknowledged:
        assert not any("old" in each for each in found)
        assert tokens_of(store, outcomes[0].value)[-1] == "after"
    if outcomes[2].value is not None:  # It saw the delete, so it came after it.
        assert store.get_snapshot(snapshot_id="x") == outcomes[2].value
    return outcomes


def tokens_of(store, info):
    state = store.get_snapshot(snapshot_id=info.snapshot_id).state
    return [message["token"] for message in state.messages] if state else []


def prune_against_read(world, clock):
    def replace(store, token):
        store.update_session("s", lambda _: SessionState(messages=turn(token) + turn(token + "2")))

    writer, reader = world.store(), world.store()
    for _ in range(world.random.choice([1, 19])):
        replace(writer, "0")
    pruner = world.store(max_persisted_chain_length=1)

    def prune():
        for token in "123":
            replace(pruner, token)
            pruner.sweep()

    def read():
        return [tokens(reader) for _ in range(3)], list(reader.list_snapshots("s"))

    outcomes = world.run(prune, read, lambda: writer.prune("s", 2))
    if outcomes[1].acknowledged:
        seen = outcomes[1].value[0]
        assert seen == sorted(seen)
        assert all(each == [each[0], each[0] + "2"] for each in seen)
    if outcomes[0].acknowledged:
        assert tokens(world.store()) == ["3", "32"]
        assert len(list(world.store().list_snapshots("s"))) == 1
    return outcomes


def sweep_against_write(world, clock):
    if world.random.random() < 0.5:
        world.store().append("s", turn("gone"))
        world.store().delete_session("s")
    sweeper = world.store()
    outcomes = world.run(
        appender(world, "a"),
        appender(world, "b"),
        lambda: [sweeper.sweep() for _ in range(3)],
        world.store().sweep,
    )
    found = tokens(world.store())
    for token, outcome in zip("ab", outcomes, strict=False):
        assert_counted(token, outcome, found)
    assert "gone" not in found
    return outcomes


def expiry_against_write(world, clock):
    world.options["ttl"] = 10
    clock.now = 0
    warm, reader = world.store(), world.store()
    old = warm.append("s", turn("old"))
    clock.now = 9

    def tick_then_read():
        world.step()
        clock.now = 11
        return tokens(reader)

    outcomes = world.run(appender(world, "a", warm), tick_then_read, world.store().sweep)
    clock.now = 11
    store = world.store()
    found = tokens(store)
    assert_counted("a", outcomes[0], found)
    assert found in ([], ["a"], ["old", "a"])
    assert (store.get_snapshot(snapshot_id=old.snapshot_id) is None) == ("old" not in found)
    if outcomes[1].acknowledged and "old" not in outcomes[1].value:
        assert "old" not in found, "a session that was seen to expire came back"
    return outcomes


def one_id_in_two_sessions(world, clock):
    if world.random.random() < 0.5:
        creator(world, "x", "s")()
        world.store().delete_session("s")
    sessions = ["s", "t", "u"]
    outcomes = world.run(*(creator(world, "x", each) for each in sessions), world.store().sweep)
    store = world.store()
    holders = [each for each in sessions if store.get_snapshot(session_id=each)]
    winners = [outcome.value for outcome in outcomes[:3] if outcome.value]
    assert len(winners) <= len(holders) <= 1
    if any(outcome.acknowledged for outcome in outcomes[:3]):
        assert [store.get_snapshot(snapshot_id="x").session_id] == holders
    assert all(winner == store.get_snapshot(snapshot_id="x") for winner in winners)
    return outcomes


def named_turns(world, clock):
    def named():
        try:
            return world.store().append("s", turn("a"), snapshot_id="x")
        except FailedPreconditionError:
            return None

    outcomes = world.run(named, named)
    assert sum(outcome.value is not None for outcome in outcomes) <= len(tokens(world.store())) <= 1
    return outcomes


SCENARIOS = [
    two_writers,
    two_rewriters,
    create_against_delete,
    prune_against_read,
    sweep_against_write,
    expiry_against_write,
    one_id_in_two_sessions,
    named_turns,
]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_interleavings(scenario, clock):
    crashes = 0
    for seed in range(SEEDS):
        world = World(seed)
        try:
            outcomes = scenario(world, clock)
            assert_whole_and_tidy(world, outcomes)
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise
        crashes += any(isinstance(outcome.error, Crash) for outcome in outcomes)
    assert 0 < crashes < SEEDS


def test_the_scheduler_catches_a_protocol_without_fences(monkeypatch, clock):
    monkeypatch.setattr("sessionstore.engine.roots.Roots.fence", lambda self, stored, _: stored)
    with pytest.raises(Exception, match=r"assert|is missing"):
        test_interleavings(sweep_against_write, clock)
