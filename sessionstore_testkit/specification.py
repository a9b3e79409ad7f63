"""Writes docs/specification.md from the rules: `python -m sessionstore_testkit.specification`."""

import inspect
import textwrap
from collections.abc import Iterator

from sessionstore_testkit.harness.suite import Suite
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
"""


def describe(suite: Suite) -> Iterator[str]:
    """A section of Markdown for each group of a suite."""
    for module in suite.groups:
        group = module.__name__.rpartition(".")[2]
        optional = " (optional)" if group in suite.capabilities else ""
        yield f"\n## {group}{optional}\n\n{textwrap.fill(inspect.getdoc(module) or '', 100)}\n\n"
        yield "| Rule | What must hold | Needs |\n|---|---|---|\n"
        for rule in suite.rules:
            if rule.group == group:
                sentence = rule.sentence.replace("|", "\\|")
                yield f"| `{rule.name}` | {sentence} | {', '.join(rule.needs)} |\n"


def render() -> str:
    """The whole page."""
    needs = "".join(f"| {name} | {meaning} |\n" for name, meaning in NEEDS.items())
    legend = f"\n## What a rule may need\n\n| Need | Met by |\n|---|---|\n{needs}"
    return _OPENING + legend + "".join(describe(SUITE))


if __name__ == "__main__":
    print(render(), end="")
