"""Which rules a run holds each store to, and the command that repeats one of them."""

import shlex
from collections.abc import Sequence
from typing import Any

import pytest

from sessionstore_testkit.harness.failures import require
from sessionstore_testkit.harness.kit import Kit
from sessionstore_testkit.harness.subject import Subject
from sessionstore_testkit.harness.suite import Rule, Suite
from sessionstore_testkit.run.nodes import ROOT
from sessionstore_testkit.run.settings import DEFAULT_TIMEOUT, Settings

_PROBED_APART = {"processes": "shared", "prefix_function": "tenants"}
"""What can be required though it is no capability of its own, and the group that reports it."""


def rules_for(suite: Suite, required: Sequence[str]) -> list[Rule]:
    """The suite's rules, with one more for each required capability."""
    allowed = [*suite.capabilities, *(name for name in _PROBED_APART if name in suite.features)]
    for name in required:
        if name not in allowed:
            raise pytest.UsageError(
                f"--sessionstore-require names {name!r}; give any of {', '.join(allowed)}"
            )
    rules = suite.rules + list(map(_requirement, required))
    order = list(dict.fromkeys(rule.group for rule in rules))
    return sorted(rules, key=lambda rule: order.index(rule.group))


def _requirement(name: str) -> Rule:
    def check(kit: Kit[Any]) -> None:
        reason = kit.subject.why_not(name)
        require(reason is None, f"{name} is required, but it is not offered: {reason}.")

    return Rule(
        group=_PROBED_APART.get(name, name),
        name=f"test_{name}_is_offered",
        sentence=f"The store offers {name}, as --sessionstore-require asks.",
        cause="The kit sees only the methods of the store and the parameters that the target "
        "names; a parameter behind `**kwargs` is not seen.",
        check=check,
        is_requirement=True,
    )


def rerun_command(subject: Subject, rule: Rule, settings: Settings) -> str:
    """The command that runs just this rule again, with any password blanked out."""
    target = subject.target
    words = ["pytest", f"--sessionstore={target.spec}"]
    for key in target.arguments:
        words.append(f"--sessionstore-arg={key}={target.redact(settings.arguments[key])}")
    words += [
        f"--sessionstore-profile={settings.profile.name}",
        f"--sessionstore-seed={subject.seed}",
    ]
    if settings.timeout != DEFAULT_TIMEOUT:
        words.append(f"--sessionstore-timeout={settings.timeout:g}")
    if settings.bridge:
        words.append(f"--sessionstore-bridge={settings.bridge}")
    if rule.is_requirement:
        words.append(f"--sessionstore-require={','.join(settings.required)}")
    return shlex.join([*words, f"{ROOT}::{rule.id}"])
