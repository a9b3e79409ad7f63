"""State that sessions share, changed atomically with an event in one of them.

A store commits one session at a time, so a change takes three steps. It is *proposed* in the shared
record, under a token. The session's commit lists that token, which decides it. Then it is *folded*
into the shared state. Whoever reads a record first folds the proposals that were decided, so a
writer that dies at any point leaves the event with its change, or neither.
"""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from sessionstore.contract.errors import SessionStoreError, UnavailableError
from sessionstore.contract.models import Context, JsonObject, SessionSnapshot, SessionState
from sessionstore.core.store import BaseStore

ABANDONED_AFTER = 3600.0
"""Seconds after which an undecided proposal is dropped. Its writer gives up long before."""

_VALUE = "value:"
_PROPOSALS = "proposals"


def pack(state: JsonObject) -> JsonObject:
    """Give state as top-level keys of `custom`, where a store keeps an unchanged value once."""
    return {_VALUE + key: value for key, value in state.items()}


def unpack(custom: JsonObject) -> JsonObject:
    """Give the state that `pack` put in `custom`."""
    return {k.removeprefix(_VALUE): v for k, v in custom.items() if k.startswith(_VALUE)}


class SharedState:
    """One app's or user's state: a single snapshot, rewritten in place, so it has no history."""

    def __init__(
        self,
        store: BaseStore,
        key: str,
        context: Context | None,
        decided_in: Callable[[str], Collection[str]],
    ) -> None:
        """`decided_in` gives the tokens that the session with a given key has committed."""
        self._store = store
        self.key = key
        self._context = context
        self._decided_in = decided_in

    def read(self) -> JsonObject:
        """Give the state, with every decided change in it."""
        custom = self._load()
        if proposals := custom.get(_PROPOSALS):
            decided = {
                p["token"] for p in proposals if p["token"] in self._decided_in(p["session"])
            }
            abandoned = {p["token"] for p in proposals if time.time() - p["at"] > ABANDONED_AFTER}
            custom = self.resolve(fold=decided, drop=abandoned)
        return unpack(custom)

    def propose(self, token: str, session_key: str, delta: JsonObject) -> None:
        """Record a change that takes effect if that session commits `token`."""
        proposal = {"token": token, "session": session_key, "at": time.time(), "delta": delta}
        self._update(lambda old: {**old, _PROPOSALS: [*old.get(_PROPOSALS, ()), proposal]})

    def resolve(self, *, fold: Collection[str] = (), drop: Collection[str] = ()) -> JsonObject:
        """Apply some proposals and discard others, each at most once. Gives the record after."""
        after: JsonObject = {}

        def change(old: JsonObject) -> JsonObject | None:
            nonlocal after
            proposals = old.get(_PROPOSALS, [])
            left = [p for p in proposals if p["token"] not in fold and p["token"] not in drop]
            after = {**old, _PROPOSALS: left}
            for proposal in proposals:
                if proposal["token"] in fold:
                    after.update(pack(proposal["delta"]))
            return after if len(left) < len(proposals) else None

        self._update(change)
        return after

    def renew(self, *, older_than: float) -> None:
        """Restart the record's time to live, unless that was done in the last few seconds."""

        def touch(old: JsonObject) -> JsonObject | None:
            return old if old and time.time() - old["written_at"] >= older_than else None

        if touch(self._load()):
            self._update(touch)

    def _load(self) -> JsonObject:
        return custom_of(self._store.get_snapshot(session_id=self.key, context=self._context))

    def _update(self, change: Callable[[JsonObject], JsonObject | None]) -> None:
        def mutate(current: SessionSnapshot[Any] | None) -> SessionSnapshot[Any] | None:
            custom = change(custom_of(current))
            if custom is None:
                return None
            state = SessionState[Any](custom={**custom, "written_at": time.time()})
            fields = {"session_id": self.key, "updated_at": datetime.now(UTC), "state": state}
            # The mark keeps it from being removed by age while sessions still read it.
            return SessionSnapshot.model_validate({**fields, "$shared": True})

        self._store.save_snapshot(self.key, mutate, context=self._context)


@contextmanager
def proposing(
    changes: Mapping[SharedState, JsonObject], token: str, session_key: str
) -> Iterator[None]:
    """Make `changes` take effect if, and only if, the body commits `token` in that session."""
    try:
        for shared, delta in changes.items():
            shared.propose(token, session_key, delta)
        yield
    except SessionStoreError as error:
        if not isinstance(error, UnavailableError):  # Otherwise the outcome is not known here.
            with suppress(SessionStoreError):
                for shared in changes:
                    shared.resolve(drop=[token])
        raise
    with suppress(SessionStoreError):  # It is decided: the next reader will fold it.
        for shared in changes:
            shared.resolve(fold=[token])


def custom_of(snapshot: SessionSnapshot[Any] | None) -> JsonObject:
    """Give a snapshot's `custom`; empty if there is none."""
    return (snapshot and snapshot.state and snapshot.state.custom) or {}
