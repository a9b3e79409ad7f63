"""Stores written to Genkit's Python protocol, seen through the contract.

The two protocols share their design, so the contract's rules apply, less those in `lacks`.
"""

import inspect
import sys
from dataclasses import replace
from typing import Any

from sessionstore_testkit.bridges.genkit import runtime
from sessionstore_testkit.bridges.genkit.adapter import adapt
from sessionstore_testkit.harness.suite import Bridge
from sessionstore_testkit.rules import SUITE


def _package(value: object) -> str:
    name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
    return str(name).partition(".")[0]


def _recognises(store_class: Any) -> bool:
    """By its ancestry or its watch method, or else by whose snapshots its module works with."""
    save = getattr(store_class, "save_snapshot", None)
    if not inspect.iscoroutinefunction(save) or hasattr(store_class, "on_snapshot_state_change"):
        return False
    if "genkit" in map(_package, store_class.__mro__):
        return True
    if hasattr(store_class, "on_snapshot_status_change"):
        return True
    module = vars(sys.modules[save.__module__]) if save.__module__ in sys.modules else {}
    imported = set(map(_package, module.values()))
    return "genkit" in imported and (
        "sessionstore" not in imported or "fn" in inspect.signature(save).parameters
    )


BRIDGE = Bridge(
    title="Genkit",
    suite=replace(SUITE, groups=(*SUITE.groups, runtime)),
    methods=("get_snapshot", "save_snapshot"),
    recognises=_recognises,
    adapt=adapt,
    parameters={"reject_branching_sessions": "reject_ambiguous_session"},
    lacks={
        "minting": "Genkit's callers always choose the id",
        "session_required": "Genkit does not require a session",
        "free_form": "Genkit's messages and snapshots are typed, and refuse unknown fields",
        "watched_snapshots": "Genkit streams statuses, not snapshots",
        "careful_pruning": "Genkit promises only to trim a chain's ancestors",
    },
)
