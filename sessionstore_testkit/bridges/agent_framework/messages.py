"""A history provider keeps the framework's messages, not just their text."""

from sessionstore_testkit.bridges.agent_framework import samples
from sessionstore_testkit.harness.compare import require_same, show
from sessionstore_testkit.harness.instance import Call
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import Bench


@rule(cause="Only `role` and `text` are stored, or dicts come back. Use to_dict and from_dict.")
def test_typed_messages(kit: Bench) -> None:
    """Messages come back as `Message`s, with their tool calls, results, images, ids and authors."""
    key = kit.store.new_chat().id
    kit.store.call(
        f"save_messages({show(key)}, <a turn with an image and a tool call>)",
        "write",
        Call(lambda port: port.put(key, samples.messages())),
    )
    got = kit.store.call(
        f"get_messages({show(key)})", "read", Call(lambda port: port.fetch(key, None))
    )
    require_same(
        {"messages": samples.described(samples.messages())},
        {"messages": samples.described(got)},
        "A message came back changed",
    )
