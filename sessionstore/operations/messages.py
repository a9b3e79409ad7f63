"""Read any provider's message as a speaker and a list of things said or done."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic.alias_generators import to_snake

from sessionstore.contract.models import JsonObject

_CALLS = {
    "function",
    "function_call",
    "server_tool_use",
    "tool_call",
    "tool_request",
    "tool_use",
}
_RESULTS = {
    "function_call_output",
    "function_response",
    "function_result",
    "tool_response",
    "tool_result",
}
_THOUGHTS = {"reasoning", "text_reasoning", "thinking"}
_MEDIA = {
    "data",
    "document",
    "file",
    "file_data",
    "image",
    "image_url",
    "inline_data",
    "input_audio",
    "input_file",
    "input_image",
    "media",
}
_MEDIA_TYPE = ("mime_type", "media_type", "content_type", "format")
_MEDIA_PLACE = ("url", "uri", "image_url", "file_uri", "file_url", "filename", "file_id")


class Part(NamedTuple):
    """One piece of a message.

    `kind` is "text", "thinking", "call", "result", "media", "refusal", "state", or "data" for a
    shape that is not known, whose text is its JSON.
    """

    kind: str
    text: str


class ReadableMessage(NamedTuple):
    """Who spoke, and what they said."""

    speaker: str
    parts: list[Part]


def read_message(message: JsonObject) -> ReadableMessage:
    """Read an OpenAI, Anthropic, Gemini, Genkit or Agent Framework message, or an ADK event."""
    fields = _fields(message)
    if (kind := str(fields.get("type"))) in _CALLS | _RESULTS | _THOUGHTS:
        return ReadableMessage("tool" if kind in _RESULTS else "assistant", list(_parts(message)))
    body = _first(fields, "content", "parts", "contents", "text")
    speaker = _first(fields, "author", "role", "type") or _fields(body).get("role") or "message"
    if "role" in fields and isinstance(name := fields.get("name"), str):
        speaker = f"{speaker} ({name})"
    parts = [*_parts(body), *_parts(fields.get("tool_calls"))]
    for name in ("function_call", "refusal"):
        if fields.get(name):
            parts += _parts({name: fields[name]})
    if delta := _fields(fields.get("actions")).get("state_delta"):
        parts.append(Part("state", _text(delta)))
    if not parts and body is None:
        parts.append(Part("data", _text(message)))
    return ReadableMessage(str(speaker), parts)


def _parts(value: Any) -> Iterator[Part]:
    fields = _fields(value)
    if isinstance(value, list):
        for item in value:
            yield from _parts(item)
    elif "parts" in fields:
        yield from _parts(fields["parts"])
    elif isinstance(value, str):
        yield Part("text", value)
    elif value is not None:
        yield _part(fields) or Part("data", _text(value))


def _part(fields: JsonObject) -> Part | None:
    # Some providers tag a part with "type", some name its one key after the kind, some do both.
    kind = str(fields.get("type") or _first_key(fields, _CALLS | _RESULTS | _THOUGHTS | _MEDIA))
    inner = fields | _fields(fields.get(kind)) | _fields(fields.get("source"))
    if kind in _CALLS:
        arguments = _first(inner, "arguments", "input", "args")
        return Part("call", f"{inner.get('name', '')}({_text(arguments)})")
    if kind in _RESULTS:
        result = _text(_first(inner, "output", "response", "result", "content"))
        return Part("result", f"{inner['name']}: {result}" if "name" in inner else result)
    if kind in _THOUGHTS:
        return Part("thinking", _text(_first(fields, kind, "text", "summary", "content")))
    if kind in _MEDIA and (media := _media(inner)):
        return Part("media", media)
    if isinstance(fields.get("refusal"), str):
        return Part("refusal", fields["refusal"])
    if isinstance(fields.get("text"), str):
        return Part("thinking" if fields.get("thought") else "text", fields["text"])
    return None


def _media(fields: JsonObject) -> str:
    """Give an attachment's type and address, without its bytes."""
    place = _text(_first(fields, *_MEDIA_PLACE))
    if place.startswith("data:"):
        place = place.partition(",")[0] + ",..."
    return f"{_text(_first(fields, *_MEDIA_TYPE))} {place}".strip()


def _fields(value: Any) -> JsonObject:
    """Give an object's non-null fields under snake_case names; nothing for any other value."""
    if not isinstance(value, dict):
        return {}
    return {to_snake(name): item for name, item in value.items() if item is not None}


def _first(fields: JsonObject, *names: str) -> Any:
    return next((fields[name] for name in names if name in fields), None)


def _first_key(fields: JsonObject, names: set[str]) -> str:
    return next((name for name in fields if name in names), "")


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all("text" in _fields(item) for item in value):
        return "\n".join(_text(_fields(item)["text"]) for item in value)
    return json.dumps(value, ensure_ascii=False)
