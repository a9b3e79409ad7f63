"""Tells a failure in the one layout that all of them have."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sessionstore_testkit.certificate import Event, Failure
from sessionstore_testkit.harness.failures import Violation
from sessionstore_testkit.harness.kit import Kit
from sessionstore_testkit.harness.suite import Rule
from sessionstore_testkit.harness.trace import MAIN, Step

_FIRST, _LAST = 4, 12
"""How many steps are shown from each end of a long sequence."""


def failure_of(rule: Rule, kit: Kit[Any], violation: Violation, rerun: str) -> Failure:
    """A violation in plain words, free of secrets and of the random ending of each id."""

    def clean(text: str) -> str:
        text = kit.subject.target.redact(text).replace(kit.suffix, "")
        return text.encode(errors="backslashreplace").decode()

    steps = list(violation.steps or ())
    if len(steps) > _FIRST + _LAST + 1:
        gap = Step(f"... {len(steps) - _FIRST - _LAST:,} more steps", "wait", MAIN)
        gap.began = steps[_FIRST].began
        steps[_FIRST:-_LAST] = [gap]
    used = {step.text.partition(".")[0] for step in steps}
    setup = [text for name, text in kit.trace.setup.items() if name in used]
    racing = any(step.actor != MAIN and step.kind != "wait" for step in steps)
    events = list(_events(steps, clean))
    calls = [e.text if e.actor == MAIN else f"{e.actor}: {e.text}" for e in events]
    happened = clean(violation.happened)
    return Failure(
        happened=happened,
        calls=[*map(clean, setup), *calls],
        usual_cause=rule.cause,
        rerun=rerun,
        timeline=[*events, Event(actor=MAIN, text=happened, kind="fault")] if racing else [],
    )


def _events(steps: Sequence[Step], clean: Callable[[str], str]) -> Iterator[Event]:
    """A call is one event, unless something else happened before it returned."""
    moments = [(step.began, False, step) for step in steps]
    moments += [(step.ended, True, step) for step in steps if step.ended is not None]
    moments.sort(key=lambda moment: moment[:2])
    for index, (_, is_end, step) in enumerate(moments):
        neighbours = [moment[2] for moment in moments[max(index - 1, 0) : index + 2]]
        whole = step.ended is None or neighbours.count(step) == 2
        kind: Any = "error" if step.raised else step.kind
        if whole and not is_end:
            text = f"{step.text} -> {step.result}" if step.result else step.text
        elif whole:
            continue
        elif is_end:
            text = f"that call -> {step.result or 'done'}"
        else:
            text, kind = f"{step.text} begins", "call"
        yield Event(actor=step.actor, text=clean(text), kind=kind)


def lay_out(rule: Rule, failure: Failure) -> str:
    """The failure as pytest prints it."""
    calls = [f"{number:>3}. {call}" for number, call in enumerate(failure.calls, 1)]
    sections = {
        f"Rule {rule.id}": _wrapped(rule.sentence),
        "Calls": calls,
        "Usual cause": _wrapped(failure.usual_cause),
        "Run it again": [f"  {failure.rerun}"],
    }
    blocks = ["\n".join([f"{title}:", *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join([failure.happened, *blocks])


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(
        text, 98, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
    )
