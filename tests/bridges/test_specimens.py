"""Generated examples leave out nothing that the installed frameworks define."""

from typing import Literal, get_args

from agent_framework._types import ContentType
from google.adk.events import Event, EventActions
from google.genai.types import Part
from pydantic import BaseModel
from typing_extensions import TypedDict

from sessionstore_testkit.bridges.adk.samples import event_fields
from sessionstore_testkit.bridges.agent_framework.samples import messages
from sessionstore_testkit.transcripts.specimens import specimens


class Leaf(TypedDict, total=False):
    kind: Literal["a", "b"]
    sizes: dict[str, int]


class Tree(BaseModel):
    label: str | None = None
    leaves: list[Leaf]
    parent: "Tree | None" = None


def test_every_field_and_arm_is_filled_and_recursion_ends():
    leaves = [{"kind": kind, "sizes": {"sizes_0": 7}} for kind in "ab"]
    assert specimens(Tree) == [{"label": "label", "leaves": leaves}]


def test_every_field_of_an_adk_event_is_tried():
    def keys(dicts):
        return {key for fields in dicts for key in fields}

    events = event_fields()
    actions = [event.get("actions", {}) for event in events]
    parts = [part for event in events if event["content"] for part in event["content"]["parts"]]
    assert Event.model_fields.keys() - keys(events) == {"id", "timestamp", "partial"}
    assert EventActions.model_fields.keys() == keys(actions)
    assert Part.model_fields.keys() == keys(parts)


def test_every_kind_of_agent_framework_content_is_tried():
    kinds = {content.type for message in messages() for content in message.contents}
    assert kinds == set(get_args(ContentType))
