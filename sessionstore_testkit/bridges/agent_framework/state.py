"""A session store keeps whole `AgentSession`s."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from sessionstore_testkit.bridges.agent_framework import samples
from sessionstore_testkit.bridges.agent_framework.samples import session_with
from sessionstore_testkit.harness import corpus
from sessionstore_testkit.harness.compare import difference, require_same, show
from sessionstore_testkit.harness.failures import StoreRaised, refusal, require
from sessionstore_testkit.harness.instance import Call
from sessionstore_testkit.harness.roundtrip import check_in_bulk
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import Bench


def _fields(session: Any) -> Any:
    names = ("session_id", "service_session_id", "state")
    if not all(hasattr(session, name) for name in names):
        return session
    return {name: samples.described(getattr(session, name)) for name in names}


def _set(kit: Bench, key: str, session: Any) -> None:
    text = f"set({show(key)}, {show(_fields(session))})"
    kit.store.call(text, "write", Call(lambda port: port.store.set(key, session)))


def _get(kit: Bench, key: str) -> Any:
    call = Call(lambda port: port.store.get(key))
    return kit.store.call(f"get({show(key)})", "read", call, lambda got: show(_fields(got)))


def _round_trip(kit: Bench, key: str, session: Any) -> None:
    want = _fields(session)
    _set(kit, key, session)
    require_same({"session": want}, {"session": _fields(_get(kit, key))}, "It came back changed")


@rule(cause="An absent session is made up, or one with no state is taken for absent.")
def test_absent_is_none(kit: Bench) -> None:
    """`get` gives None for an id that was never set or was deleted, not for an empty session."""
    chat = kit.store.new_chat()
    require(_get(kit, chat.id) is None, "An id that was never set gives something other than None.")
    _round_trip(kit, chat.id, session_with({}, session_id=chat.id))
    kit.store.delete(chat)
    require(_get(kit, chat.id) is None, "An id that was deleted gives something other than None.")


@rule(cause="Only the state is stored, or it is stored under the session's own id, not the key.")
def test_session_ids(kit: Bench) -> None:
    """A session keeps its `session_id` and `service_session_id`, which may be a mapping, whatever
    key it is set under."""
    key, own = kit.fresh("key"), kit.fresh("own")
    for service_id in ("conv_1", "conv_2", {"task": "t1", "turn": 1}, None):
        _round_trip(kit, key, session_with({"a": 1}, session_id=own, service_session_id=service_id))
    _round_trip(kit, key, session_with({"a": 1}, session_id=kit.fresh("own")))
    require(_get(kit, own) is None, "The session is also found under its own id.")


@rule(cause="The new state is merged into the old one, or some keys are filtered out.")
def test_state_is_replaced(kit: Bench) -> None:
    """`set` replaces the whole state: any string can be a key, and removed keys stay removed."""
    key = kit.fresh("key")
    shrinking: list[dict[str, Any]] = [{"a": {"b": 1, "c": 2}, "d": None}, {"a": {}}, {}]
    for state in (dict.fromkeys(corpus.KEYS, 1), *shrinking):
        _round_trip(kit, key, session_with(state, session_id=key))


@rule(cause="`session.state` is serialised directly. Use the session's to_dict and from_dict.")
def test_typed_state(kit: Bench) -> None:
    """Objects of a registered type, such as the `Message`s of a history, come back as objects."""

    def round_trip(messages: Sequence[Any]) -> None:
        key = kit.fresh("key")
        _round_trip(kit, key, session_with({"chat": {"messages": list(messages)}}, session_id=key))

    check_in_bulk(kit, samples.messages(), round_trip)


@rule(cause="The store keeps, or hands out, the caller's own session or a shallow copy of it.")
def test_sessions_are_independent(kit: Bench) -> None:
    """Changing a session after `set`, or one that `get` gave, changes nothing in the store."""
    key = kit.fresh("key")
    given = session_with({"chat": samples.messages()[:1]}, session_id=key)
    want = {"session": _fields(given)}
    _round_trip(kit, key, given)
    for session in (given, _get(kit, key)):
        kit.trace.remark("the caller changes that session, and a Message in its state")
        session.service_session_id = session.state["chat"][0].author_name = "changed"
        session.state["new"] = 1
        require_same(want, {"session": _fields(_get(kit, key))}, "The stored session changed too")


@rule(cause="State that cannot be read is taken for an absent session.")
def test_state_shaped_like_a_type_tag(kit: Bench) -> None:
    """The framework marks its own objects with a `type` key. A plain `{"type": "message"}` comes
    back or raises, and never makes the session look absent. If `set` takes it and `get` then
    raises or alters it, that is an advisory."""
    key, state = kit.fresh("key"), {"last": {"type": "message"}}
    if refusal(partial(_set, kit, key, session_with(dict(state), session_id=key))):
        return
    try:
        got = _get(kit, key)
    except StoreRaised:
        kit.advise("It saves state that it then cannot read", state)
        return
    require(got is not None, "The session was saved, but now looks absent.")
    if difference(state, got.state):
        kit.advise("It reads plain state as one of the framework's objects", state)
