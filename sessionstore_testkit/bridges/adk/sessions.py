"""A session is named by its app, its user and its id together."""

import time
from collections.abc import Sequence
from functools import partial

from sessionstore_testkit.bridges.adk.client import Bench, require_error
from sessionstore_testkit.bridges.adk.port import Key
from sessionstore_testkit.harness import corpus
from sessionstore_testkit.harness.compare import require_same, show
from sessionstore_testkit.harness.failures import require
from sessionstore_testkit.harness.identifiers import accepted, check_nothing_escaped, tagged
from sessionstore_testkit.harness.suite import rule

_ALIKE = [
    ["@@a", "@@A", "@@\xe1", "@@a\u0301", "@@ab", "@@a-b", "@@a_b", "@@a.b", "@@a/b", "@@a:b"],
    ["@@a_c", "@@abc", "@@a%", "@@a*", "@@a'", "@@a@example.com", "@@a_example_com", "../../@@"],
    corpus.LONG_IDS[2],
]


def _key_of(session: object) -> list[str]:
    return [getattr(session, name) for name in ("app_name", "user_id", "id")]


def _expect_listed(kit: Bench, app: str, user: str | None, keys: Sequence[Key]) -> None:
    want = sorted(list(key) for key in keys if key[0] == app and user in (None, key[1]))
    got = sorted(map(_key_of, kit.store.listed(app, user)))
    require_same({"sessions": want}, {"sessions": got}, "list_sessions is wrong")


def _check_apart(kit: Bench, keys: Sequence[Key]) -> None:
    """Each key has a session, state, events and a listing of its own, and can be deleted alone."""

    def state_of(key: Key) -> dict[str, int]:
        """Names whose state it is, by the first of the keys to have that app, user or id."""
        lengths = {"app:owner": 1, "user:owner": 2, "owner": 3}
        return {name: [k[:n] for k in keys].index(key[:n]) for name, n in lengths.items()}

    def begin(key: Key) -> None:
        kit.store.create(key, state_of(key))

    kit.trace.restart()
    made: list[Key] = []
    for key in keys:
        name = max(key, key=lambda part: not corpus.is_plain(part))
        if accepted(kit, "app name or user id", name, partial(_require_absent, kit, key)):
            made += [key] if accepted(kit, "app name or user id", name, partial(begin, key)) else []
    for key in made:
        kit.store.change(key, f"m{keys.index(key)}", {})
    for key in list(made):
        with kit.trace.aside():
            happened = "Sessions of different apps or users are mixed up"
            kit.store.expect_state(key, state_of(key), happened)
            kit.store.expect_events(key, [f"m{keys.index(key)}"], happened)
            _expect_listed(kit, key.app_name, key.user_id, made)
        kit.store.remove(key)
        made.remove(key)


def _require_absent(kit: Bench, key: Key) -> None:
    with kit.trace.aside():
        require(kit.store.get(key) is None, f"{show(list(key))} gives another's session.")


@rule(cause="The returned session lacks a field, or ids come from a counter or the clock.")
def test_create(kit: Bench) -> None:
    """An absent session is None. A new one has its app, user, id and state, and no events. With no
    id given, each gets an id of its own."""
    key = kit.store.new_key()
    require(kit.store.get(key) is None, "A session that was never created is not None.")
    for session in (kit.store.create(key, {"a": 1}), kit.store.existing(key)):
        require_same(
            {"ids": list(key), "state": {"a": 1}, "events": []},
            {"ids": _key_of(session), "state": dict(session.state), "events": session.events},
            "The new session is not as it was created",
        )
    minted = [kit.store.create(key._replace(session_id="")).id for _ in range(4)]
    require(all(minted) and len(set(minted)) == 4, f"Generated ids repeat: {show(minted)}.")
    for session_id in minted:
        kit.store.expect_state(key._replace(session_id=session_id), {}, "A new session has state")


@rule(cause="The session is upserted, or shared state is written before the id is checked.")
def test_duplicate_id(kit: Bench) -> None:
    """Creating a session whose id is taken raises `AlreadyExistsError`, and changes nothing."""
    key, state = kit.store.new_key(), {"a": 1, "app:a": 1, "user:a": 1}
    kit.store.append(kit.store.create(key, dict(state)), "first")
    again = partial(kit.store.create, key, dict.fromkeys(state, 2))
    require_error(again, "AlreadyExistsError", "Creating a session a second time")
    kit.store.expect_state(key, state, "The refused create changed the state")
    kit.store.expect_events(key, ["first"], "The refused create changed the events")


