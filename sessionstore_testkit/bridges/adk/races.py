"""One session object takes concurrent appends. A second, outdated one is stale."""

import itertools
import time
from collections.abc import Sequence
from functools import partial

from sessionstore_testkit.bridges.adk.client import Bench, Service, require_kind, texts
from sessionstore_testkit.bridges.adk.port import Key
from sessionstore_testkit.bridges.adk.state import in_every_scope
from sessionstore_testkit.harness.compare import require_same
from sessionstore_testkit.harness.failures import StoreRaised, refusal, require
from sessionstore_testkit.harness.racing import contended
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.contests import Start, abreast, while_dawdling

_WRITTEN_BACK = (
    "State is read, updated and written back whole, with nothing to stop another writer in "
    "between. A lock on the session does not cover its app's or its user's state."
)


def _outdated_is_refused(kit: Bench, rival: Service, step: float) -> bool:
    """Append through an outdated object, after a rival's event that is `step` seconds later."""
    kit.trace.restart()
    store, key, now = kit.store, kit.store.new_key(), int(time.time()) + 2
    store.append(store.create(key), "first", timestamp=now)
    outdated = store.existing(key)
    rival.append(rival.existing(key), "rival", {"a": 1}, "another_copy", timestamp=now + step)
    late = partial(store.append, outdated, "late", in_every_scope({"b": 1}), "outdated_copy")
    if refused := refusal(partial(late, timestamp=now + 2 * step)):
        require_kind(refused, "StaleSessionError", "Appending through an outdated session")
        store.expect_events(key, ["first", "rival"], "The refused event was stored")
        store.expect_state(key, {"a": 1}, "The refused event changed the state")
        if "late" in texts(outdated):
            kit.advise(
                "It leaves a refused event in the caller's session object", "StaleSessionError"
            )
        store.append(store.existing(key), "retry", called="fresh_copy", timestamp=now + 3)
    else:
        said = sorted(map(str, texts(store.existing(key))))
        require_same(["first", "late", "rival"], said, "An outdated session overwrote the events")
        state = {"a": 1} | in_every_scope({"b": 1})
        store.expect_state(key, state, "An outdated session overwrote the state")
    return refused is not None


def _rivals(kit: Bench) -> list[Service]:
    return [kit.store, kit.second()] if kit.offers("shared") else [kit.store]


@rule(cause="The stored revision is not compared with the session object's, in the transaction.")
def test_outdated_session(kit: Bench) -> None:
    """An append through an outdated session object raises `StaleSessionError` and changes nothing.
    A service that persists nothing may take it instead, if nothing is lost."""
    for rival in _rivals(kit):
        require(
            _outdated_is_refused(kit, rival, 1) or not kit.offers("processes"),
            "An outdated session's event was stored. It must raise StaleSessionError: that is how "
            "the runner knows to drop a summary, or an abort's events, that a newer turn has "
            "overtaken.",
        )


@rule(cause="Staleness is judged by `last_update_time`. Compare a version that each write changes.")
def test_outdated_session_with_equal_timestamps(kit: Bench) -> None:
    """A service that refuses an outdated session does so even if the events share a timestamp."""
    for rival in _rivals(kit):
        if _outdated_is_refused(kit, rival, 1):
            require(
                _outdated_is_refused(kit, rival, 0),
                "An outdated session's event was stored, because the event that outdated it has "
                "the same timestamp as the one before. It must raise StaleSessionError.",
            )


@rule(cause="Each append checks the version that it saw on entry. Make them take turns.")
def test_appends_through_one_object(kit: Bench) -> None:
    """Concurrent appends through one session object, as parallel agents make them, all succeed."""

    def contest(start: Start) -> None:
        key, said = kit.store.new_key(), ["a", "b", "c"]
        session = kit.store.create(key)
        start([partial(kit.store.append, session, x, in_every_scope({x: 1})) for x in said])
        kit.store.append(session, "d")
        got = sorted(map(str, texts(kit.store.existing(key))))
        require_same({"events": [*said, "d"]}, {"events": got}, "An append was lost or repeated")
        kit.store.expect_state(key, in_every_scope(dict.fromkeys(said, 1)), "A delta was lost")

    abreast(kit, contest)


@rule(cause="The id is looked up and then inserted, or upserted. Rely on a unique key.")
def test_racing_creates(kit: Bench) -> None:
    """Of concurrent creates of one id, exactly one succeeds, and its state is the one stored."""
    stores = _rivals(kit) * 2

    def contest(start: Start) -> None:
        key = kit.store.new_key()
        creates = [partial(store.create, key, {"by": n}) for n, store in enumerate(stores)]
        results = start([partial(contended, create) for create in creates])
        winners = [n for n, result in enumerate(results) if not isinstance(result, StoreRaised)]
        require(len(winners) == 1, f"{len(winners)} creates of one id succeeded; just one must.")
        kit.store.expect_state(key, {"by": winners[0]}, "The state is not the winner's")

    abreast(kit, contest)


class _Deltas:
    """Writers that each set keys of their own. Whatever was acknowledged must be there."""

    def __init__(self, kit: Bench, count: int, one_session: bool) -> None:
        first = kit.store.new_key()
        self.keys = [first if one_session else kit.store.beside(first) for _ in range(count)]
        for key in dict.fromkeys(self.keys):
            kit.store.create(key)
        self._serial = itertools.count(1)
        self._set: list[tuple[Key, str]] = []

    def change(self, key: Key, store: Service) -> None:
        name = f"k{next(self._serial)}"
        result = contended(partial(store.change, key, name, in_every_scope({name: 1})))
        if not isinstance(result, StoreRaised):
            self._set.append((key, name))

    def check(self, store: Service) -> None:
        require(self._set, "Every append was refused. Of writers that race, one must win.")
        states = {key: store.existing(key).state for key in dict.fromkeys(self.keys)}
        for key, name in self._set:
            for scoped in in_every_scope({name: 1}):
                require(scoped in states[key], f"Setting {scoped!r} was acknowledged, then lost.")


def _change_abreast(kit: Bench, stores: Sequence[Service], one_session: bool) -> None:
    def contest(start: Start) -> None:
        deltas = _Deltas(kit, len(stores), one_session)
        start([partial(deltas.change, *pair) for pair in zip(deltas.keys, stores, strict=True)])
        deltas.check(kit.store)

    abreast(kit, contest)


@rule(cause=_WRITTEN_BACK)
def test_racing_deltas(kit: Bench) -> None:
    """No acknowledged delta is lost, whether writers share a session or just an app and a user."""
    for one_session in (True, False):
        _change_abreast(kit, _rivals(kit) * 2, one_session)


@rule(cause=_WRITTEN_BACK + " Lock in the storage itself.", needs="processes")
def test_deltas_across_processes(kit: Bench) -> None:
    """No acknowledged delta is lost, however slowly another process goes through its append."""
    for one_session in kit.cases((True, False)):
        deltas = _Deltas(kit, 2, one_session)
        theirs, ours = deltas.keys
        while_dawdling(kit, partial(deltas.change, theirs), partial(deltas.change, ours, kit.store))
        deltas.check(kit.store)
