"""A copy moves only what each turn adds, and that never changes the result."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sessionstore import SessionState, open_store
from sessionstore.core.cursor import Cursor
from sessionstore.engine import codec
from sessionstore.operations import copy_sessions
from tests.operations.data import exported, put

VALUES = st.sampled_from([None, 1, 1.0, True, {}, {"a": 1}, {"a": "long " * 30}])
STEPS = st.tuples(
    st.sampled_from(["append", "custom", "artifact", "unknown", "trim", "edit", "stateless"]),
    st.sampled_from(["child", "branch", "rewrite"]),
    VALUES,
)


def changed(state, change, value):
    state = state or SessionState()
    match change:
        case "append":
            state.messages.append({"value": value})
        case "custom":
            state.custom = value
        case "artifact":
            state.artifacts.append({"value": value})
        case "unknown":
            state.vendor = value
        case "trim":
            state.messages = [*state.messages[1:], {"value": value}]
        case "edit":
            state.messages[:1] = [{"edited": value}, {}]
    return None if change == "stateless" else state


@settings(max_examples=60)
@given(steps=st.lists(STEPS, min_size=2, max_size=12), files=st.booleans())
def test_any_history_is_copied_exactly_and_then_found_unchanged(tmp_path_factory, steps, files):
    url = tmp_path_factory.mktemp("copy").as_uri() if files else "memory://"
    with open_store("memory://") as source, open_store(url) as target:
        saved = [put(source, "s", "first")]
        for at, (change, place, value) in enumerate(steps, 1):
            base = saved[-1 if place == "child" else len(saved) // 2]
            state = source.get_snapshot(snapshot_id=base.snapshot_id).state
            state = changed(state, change, value)
            if place == "rewrite":
                fields = {"state": state, "created_at": base.created_at}
                put(source, "s", base.snapshot_id, base.parent_id, **fields)
            else:
                saved.append(put(source, "s", f"x{at}", base.snapshot_id, at, state=state))
        assert copy_sessions(source, target).snapshots == len(saved)
        assert exported(target) == exported(source)
        again = copy_sessions(source, target)
        assert (again.unchanged, again.snapshots, again.problems) == (len(saved), 0, [])


def test_each_message_of_a_long_chat_is_read_once_on_each_side(source, target, monkeypatch):
    for turn in range(200):
        source.append("s", [{"turn": turn}], update_custom=lambda _, turn=turn: turn // 100)
    decode, counts = codec.decode_all, []
    monkeypatch.setattr(
        codec, "decode_all", lambda items: counts.append(len(items)) or decode(items)
    )
    assert copy_sessions(source, target).snapshots == 200
    assert copy_sessions(source, target).unchanged == 200
    assert 3 * 200 <= sum(counts) < 3 * 200 + 10


def test_a_turn_that_differs_only_in_what_it_adds_is_reported(source, target):
    for store, value in ((source, 1), (target, True)):
        put(store, "s", "x", state=SessionState(messages=[{}]))
        put(store, "s", "y", "x", state=SessionState(messages=[{}, {"value": value}]))
    [problem] = copy_sessions(source, target).problems
    assert "'y' differs" in problem.message


@pytest.mark.parametrize("side", ["source", "target"])
def test_a_parent_rewritten_during_the_copy_does_not_change_its_child(
    source, target, monkeypatch, side
):
    messages = [{"n": 1}, {"n": 2}, {"n": 3}]
    put(source, "s", "x", state=SessionState(messages=messages[:1]))
    put(source, "s", "y", "x", state=SessionState(messages=messages))
    growth = Cursor.growth

    def after_a_rewrite(cursor, snapshot_id):
        put(source if side == "source" else target, "s", "x", state=SessionState())
        return growth(cursor, snapshot_id)

    monkeypatch.setattr(Cursor, "growth", after_a_rewrite)
    assert copy_sessions(source, target).problems == []
    assert target.get_messages("s") == messages
