"""Sessions of the OpenAI Agents SDK: one object for each, built with its `session_id`."""

import sys
from importlib.util import find_spec

from sessionstore_testkit import transcripts
from sessionstore_testkit.bridges.openai_agents import items, races
from sessionstore_testkit.bridges.openai_agents.client import SessionPort, Sessions
from sessionstore_testkit.harness.subject import Subject
from sessionstore_testkit.harness.suite import Bridge


def _takes_settings(subject: Subject) -> str | None:
    takes = subject.takes("session_settings") and "agents" in sys.modules
    return None if takes else "no session_settings parameter for the SDK's SessionSettings"


def _has_item_types(subject: Subject) -> str | None:
    return None if find_spec("openai") else "the openai package is not installed"


BRIDGE = Bridge(
    title="OpenAI Agents",
    suite=transcripts.suite(
        Sessions, (items, races), {"settings": _takes_settings, "item_types": _has_item_types}
    ),
    methods=("get_items", "add_items", "pop_item", "clear_session"),
    recognises=lambda store_class: transcripts.has(store_class, "get_items", "add_items"),
    adapt=SessionPort,
    defaults={"session_id": "sessionstore-kit"},
    lacks={**transcripts.APPENDS, "many_conversations": "each session is an object of its own"},
)
