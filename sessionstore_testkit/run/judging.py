"""Judges one store by one rule."""

import time
from dataclasses import dataclass, field

from sessionstore_testkit.certificate import Outcome, RuleResult
from sessionstore_testkit.harness.subject import Subject
from sessionstore_testkit.harness.suite import Rule
from sessionstore_testkit.run.telling import failure_of


@dataclass(frozen=True)
class Finding:
    """A rule's result, and the allowed refusals that it met, each with examples."""

    result: RuleResult
    advisories: dict[str, list[str]] = field(default_factory=dict)


def not_run(rule: Rule) -> RuleResult:
    """The result of a rule that has not been tried."""
    return RuleResult(
        group=rule.group, name=rule.name, sentence=rule.sentence, outcome=Outcome.NOT_RUN
    )


def judge(subject: Subject, rule: Rule, rerun: str) -> Finding:
    """Run the rule, if it applies. `rerun` is the command that would run it again."""
    result, began = not_run(rule), time.perf_counter()
    if reason := subject.why_skip(rule):
        result.outcome, result.reason = Outcome.NOT_OFFERED, reason
        return Finding(result)
    kit, violation = subject.run(rule.check)
    result.seconds = round(time.perf_counter() - began, 3)
    result.outcome = Outcome.FAILED if violation else Outcome.PASSED
    result.failure = failure_of(rule, kit, violation, rerun) if violation else None
    return Finding(result, kit.advisories)
