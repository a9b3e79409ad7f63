"""State is a session's own keys, with its app's `app:` keys and its user's `user:` keys."""

import math
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from itertools import product
from typing import Any

from sessionstore_testkit.bridges.adk.client import Bench, Service, texts
from sessionstore_testkit.bridges.adk.port import Key
from sessionstore_testkit.harness import corpus, crashes
from sessionstore_testkit.harness.compare import require_same, show
from sessionstore_testkit.harness.failures import refusal, require
from sessionstore_testkit.harness.roundtrip import check_in_bulk
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import LONG_BATCH
from sessionstore_testkit.transcripts.port import spoil

_SCOPES = ("", "app:", "user:")


def in_every_scope(state: dict[str, Any]) -> dict[str, Any]:
    """The same keys as the session's own, as its app's and as its user's."""
    return {scope + key: deepcopy(value) for scope in _SCOPES for key, value in state.items()}


def _check_changes(kit: Bench, changes: Sequence[tuple[str, Any, Any]]) -> None:
    """Create a session with each key's old value, and change it to the new one by a delta."""
    key = kit.store.new_key()
    old = {name: value for name, value, _ in changes}
    new = {name: value for name, _, value in changes}
    session = kit.store.create(key, in_every_scope(old))
    kit.store.expect_state(key, in_every_scope(old), "The first state came back changed")
    kit.store.append(session, "change", in_every_scope(new))
    kit.store.expect_state(key, in_every_scope(new), "The state is not as the delta set it")


@rule(cause="The delta is merged deeply, as by `json_patch`, or a None removes its key.")
def test_deltas_are_shallow(kit: Bench) -> None:
    """A delta works as `dict.update` does: it replaces each value that it names, whole, even with
    None, and leaves the other keys."""
    changes = [(f"k{number}", *change) for number, change in enumerate(corpus.CHANGES)]
    check_in_bulk(kit, changes, partial(_check_changes, kit))
    kit.trace.restart()
    key = kit.store.new_key()
    session = kit.store.create(key, in_every_scope({"a": 1}))
    kit.store.append(session, "one", in_every_scope({"b": 2}))
    kit.store.append(session, "two")
    kit.store.expect_state(key, in_every_scope({"a": 1, "b": 2}), "A delta changed other keys")


@rule(cause="State passes through the database's JSON functions, or keys are used as paths.")
def test_values_and_keys(kit: Bench) -> None:
    """Any JSON value, under any key, comes back exactly in every scope."""
    values = [*corpus.TEXTS, *corpus.NUMBERS, *corpus.SHAPES]
    changes = [(f"k{number}", value, value) for number, value in enumerate(values)]
    names = [*corpus.KEYS, "apple", "username", "temperature", "a:app:b", "a:user:b", "a:temp:b"]
    changes += [(name, 1, 2) for name in names if not name.startswith("temp:")]
    check_in_bulk(kit, changes, partial(_check_changes, kit))


@rule(cause="State goes into a column or a record that has a limit.")
def test_large_state(kit: Bench) -> None:
    """Values of 70 KB and 0.5 MB, and more than a page of keys, come back whole in every scope."""
    kit.allowance += 10
    old, new = (corpus.noise(kit.random, length) for length in (70_000, corpus.RECORD_LIMITS[0]))
    _check_changes(kit, [("text", old, new)])
    kit.trace.restart()
    _check_changes(kit, [(f"k{number}", 1, 2) for number in range(LONG_BATCH)])


@rule(cause="The database's JSON functions cut text at a NUL, or round a long integer.")
def test_awkward_state_is_kept_or_refused(kit: Bench) -> None:
    """NUL and an integer past 64 bits in a delta come back exactly, or are refused with nothing
    changed. A refusal is an advisory."""
    for name in ("NUL", "an integer past 64 bits"):
        for value in kit.cases(corpus.REFUSABLE[name]):
            key, delta = kit.store.new_key(), in_every_scope({"v": value})
            session = kit.store.create(key, in_every_scope({"a": 1}))
            if refusal(partial(kit.store.append, session, "change", delta)):
                kit.advise(f"It refuses {name} in state", value)
                delta = {}
            kit.store.expect_state(key, in_every_scope({"a": 1}) | delta, "The state is altered")


