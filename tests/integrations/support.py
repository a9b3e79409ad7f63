import asyncio
import gc
from enum import Enum
from functools import wraps

from sessionstore.integrations.rebuilding import READS

OFTEN = READS + 3
"""Enough reads of one history for the last ones to be copies."""


def synchronously(test):
    """Run an `async def` test on a loop of its own."""

    @wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


def mutable_parts(root):
    """The ids of everything that can be changed through `root`."""
    found, pending = set(), [root]
    while pending:
        value = pending.pop()
        if id(value) not in found and not isinstance(
            value, str | bytes | int | float | Enum | type | None
        ):
            found.add(id(value))
            pending += gc.get_referents(value)
    return found


def assert_separate(reads):
    parts = list(map(mutable_parts, reads))
    assert len(set().union(*parts)) == sum(map(len, parts))
