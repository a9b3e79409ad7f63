"""The suite as pytest nodes, with ids such as `sessionstore::races::test_lost_update[MyStore]`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pytest

from sessionstore_testkit.harness.subject import Subject
from sessionstore_testkit.harness.suite import Rule
from sessionstore_testkit.run.failing import RuleFailed
from sessionstore_testkit.run.judging import Finding, judge

ROOT = "sessionstore"


def node_id(rule: Rule, subject: Subject) -> str:
    """The id of one rule for one store."""
    return f"{ROOT}::{rule.id}[{subject.name}]"


class Group(pytest.Collector):
    """One group of rules for one store."""

    items: list["RuleItem"]

    def collect(self) -> Iterable[pytest.Item]:
        """The group's rules."""
        return self.items


class RuleItem(pytest.Item):
    """One rule for one store."""

    def __init__(self, *, subject: Subject, rule: Rule, rerun: str, **node: Any) -> None:
        super().__init__(**node)
        self.subject = subject
        self.rule = rule
        self.rerun = rerun
        self.finding: Finding | None = None

    @property
    def ihook(self) -> Any:
        """The hooks of the working directory's conftest files apply."""
        return self.session.gethookproxy(self.config.invocation_params.dir)

    def runtest(self) -> None:
        """Judge the store."""
        is_known_failure = self.get_closest_marker("xfail") is not None
        self.finding = judge(self.subject, self.rule, self.rerun, is_known_failure)
        if reason := self.finding.why_skipped:
            pytest.skip(reason)
        if failure := self.finding.result.failure:
            raise RuleFailed(self.rule, failure)

    def reportinfo(self) -> tuple[Path, int, str]:
        """Where the rule is, and its heading."""
        return self.path, 0, f"{self.rule.group}: {self.name}"