@rule(cause="The event and each scope's state are separate commits, or the error is swallowed.")
def test_failed_change(kit: Bench) -> None:
    """An append whose delta has a value that is not JSON raises and stores nothing, or else stores
    the event and the rest of the delta."""
    for scope, value in kit.cases(product(_SCOPES, (object(), math.nan))):
        key = kit.store.new_key()
        session = kit.store.create(key, in_every_scope({"k": 1}))
        delta = in_every_scope({"k": 2}) | {scope + "odd": value}
        refused = refusal(partial(kit.store.append, session, "change", delta))
        stored = kit.store.existing(key)
        rest = {name: kept for name, kept in stored.state.items() if name != scope + "odd"}
        require_same(
            {
                "events": [] if refused else ["change"],
                "state": in_every_scope({"k": 1 if refused else 2}),
            },
            {"events": texts(stored), "state": rest},
            "The append raised, yet stored something" if refused else "The append was not stored",
        )


@rule(
    cause="Shared keys are stored with the session, or deleted with the last one, or user state "
    "is keyed by the user alone."
)
def test_scopes(kit: Bench) -> None:
    """`app:` keys show in every session of the app, and `user:` keys in every session of that user
    of it, old or new. They show nowhere else, and outlive every session."""
    store, key = kit.store, kit.store.new_key()
    sibling, colleague = store.beside(key), store.beside(key, user_id=kit.fresh("user"))
    stranger = store.beside(key, app_name=kit.fresh("app"))

    def expect(value: int) -> None:
        happened = "app: or user: state is in the wrong sessions"
        store.expect_state(sibling, {"app:k": value, "user:k": value}, happened)
        store.expect_state(colleague, {"app:k": value}, happened)
        store.expect_state(stranger, {}, happened)

    for other in (sibling, colleague, stranger):
        store.create(other)
    session = store.create(key, in_every_scope({"k": 1}))
    expect(1)
    store.append(session, "change", in_every_scope({"k": 2}))
    expect(2)
    store.change(sibling, "change", {"app:k": 3, "user:k": 3})
    store.expect_state(key, {"k": 2, "app:k": 3, "user:k": 3}, "A session has an old copy")
    store.append(session, "change", {"k": 4})
    store.remove(key)
    expect(3)
    for other in (sibling, colleague):
        store.remove(other)
    require_same(
        {"state": {"k": 5, "app:k": 3, "user:k": 3, "user:new": 1}},
        {"state": dict(store.create(store.beside(key), {"k": 5, "user:new": 1}).state)},
        "create_session gave a session without the shared state",
    )


@rule(
    cause="What is stored is taken from `session.state`, or compared with it, though its `app:` "
    "and `user:` keys may be out of date. Apply the event's delta to the stored state."
)
def test_outdated_shared_keys(kit: Bench) -> None:
    """When another session has changed a shared key, a session object's old copy of it neither
    comes back with a later delta nor stops one."""
    for scope in kit.cases(("app:", "user:")):
        key, a, b = kit.store.new_key(), scope + "a", scope + "b"
        session, sibling = kit.store.create(key, {a: 1}), kit.store.beside(key)
        kit.store.create(sibling, {a: 2})
        for delta, want in (({b: 1}, {a: 2, b: 1}), ({a: 1}, {a: 1, b: 1})):
            kit.store.append(session, "change", delta)
            kit.store.expect_state(sibling, want, "The shared state is not as the deltas left it")


