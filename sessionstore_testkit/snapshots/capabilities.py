"""How each of the contract's capabilities is detected."""

from collections.abc import Callable

from sessionstore import Context
from sessionstore_testkit.harness import probes
from sessionstore_testkit.harness.failures import refusal, require
from sessionstore_testkit.harness.suite import Probe
from sessionstore_testkit.snapshots import long_chains
from sessionstore_testkit.snapshots.data import id_of
from sessionstore_testkit.snapshots.expiry import keeps_a_brief_ttl
from sessionstore_testkit.snapshots.store import Bench, Store

_PROMISES = ("minting", "session_required", "free_form", "watched_snapshots", "careful_pruning")
"""Parts of the contract that another protocol may lack."""


def _mark(kit: Bench) -> Callable[[Store], object]:
    snapshot = kit.store.add()
    return lambda other: other.get(id_of(snapshot))


def _takes_prefix_function(kit: Bench) -> None:
    calls: list[object] = []

    def prefix(context: Context | None) -> str:
        calls.append(context)
        return f"tenant{kit.suffix}"

    refusal(lambda: kit.open(prefix=prefix).within({"tenant": "a"}).add())
    require(calls, "prefix cannot be a function")


def _takes_prefix_string(kit: Bench) -> None:
    refused = refusal(lambda: kit.open(prefix=kit.fresh("tenant")).add())
    require(not (refused and kit.offers("prefix_function")), "prefix must be a function")


CAPABILITIES: dict[str, Probe] = {
    "shared": probes.second_instance(_mark),
    "watch": probes.method("on_snapshot_state_change"),
    "tenants": probes.option("prefix"),
    "pruning": probes.option("max_persisted_chain_length"),
    "single_branch": probes.option("reject_branching_sessions"),
    "shard_size": probes.option("shard_size"),
    "ttl": probes.option("ttl"),
    "conditional": probes.method("save_snapshot", "if_latest"),
    "history": probes.method("list_snapshots"),
    "sessions": probes.method("list_sessions"),
    "delete": probes.method("delete_session"),
}
FEATURES: dict[str, Probe] = {
    "processes": probes.second_process(_mark),
    "private": probes.private(_mark),
    "prefix_function": probes.trial(_takes_prefix_function, given="tenants"),
    "prefix_string": probes.trial(_takes_prefix_string, given="tenants"),
    "brief_ttl": probes.trial(keeps_a_brief_ttl, given="ttl"),
    "sound_long_chains": probes.trial(long_chains.check_everything),
    "async": probes.is_async,
    **dict.fromkeys(_PROMISES, probes.always),
}
NEEDS = {
    "async": "a store whose methods are `async def`",
    "processes": "a shared store whose data a second process sees",
    "prefix_function": "a store whose `prefix` can be a function of `context`",
    ", ".join(_PROMISES): "every store, unless its bridge says that its protocol lacks this",
}
"""What rules need besides capabilities, in words."""
