import copy
from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sessionstore import InvalidArgumentError
from sessionstore.conversations import char_budget, compose, sliding_window
from tests.conversations.shapes import SHAPES, anthropic, exchanges, openai_chat, openai_reasoning

quick = settings(max_examples=20, derandomize=True, deadline=None, database=None)
SYSTEM = {"role": "system", "content": "Be brief."}


def user(text):
    return {"role": "user", "content": text}


def is_prompt(message):
    return message.get("role") in ("system", "developer")


def whole_endings(parts):
    """Every right answer, shortest first: the prompts, and the last few exchanges whole."""
    return [
        [m for i, part in enumerate(parts) for m in part if i >= start or is_prompt(m)]
        for start in range(len(parts), -1, -1)
    ]


@pytest.mark.parametrize("shape", SHAPES)
@quick
@given(data=st.data())
def test_every_limit_keeps_the_prompts_and_whole_exchanges(shape, data):
    parts = data.draw(exchanges(shape))
    messages = list(chain.from_iterable(parts))
    before, endings = copy.deepcopy(messages), whole_endings(parts)
    for limit in range(len(messages) + 2):
        fitting = [e for e in endings if sum(not is_prompt(m) for m in e) <= limit]
        assert sliding_window(limit)(messages) == fitting[-1]
        assert compose(char_budget(30), sliding_window(limit))(messages) in fitting
    for limit in range(60):
        assert char_budget(limit)(messages) in endings
    assert char_budget(10_000)(messages) == messages == before


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape is not openai_reasoning])
@quick
@given(data=st.data())
def test_a_users_strategy_that_cuts_anywhere_is_mended(shape, data):
    parts = [part for part in data.draw(exchanges(shape)) if not is_prompt(part[0])]
    messages = [SYSTEM, *chain.from_iterable(parts)]
    for cut in range(len(messages) + 1):
        kept = compose(lambda all_, cut=cut: all_[cut:])(messages)
        assert kept in whole_endings([[SYSTEM], *parts])


def test_a_call_goes_when_a_strategy_drops_its_result():
    messages = [user("a"), *openai_chat(["x", "y"]), user("b")]
    drop_one = compose(lambda all_: [m for m in all_ if m.get("tool_call_id") != "y"])
    assert drop_one(messages) == [user("a"), user("b")]


def test_a_call_that_is_still_running_stays():
    messages = [*openai_chat(["x"]), user("a"), openai_chat(["x"])[0]]
    assert compose(sliding_window(2))(messages) == messages[2:]


def test_a_result_that_never_had_a_call_is_not_sent():
    assert sliding_window(9)([user("a"), anthropic(["x"])[1], user("b")]) == [user("a"), user("b")]


def test_a_strategy_may_rewrite_the_prompt():
    shorter = {"role": "system", "content": "Brief."}
    assert compose(lambda all_: [shorter, *all_[1:]])([SYSTEM, user("a")]) == [shorter, user("a")]


@pytest.mark.parametrize(("limit", "kept"), [(0, 0), (11, 0), (12, 1), (16, 1), (17, 2)])
def test_the_budget_counts_text_and_the_prompt(limit, kept):
    turns = [user("12345"), user([{"type": "text", "text": "123"}])]
    assert char_budget(limit)([SYSTEM, *turns]) == [SYSTEM, *turns[2 - kept :]]


def test_the_budget_counts_a_tools_data_whatever_its_keys():
    messages = anthropic(["x"])
    messages[0]["content"][0]["input"] = {"id": "x" * 100}
    assert char_budget(100)(messages) == []


@pytest.mark.parametrize("strategy", [sliding_window, char_budget])
@pytest.mark.parametrize("limit", [-1, 1.5, "3", None, True])
def test_a_bad_limit_is_refused(strategy, limit):
    with pytest.raises(InvalidArgumentError, match="max_"):
        strategy(limit)