@rule(
    cause="The `user:` prefix is kept, the state is looked up by the user alone, or the stored "
    "dict is handed out.",
    needs="user_state",
)
def test_user_state(kit: Bench) -> None:
    """`get_user_state` gives a copy of a user's keys, without their prefix."""
    key = kit.store.new_key()
    kit.store.create(key, in_every_scope({"a": [1]}) | {"user:user:b": 2})
    spoil(_user_state(kit.store, *key[:2]))
    kit.trace.remark("the caller then empties every list and dict in what it was given")
    for (app, user), want in {
        key[:2]: {"a": [1], "user:b": 2},
        (key.app_name, kit.fresh("user")): {},
        (kit.fresh("app"), key.user_id): {},
    }.items():
        got = _user_state(kit.store, app, user)
        require_same({"state": want}, {"state": got}, "get_user_state is wrong")


def implements_user_state(kit: Bench) -> None:
    """A probe. Any error but `NotImplementedError` is left for the rule to report."""
    require(hasattr(kit.subject.sample.store, "get_user_state"), "no get_user_state method")
    refused = refusal(partial(_user_state, kit.store, *kit.store.new_key()[:2]))
    is_absent = refused and isinstance(refused.error, NotImplementedError)
    require(not is_absent, "get_user_state is not implemented")


def _user_state(store: Service, app: str, user: str) -> Any:
    text = f"get_user_state({show(app)}, {show(user)})"
    return store.invoke(text, "read", lambda it: it.get_user_state(app_name=app, user_id=user))


@rule(cause="The event is stored before the base class trims it, or `session.state` is saved.")
def test_temp_keys(kit: Bench) -> None:
    """A `temp:` key reaches the session object, but neither the stored state nor the event."""
    key = kit.store.new_key()
    session = kit.store.create(key, {"temp:first": 1})
    kit.store.append(session, "one", {"temp:k": 1, "k": 1})
    kit.store.append(session, "two", {"k": 2})
    require(session.state.get("temp:k") == 1, "The session object lacks the temp: key.")
    kit.store.expect_state(key, {"k": 2}, "A temp: key was stored")
    deltas = [dict(stored.actions.state_delta) for stored in kit.store.existing(key).events]
    require_same({"deltas": [{"k": 1}, {"k": 2}]}, {"deltas": deltas}, "Stored events are wrong")


@rule(cause="The service keeps or hands out the caller's own objects, or shallow copies of them.")
def test_state_is_copied(kit: Bench) -> None:
    """Changing a state that was passed in or handed out changes nothing in the service."""
    key, want = kit.store.new_key(), in_every_scope({"a": {"b": [1]}})

    def edit(what: str, value: Any) -> None:
        kit.trace.remark(f"the caller empties every list and dict in {what}")
        spoil(value)
        kit.store.expect_state(key, want, "The stored state changed with the caller's objects")

    session = kit.store.create(key, given := deepcopy(want))
    edit("the state that it passed, and in the new session's", [given, session.state])
    session, delta = kit.store.existing(key), in_every_scope({"c": [[2]]})
    appended = kit.store.append(session, "change", delta)
    want |= delta
    edit("that event and that session's state", [appended, session.state])
    edit("that session's state", kit.store.existing(key).state)
    edit("the listed session's state", [found.state for found in kit.store.listed(*key[:2])])


@rule(
    cause="The event, the session's state and the shared state are separate commits.",
    needs="processes",
)
def test_killed_change(kit: Bench) -> None:
    """When an append's process is killed at any step, the event and all of its delta are stored,
    `app:` and `user:` keys included, or none of them is."""

    def check(key: Key, survivor: Service) -> None:
        said = texts(survivor.existing(key))
        want = in_every_scope({"k": 2 if said else 1})
        stored = "is stored, but not all of its delta" if said else "is lost, but not its delta"
        survivor.expect_state(key, want, f"After the kill, the event {stored}")

    def scenario() -> crashes.Scenario[Service]:
        key = kit.store.new_key()
        kit.store.create(key, in_every_scope({"k": 1}))
        delta = in_every_scope({"k": 2})
        return lambda doomed: doomed.change(key, "change", delta), partial(check, key)

    crashes.kill_at_each_step(kit, scenario)
