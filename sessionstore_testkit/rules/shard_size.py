"""`shard_size` lets the kit cross many boundaries cheaply."""

import time

from hypothesis import strategies as st

from sessionstore_testkit.harness.corpus import RECORD_LIMITS
from sessionstore_testkit.harness.explore import explore
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.sizing import check_sizes, open_finely_sharded
from sessionstore_testkit.snapshots.store import Bench


@rule(cause="Shards are miscounted, misordered, or left over from a longer state.")
def test_any_sequence_of_sizes(kit: Bench) -> None:
    """With a small `shard_size`, a snapshot can be rewritten through any sequence of sizes."""
    store, size = open_finely_sharded(kit, 101)
    check_sizes(kit, store, [12 * size, size, 3 * size])
    lengths = st.lists(st.integers(0, 12 * size), min_size=1, max_size=3)
    explore(kit, st.tuples(lengths, st.integers(0, 2)), lambda case: check_sizes(kit, store, *case))


@rule(cause="Shards are written in one batch, read as one page, or numbered with too few digits.")
def test_more_than_a_page(kit: Bench) -> None:
    """A state of more than 100 shards, or 1,000 if the store is quick enough, comes back whole."""
    store, size = open_finely_sharded(kit, 101)
    kit.allowance += 30
    for shards in (140, 1400):  # With room to spare for compression.
        began = time.monotonic()
        check_sizes(kit, store, [min(shards * size, RECORD_LIMITS[-1]), 10])
        if time.monotonic() - began > kit.profile.seconds / 10:
            return
