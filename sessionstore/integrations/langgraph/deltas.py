"""`DeltaChannel` support: such a channel is rebuilt from the writes of ancestors."""

from collections.abc import Iterable, Sequence

from langgraph.checkpoint.base import DeltaChannelHistory

from sessionstore.integrations.langgraph.log import Log
from sessionstore.integrations.langgraph.records import Codec, Saved


def history(
    log: Log, codec: Codec, saved: Saved, channels: Sequence[str]
) -> dict[str, DeltaChannelHistory] | None:
    """Give each channel's nearest stored value and the writes since; None if some are missing."""
    ancestry = list(log.ancestry(saved, channels))
    oldest, sought = ancestry[-1] if ancestry else (saved, set(channels))
    if oldest.parent_id and sought & _replayed_channels(codec, oldest):
        return None
    histories = {name: DeltaChannelHistory(writes=[]) for name in channels}
    writes = []
    for ancestor, sought in reversed(ancestry):
        for name in sought & ancestor.channels.keys():
            histories[name]["seed"] = codec.loads(log.blob(ancestor.channels[name][1]))
        writes += [write for write in log.writes(ancestor) if write.channel in sought]
    values = codec.loads_each([log.blob(write.value) for write in writes])
    for write, value in zip(writes, values, strict=True):
        histories[write.channel]["writes"].append((write.task_id, write.channel, value))
    return histories


def with_needed_ancestors(log: Log, codec: Codec, kept: Iterable[Saved]) -> list[Saved]:
    """Give these checkpoints and every ancestor that their channels are rebuilt from."""
    needed: dict[tuple[str, str], tuple[Saved, set[str]]] = {}
    for saved in kept:
        channels = _replayed_channels(codec, saved)
        needed.setdefault((saved.namespace, saved.id), (saved, set()))
        for ancestor, sought in log.ancestry(saved, channels):
            _, followed = needed.setdefault((ancestor.namespace, ancestor.id), (ancestor, set()))
            if sought <= followed:
                break
            followed |= sought
    return [saved for saved, _ in needed.values()]


def _replayed_channels(codec: Codec, saved: Saved) -> set[str]:
    """Name the delta channels that have been written, and have no value in this checkpoint."""
    counters = codec.loads(saved.metadata).get("counters_since_delta_snapshot") or {}
    versions = codec.loads(saved.header)["channel_versions"]
    return {name for name in counters if name in versions and name not in saved.channels}
