"""The framework's own objects, for rules to store and compare."""

import inspect
import json
import warnings
from contextlib import suppress
from copy import deepcopy
from functools import cache
from typing import Any, get_type_hints

from sessionstore_testkit.harness.corpus import LONG_TEXT
from sessionstore_testkit.transcripts.specimens import Fields, filled, those_kept


def session_with(state: dict[str, Any], **ids: Any) -> Any:
    """An `AgentSession`."""
    from agent_framework import AgentSession

    session = AgentSession(**ids)
    session.state = state
    return session


def messages() -> list[Any]:
    """A conversation with every field that a message has, and every kind of content."""
    from agent_framework import Content, Message

    image = Content.from_data(b"\x89PNG\x00\xff" + LONG_TEXT.encode(), media_type="image/png")
    return [
        Message("user", ["look", image], author_name="Ada", message_id="z1"),
        Message("assistant", ["one text,", "", " and another"], message_id="a2"),
        Message("assistant", [], additional_properties={"tags": ["a"], "n": 1}),
        Message("tool", [Content.from_function_result(call_id="c1", result=LONG_TEXT)]),
        *(_holding(fields) for fields in deepcopy(_contents())),
    ]


def _holding(content: Fields) -> Any:
    from agent_framework import Content, Message

    role = "tool" if content["type"] == "function_result" else "assistant"
    return Message(role, [Content.from_dict(content)])


@cache
def _contents() -> list[Fields]:
    """What each `Content.from_...` makes when it is given every argument, as dicts."""
    from agent_framework import Content
    from agent_framework.exceptions import ContentError

    refusals = (ValueError, TypeError, ContentError)
    call = Content.from_function_call(call_id="c1", name="weather", arguments={"city": "Oslo"})
    image = Content.from_uri("https://example.com/a.png", media_type="image/png")
    made = []
    for name, make in inspect.getmembers(Content, inspect.ismethod):
        if name.startswith("from_") and name != "from_dict":
            hints = get_type_hints(make)
            wanted = {key: hints[key] for key in inspect.signature(make).parameters}
            inner = call if "approval" in name else image
            # The framework drops a `raw_representation` when it pickles.
            for arguments in filled(wanted, {Content: [inner], "raw_representation": []}):
                with suppress(*refusals), warnings.catch_warnings(action="ignore"):
                    made.append(make(**arguments).to_dict())
    return those_kept(made, _survives_json)


def _survives_json(content: Fields) -> bool:
    return bool(through_json(_holding(deepcopy(content))).to_dict()["contents"] == [content])


def through_json(value: Any) -> Any:
    """A message or a session, after the trip that a durable store gives it."""
    return type(value).from_dict(json.loads(json.dumps(value.to_dict())))


def described(value: Any) -> Any:
    """State as plain data, in which each object shows its class."""
    if isinstance(value, dict):
        return {key: described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(described, value))
    if hasattr(value, "to_dict"):
        return {f"<a {type(value).__name__} object>": value.to_dict()}
    return value
