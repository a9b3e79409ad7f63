"""States of a chosen size, and stores that shard them finely."""

import json
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

from sessionstore_testkit.harness.corpus import noise
from sessionstore_testkit.harness.failures import unless_refused
from sessionstore_testkit.snapshots.data import Snapshot, State, artifact, message, state, state_of
from sessionstore_testkit.snapshots.store import Bench, Store

USUAL_SHARD = 256 * 1024


def open_finely_sharded(
    kit: Bench, size: int, opener: Callable[..., Store] | None = None
) -> tuple[Store, int]:
    """An instance with the smallest `shard_size` that it takes, from `size` up, and that size."""
    opener = opener or kit.open
    if kit.offers("shard_size"):
        for bigger in (size, 1024, 4096, 65536):
            if store := unless_refused(partial(opener, shard_size=bigger)):
                return store, bigger
    return opener(), USUAL_SHARD


def holding(text: str, place: int = 0) -> State:
    """A state with the text in `custom`, a message or an artifact."""
    if place % 3 == 0:
        return state({"text": text})
    return state(messages=[message(text)]) if place % 3 == 1 else state(artifacts=[artifact(text)])


def save_large(
    kit: Bench, opener: Callable[..., Store] | None = None, **fields: Any
) -> tuple[Store, Snapshot]:
    """An instance, and a snapshot in it of several shards.

    A store that refuses one gets a small one instead: `test_past_record_limits` reports that fault.
    """
    store, size = open_finely_sharded(kit, 256, opener)
    kit.allowance += 10
    large = holding(noise(kit.random, 9 * size // 2), 1)
    add = partial(store.add, None, **fields)
    return store, unless_refused(partial(add, state=large)) or add(state=holding("small", 1))


def framings(blank: Snapshot) -> list[int]:
    """How long a snapshot or its state is in the usual spellings of JSON."""
    dumps = (
        model.model_dump(mode="json", by_alias=by_alias, exclude_none=exclude_none)
        for model in (state_of(blank), blank)
        for by_alias, exclude_none in product([True, False], repeat=2)
    )
    texts = (json.dumps(dump, separators=style) for dump in dumps for style in ((",", ":"), None))
    return list(dict.fromkeys(map(len, texts)))


def check_sizes(kit: Bench, store: Store, lengths: list[int], place: int = 0) -> None:
    """Rewrite one snapshot through states of these lengths, and read each back."""
    kit.trace.restart()
    saved = None
    for length in lengths:
        content = holding(noise(kit.random, length), place)
        saved = store.rewrite(saved, state=content) if saved else store.add(state=content)
        store.expect_in_both_views(saved, f"A state with {length:,} characters came back changed")
