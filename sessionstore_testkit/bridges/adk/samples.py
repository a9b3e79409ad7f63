"""Events for rules to store and compare: one for each field that the installed ADK has."""

from copy import deepcopy
from functools import cache
from typing import Any

from sessionstore_testkit.bridges.adk.port import event
from sessionstore_testkit.bridges.adk.state import in_every_scope
from sessionstore_testkit.harness.corpus import LONG_TEXT
from sessionstore_testkit.transcripts.specimens import Fields, one_field_each, those_kept

_PART_LISTS = [
    [],
    [{"inline_data": {"mime_type": "image/png", "data": LONG_TEXT.encode()}}],
    [{"function_response": {"name": "f", "response": {"result": LONG_TEXT}}}],
    [{"text": "one"}, {"text": ""}, {"text": "two"}],
    [{"text": "hm", "thought": True}, {"function_call": {"name": "f"}, "thought_signature": b"s"}],
]
_AUTH = {
    "c1": {"auth_scheme": {"type": "apiKey", "in": "header", "name": "key"}, "credential_key": "k"}
}


@cache
def event_fields() -> list[Fields]:
    """What sets each event apart from one that just says something."""
    from google.adk.events import Event, EventActions
    from google.genai.types import Part

    part_lists = [*([part] for part in one_field_each(Part)), *_PART_LISTS]
    actions = [
        *one_field_each(EventActions),
        {"requested_auth_configs": _AUTH},
        {"state_delta": in_every_scope({"a": [1], "b": None})},
    ]
    others = [
        *one_field_each(Event, but=["id", "timestamp", "partial", "content", "actions"]),
        *({"actions": action} for action in actions),
    ]
    candidates: list[Fields] = [
        *({"content": {"role": "model", "parts": parts}} for parts in part_lists),
        *({"content": None, **fields} for fields in others),
    ]
    return those_kept(candidates, _survives_json)


def dumped(made: Any) -> dict[str, Any]:
    """Every field. The time need be right only to the millisecond."""
    fields: dict[str, Any] = made.model_dump(mode="json", exclude_none=True)
    return fields | {"timestamp": round(made.timestamp, 3)}


def _survives_json(fields: Fields) -> bool:
    made = event("", **deepcopy(fields))
    back = made.model_validate_json(made.model_dump_json(exclude_none=True))
    return dumped(back) == dumped(made)
