"""Writes docs/specification.md from the rules: `python -m sessionstore_testkit.specification`."""

import inspect
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from types import ModuleType

from sessionstore_testkit import bridges
from sessionstore_testkit.harness.suite import Rule, Suite
from sessionstore_testkit.rules import SUITE
from sessionstore_testkit.snapshots.capabilities import NEEDS

_OPENING = """\
# Specification

Every rule that the kit holds a store to. This page is generated from the rules themselves, by
`python -m sessionstore_testkit.specification > docs/specification.md`.

A store has two methods, both `def` or both `async def`, and needs no base class:

```text
get_snapshot(self, *, snapshot_id=None, session_id=None, context=None) -> SessionSnapshot | None
save_snapshot(self, snapshot_id, mutator, *, context=None) -> SessionSnapshot | None
```

`mutator(current | None) -> SessionSnapshot | None` is synchronous and pure. `context` is the
caller's request data, a mapping. [Certifying a store](certifying.md#capabilities) says how each
optional capability is detected.

## What a store may do

- Lock or retry, call the mutator several times, and raise `ConflictError` under contention, with
  nothing written.
- Keep timestamps to the millisecond and in UTC, and reorder keys.
- Poll for changes, skip intermediate statuses, or repeat one.
- Refuse a move to another session, or ignore it.
- Raise exception types of its own.
- Refuse, with nothing changed, NaN, NUL, a lone surrogate, an integer past 64 bits, or an id or
  prefix outside `[A-Za-z0-9_-]{1,128}`. Each refusal but NaN's is an advisory on the certificate.
  Silently changing or merging such a value or id is a failure.
- Give `-0.0` back as `0.0`, which equals it. That is an advisory too.
- Count `ttl` in whole seconds.
"""


def _group(module: ModuleType, suite: Suite, level: int) -> Iterator[str]:
    group = module.__name__.rpartition(".")[2]
    optional = " (optional)" if group in suite.capabilities else ""
    summary = textwrap.fill(inspect.getdoc(module) or "", 100)
    yield f"\n{'#' * level} {group}{optional}\n\n{summary}\n\n"
    yield "| Rule | What must hold | Needs |\n|---|---|---|\n"
    for rule in vars(module).values():
        if isinstance(rule, Rule):
            sentence = rule.sentence.replace("|", "\\|")
            yield f"| `{rule.name}` | {sentence} | {', '.join(rule.needs)} |\n"


def _table(headings: str, rows: Mapping[str, str]) -> Iterator[str]:
    if rows:
        yield f"\n| {headings} |\n|---|---|\n"
        yield from (f"| {left} | {right} |\n" for left, right in rows.items())


def _bridged() -> Iterator[str]:
    """The groups that several bridges share, once, and then what is each one's own."""
    others = [bridge for bridge in map(bridges.load, bridges.NAMES) if bridge.title]
    uses = Counter(module for bridge in others for module in bridge.suite.groups)
    common = {
        module: bridge.suite
        for bridge in others
        for module in bridge.suite.groups
        if uses[module] > 1 and module not in SUITE.groups
    }
    if common:
        yield "\n## Message histories\n\nThe rules that the bridges below have in common.\n"
    for module, suite in common.items():
        yield from _group(module, suite, 3)
    for bridge in others:
        basis = "the contract" if bridge.suite.client is SUITE.client else "message histories"
        yield f"\n## {bridge.title} bridge\n\nThe rules of {basis} apply.\n"
        yield from _table("Not offered | Why", bridge.lacks)
        for module in bridge.suite.groups:
            if module not in common and module not in SUITE.groups:
                yield from _group(module, bridge.suite, 3)


def render() -> str:
    """The whole page."""
    parts = [_OPENING, "\n## What a rule may need\n", *_table("Need | Met by", NEEDS)]
    for module in SUITE.groups:
        parts += _group(module, SUITE, 2)
    return "".join([*parts, *_bridged()])


if __name__ == "__main__":
    print(render(), end="")
