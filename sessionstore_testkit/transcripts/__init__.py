"""What the message-history protocols share: one small interface, and the rules written over it.

A protocol supplies a `Port`, which makes its calls beside the store, and a `Transcripts` client,
which names them in failures. `suite` adds the protocol's own rules to the shared ones.
"""

from collections.abc import Callable, Mapping, Sequence
from types import ModuleType

from sessionstore_testkit.harness import probes
from sessionstore_testkit.harness.suite import Probe, Suite
from sessionstore_testkit.transcripts.client import Bench, Transcripts
from sessionstore_testkit.transcripts.rules import (
    atomicity,
    basics,
    delete,
    ids,
    limit,
    races,
    shards,
    shared,
    values,
)

GROUPS = (basics, atomicity, races, values, ids, shards, shared, limit, delete)

APPENDS = {"replacing": "a write adds to the history"}
"""What a protocol lacks if its writes add messages."""
REPLACES = {"appending": "a write replaces the history, and the last writer wins"}
"""What a protocol lacks if its writes replace the whole history."""

_PROMISES = (
    *("appending", "replacing", "batches", "free_form", "nan"),
    *("idempotent_delete", "many_conversations", "unstamped"),
)


def has(store_class: object, *methods: str) -> bool:
    """Whether a class has all of these methods. It recognises a protocol without importing it."""
    return all(callable(getattr(store_class, name, None)) for name in methods)


def _mark(kit: Bench) -> Callable[[Transcripts], object]:
    chat = kit.store.start(1)
    return lambda other: other.read(chat.id)


def suite(
    client: type[Transcripts],
    groups: Sequence[ModuleType] = (),
    features: Mapping[str, Probe] | None = None,
) -> Suite:
    """The shared rules and a protocol's own, with probes for what only some stores promise."""
    return Suite(
        groups=(*GROUPS, *groups),
        client=client,
        capabilities={
            "shared": probes.second_instance(_mark),
            "limit": probes.always,
            "delete": lambda subject: None if subject.sample.can_delete else "no method for it",
        },
        features={
            "processes": probes.second_process(_mark),
            "private": probes.private(_mark),
            "async": probes.is_async,
            **dict.fromkeys(_PROMISES, probes.always),
            **(features or {}),
        },
    )
