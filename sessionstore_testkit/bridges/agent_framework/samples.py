"""The framework's own objects, for rules to store and compare."""

import json
from typing import Any


def session_with(state: dict[str, Any], **ids: Any) -> Any:
    """An `AgentSession`."""
    from agent_framework import AgentSession

    session = AgentSession(**ids)
    session.state = state
    return session


def messages() -> list[Any]:
    """A turn with tool calls, every field that a message has, and the usual kinds of content."""
    from agent_framework import Content, Message

    call = Content.from_function_call(call_id="c1", name="weather", arguments={"city": "Oslo"})
    image = Content.from_data(b"\x89PNG\x00\xff", media_type="image/png")
    link = Content.from_uri("https://example.com/a.pdf", media_type="application/pdf")
    thought = Content.from_text_reasoning(id="r1", text="hm", protected_data="c2lnbmVk")
    unparsed = Content.from_function_call(call_id="c2", name="time", arguments='{"zone": "CET"}')
    failure = Content.from_function_result(call_id="c2", result="", exception="No such zone.")
    cited = Content.from_text(
        "See the forecast.",
        annotations=[{"type": "citation", "title": "Forecast", "url": "https://example.com"}],
        additional_properties={"signature": "c2ln"},
    )
    others = [
        Content.from_hosted_file("file_1"),
        Content.from_error(message="Cut short.", error_code="length"),
        Content.from_usage({"input_token_count": 7}),
    ]
    return [
        Message("user", ["look", image, link], author_name="Ada", message_id="m1"),
        Message("assistant", [thought, call, unparsed], message_id="m2"),
        Message("tool", [Content.from_function_result(call_id="c1", result="rain"), failure]),
        Message("assistant", [cited, "And a second text.", *others]),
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
    if hasattr(value, "to_dict"):
        return {f"<a {type(value).__name__} object>": value.to_dict()}
    return value
