"""Sessions of the OpenAI Agents SDK: one object for each, built with its `session_id`."""

from sessionstore_testkit import transcripts
from sessionstore_testkit.bridges.openai_agents import items, races
from sessionstore_testkit.bridges.openai_agents.client import SessionPort, Sessions
from sessionstore_testkit.harness.suite import Bridge

BRIDGE = Bridge(
    title="OpenAI Agents",
    suite=transcripts.suite(Sessions, (items, races)),
    methods=("get_items", "add_items", "pop_item", "clear_session"),
    recognises=lambda store_class: transcripts.has(store_class, "get_items", "add_items"),
    adapt=SessionPort,
    defaults={"session_id": "sessionstore-kit"},
    lacks=transcripts.APPENDS,
)
