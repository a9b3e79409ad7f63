"""Other frameworks' stores, each held to what its own protocol promises.

A bridge is a module here with a `BRIDGE`, and a line in `NAMES`. Every run imports every bridge,
so a bridge imports its framework only inside functions.
"""

import importlib
import inspect
from typing import Any

from sessionstore_testkit.harness.suite import Bridge

NAMES = (
    "genkit",
    "contract",
    "adk",
    "openai_agents",
    "agent_framework.history",
    "agent_framework.store",
    "load_save",
)
"""In the order in which they are asked whether a store is theirs."""


def load(name: str) -> Bridge:
    """The bridge of that name."""
    bridge: Bridge = importlib.import_module(f"{__name__}.{name}").BRIDGE
    return bridge


def choose(factory: Any, name: str | None = None) -> Bridge:
    """The bridge that is named, or else the one for a store's class.

    For any other factory it is the contract's, until a store has been built.
    """
    if name:
        return load(name)
    store_class = inspect.unwrap(factory, stop=inspect.isclass)
    if inspect.isclass(store_class):
        for bridge in map(load, NAMES):
            if bridge.recognises(store_class):
                return bridge
    return load("contract")
