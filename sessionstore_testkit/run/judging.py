"""Judges one store by one rule."""

import time
from dataclasses import dataclass, field

from sessionstore_testkit.certificate import Outcome, RuleResult
from sessionstore_testkit.harness.subject import Subject
from sessionstore_testkit.harness.suite import Rule
from sessionstore_testkit.harness.supervise import Hang
from sessionstore_testkit.run.telling import failure_of

_HANGS = 3
"""After this many, one hang ends its group: each further one would only cost a deadline."""


@dataclass(frozen=True)
class Finding:
    """A rule's result, and the allowed refusals that it met, each with examples."""

    result: RuleResult
    advisories: dict[str, list[str]] = field(default_factory=dict)

    @property
    def why_skipped(self) -> str | None:
        """Why the rule was not tried, if it was not."""
        outcome, reason = self.result.outcome, self.result.reason
        return f"{outcome}: {reason}" if outcome in (Outcome.NOT_OFFERED, Outcome.NOT_RUN) else None


def not_run(rule: Rule) -> RuleResult:
    """The result of a rule that has not been tried."""
    return RuleResult(
        group=rule.group, name=rule.name, sentence=rule.sentence, outcome=Outcome.NOT_RUN
    )


def judge(subject: Subject, rule: Rule, rerun: str, is_known_failure: bool = False) -> Finding:
    """Run the rule, if it applies. `rerun` is the command that would run it again."""
    result, began = not_run(rule), time.perf_counter()
    if reason := subject.why_skip(rule):
        result.outcome, result.reason = Outcome.NOT_OFFERED, reason
        return Finding(result)
    if len(subject.hung_groups) >= _HANGS and rule.group in subject.hung_groups:
        result.reason = "the store keeps hanging; mend that first"
        return Finding(result)
    kit, violation = subject.run(rule.check)
    if isinstance(violation, Hang) and not is_known_failure:
        subject.hung_groups.append(rule.group)
    result.seconds = round(time.perf_counter() - began, 3)
    result.outcome = Outcome.FAILED if violation else Outcome.PASSED
    result.failure = failure_of(rule, kit, violation, rerun) if violation else None
    return Finding(result, kit.advisories)
