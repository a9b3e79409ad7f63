"""Fails a pytest test with a told failure: whole in the report, and one line in the summary."""

from collections.abc import Generator
from typing import Any

import pytest

from sessionstore_testkit.certificate import Failure
from sessionstore_testkit.harness.suite import Rule
from sessionstore_testkit.run.telling import lay_out

_NAME = "sessionstore-headlines"


class RuleFailed(pytest.fail.Exception):  # type: ignore[name-defined,misc]
    """Carries the text of a failure to pytest, which shows it with no traceback."""

    def __init__(self, rule: Rule, failure: Failure) -> None:
        super().__init__(lay_out(rule, failure), pytrace=False)
        self.rule = rule
        self.headline = failure.happened


def summarise_briefly(config: pytest.Config) -> None:
    """Give pytest's summaries what happened, and no more.

    They take an exception's whole message, and leave it uncut under `-vv` or where `CI` is set.
    """
    if not config.pluginmanager.has_plugin(_NAME):
        config.pluginmanager.register(_Headlines(), _NAME)


class _Headlines:
    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        if call.excinfo and isinstance(error := call.excinfo.value, RuleFailed):
            crash = report.longrepr.reprcrash
            crash.path, crash.lineno, crash.message = error.rule.id, 1, error.headline
        return report
