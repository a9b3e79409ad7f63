"""The framework's own objects, for rules to store and compare."""

import json
from typing import Any


def messages() -> list[Any]:
    """A turn with a tool call, and every field that a message has."""
    from agent_framework import Content, Message

    call = Content.from_function_call(call_id="c1", name="weather", arguments={"city": "Oslo"})
    image = Content.from_data(b"\x89PNG\x00\xff", media_type="image/png")
    return [
        Message("user", ["look", image], author_name="Ada", message_id="m1"),
        Message("assistant", [Content.from_text_reasoning(text="hm"), call], message_id="m2"),
        Message("tool", [Content.from_function_result(call_id="c1", result="rain")]),
        Message("assistant", ["It rains."], additional_properties={"tags": ["a"], "n": 1}),
    ]


def through_json(value: Any) -> Any:
    """A message or a session, after the trip that a durable store gives it."""
    return type(value).from_dict(json.loads(json.dumps(value.to_dict())))


def described(value: Any) -> Any:
    """State as plain data, in which each object shows its class."""
    if isinstance(value, dict):
        return {key: described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(described, value))
    return {type(value).__name__: value.to_dict()} if hasattr(value, "to_dict") else value
