"""Stores that keep the contract, written from its text alone. The kit must pass them all."""

from tests.faulty.sound.asynchronous import (
    AsyncLocking,
    AsyncOptimistic,
    AsyncThreaded,
    AsyncWatching,
)
from tests.faulty.sound.full import Files, Full, Sqlite
from tests.faulty.sound.minimal import Minimal
from tests.faulty.sound.variants import (
    Blunt,
    Chatty,
    Coarse,
    Fussy,
    Hoarding,
    Impatient,
    NewestLeaf,
    Normalising,
    Optimistic,
    Rehearsing,
    Slow,
    Streaming,
    Truncating,
    Trusting,
)

EVERY_CAPABILITY = {
    *("shared", "watch", "tenants", "pruning", "single_branch", "shard_size"),
    *("ttl", "conditional", "history", "sessions", "delete"),
}
UNSHARED = EVERY_CAPABILITY - {"shared"}

SOUND = {
    Minimal: set(),
    Full: UNSHARED,
    Sqlite: EVERY_CAPABILITY,
    Files: {"shared"},
    Optimistic: set(),
    Impatient: EVERY_CAPABILITY,
    Rehearsing: set(),
    Blunt: set(),
    Trusting: set(),
    Slow: set(),
    Fussy: UNSHARED,
    Normalising: UNSHARED,
    Coarse: UNSHARED,
    Truncating: {"watch", "ttl", "conditional", "history", "sessions", "delete"},
    NewestLeaf: set(),
    Chatty: {"shared", "watch"},
    Hoarding: UNSHARED,
    Streaming: {"watch", "history"},
    AsyncLocking: set(),
    AsyncOptimistic: set(),
    AsyncWatching: {"watch"},
    AsyncThreaded: EVERY_CAPABILITY,
}
"""Each store, with the capabilities that the kit should find in it."""