@rule(cause="A session, its events or a delete are keyed by the session's id alone.")
def test_apps_and_users_are_apart(kit: Bench) -> None:
    """The same session id under another user or app is another session."""
    key = kit.store.new_key()
    others = [key._replace(user_id=kit.fresh("user")), key._replace(app_name=kit.fresh("app"))]
    _check_apart(kit, [key, *others])


@rule(cause="App names or user ids are folded, cut, used as patterns, or joined into a path.")
def test_app_names_and_user_ids_are_opaque(kit: Bench) -> None:
    """App names and user ids that look alike name different apps and users."""
    for field in ("app_name", "user_id"):
        for family in _ALIKE:
            key = kit.store.new_key()
            _check_apart(kit, [key._replace(**{field: name}) for name in tagged(family)])
    check_nothing_escaped(kit)


@rule(
    cause="A key is made by joining the app, the user or the id with a separator: "
    "a session's key, or that of a user's state."
)
def test_joined_keys(kit: Bench) -> None:
    """App `a:b` with user `c` is not app `a` with user `b:c`, and likewise for a user and an id."""
    for mark in ("-", "_", "", ":", "/", ".", "|", "#"):
        a, b, c, d = tagged(["@@a", "@@b", "@@c", "@@d"])
        keys = [Key(a + mark + b, c, d), Key(a, b + mark + c, d), Key(a, b, c + mark + d)]
        _check_apart(kit, keys)


@rule(cause="Only one page of results is read, or `user_id=None` is compared like a user's id.")
def test_listing(kit: Bench) -> None:
    """`list_sessions` gives each of a user's sessions once, past a page of results. With no user,
    it gives every user's. It changes nothing."""
    first = kit.store.new_key()
    _expect_listed(kit, first.app_name, first.user_id, [])
    keys = [first, kit.store.beside(first, user_id=kit.fresh("user")), kit.store.new_key()]
    for more in (keys, [kit.store.beside(first) for _ in range(110)]):
        for key in more:
            kit.store.create(key)
        for text in ("one", "two"):
            kit.store.change(first, text, {})
        for user in (first.user_id, None):
            _expect_listed(kit, first.app_name, user, list({*keys, *more}))
    kit.store.expect_events(first, ["one", "two"] * 2, "Listing changed a stored session")


@rule(cause="The listing is not sorted, or an append leaves the stored update time as it was.")
def test_listing_order(kit: Bench) -> None:
    """Sessions are listed by `last_update_time`, oldest first, and an append is an update."""
    first = kit.store.new_key()
    keys = [first, kit.store.beside(first), kit.store.beside(first)]
    for key in keys:
        kit.store.create(key)
        time.sleep(0.005)
    for key in (keys[1], keys[0]):
        kit.store.change(key, "hello", {})
        time.sleep(0.005)
        times = {s.id: s.last_update_time for s in kit.store.listed(*first[:2])}
        order = list(times.values())
        require(order == sorted(order), f"Sessions are not listed oldest first: {show(times)}.")
        require(
            times.get(key.session_id) == max(order),
            f"{show(key.session_id)} has the newest event, but not the newest time: {show(times)}.",
        )


@rule(cause="The delete leaves the state or the listing behind, or an append upserts the session.")
def test_deleted_session(kit: Bench) -> None:
    """A deleted session is None and is not listed. Appending to it raises `SessionNotFoundError`
    and does not bring it back. Created again, it starts empty."""
    key = kit.store.new_key()
    session = kit.store.create(key, {"a": 1})
    kit.store.append(session, "first", {"b": 1})
    kit.store.remove(key)
    late = partial(kit.store.append, session, "late", {"c": 1, "user:c": 1})
    require_error(late, "SessionNotFoundError", "Appending to a deleted session")
    require(kit.store.get(key) is None, "The session was deleted, but is still there.")
    _expect_listed(kit, key.app_name, key.user_id, [])
    kit.store.create(key)
    kit.store.expect_state(key, {}, "State has outlived its session")
    kit.store.expect_events(key, [], "Events have outlived their session")
