"""The suite as an ordinary test class, for a store's own tests."""

import dataclasses
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import pytest

from sessionstore_testkit import bridges
from sessionstore_testkit.harness.failures import TargetError
from sessionstore_testkit.harness.subject import Subject
from sessionstore_testkit.harness.suite import Rule
from sessionstore_testkit.harness.target import Target
from sessionstore_testkit.run.exit_guard import guard_exit
from sessionstore_testkit.run.failing import RuleFailed, summarise_briefly
from sessionstore_testkit.run.judging import judge
from sessionstore_testkit.run.known import KnownFailures
from sessionstore_testkit.run.plan import rules_for
from sessionstore_testkit.run.settings import Settings

_SUBJECTS = pytest.StashKey[dict[type, Subject]]()


class StoreSuite:
    """Subclass this as `Test...` and set `target`, and plain `pytest` runs every rule."""

    target: ClassVar[Callable[..., Any]]
    """The store's class, or a factory or context manager."""
    profile: ClassVar[str] = "standard"
    """`--sessionstore-profile` overrides it."""
    require: ClassVar[Sequence[str]] = ()
    """Capabilities that must be offered."""
    known_failures: ClassVar[Mapping[str, str]] = {}
    """Reasons by `GROUP::RULE`. They are strict: one that passes is an error."""
    bridge: ClassVar[str | None] = None
    """Needed only for a factory of another framework's stores."""

    @pytest.fixture
    def store_arguments(self) -> Mapping[str, Any]:
        """Override this to give the target further arguments, from any other fixtures."""
        return {}

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        """Make a test of each rule."""
        if metafunc.function is not StoreSuite.test_rule:
            return
        cls = type(self)
        bridge = bridges.choose(cls.target, cls.bridge)
        rules = rules_for(bridge.suite, cls.require)
        if unknown := cls.known_failures.keys() - {rule.id for rule in rules}:
            pytest.fail(f"known_failures: there is no rule {min(unknown)}", pytrace=False)
        known = KnownFailures({(rule, None): why for rule, why in cls.known_failures.items()})
        cases = [
            pytest.param(rule, id=f"{rule.group}-{rule.name}", marks=known.marks(rule.id, ""))
            for rule in rules
        ]
        metafunc.parametrize("rule", cases)

    def test_rule(
        self, rule: Rule, store_arguments: Mapping[str, Any], request: pytest.FixtureRequest
    ) -> None:
        """Hold the store to one rule."""
        try:
            subject = _subject(type(self), request.config, store_arguments)
        except TargetError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if rule not in subject.suite.rules and not rule.is_requirement:
            pytest.fail(f"set `bridge` for this {subject.bridge.title} store", pytrace=False)
        options = [f"--sessionstore-profile={subject.profile.name}"]
        options.append(f"--sessionstore-seed={subject.seed}")
        node = str(request.config.cwd_relative_nodeid(request.node.nodeid))
        rerun = shlex.join(["pytest", *options, node])
        finding = judge(subject, rule, rerun, rule.id in self.known_failures)
        if reason := finding.why_skipped:
            pytest.skip(reason)
        if failure := finding.result.failure:
            raise RuleFailed(rule, failure)


def _subject(
    suite: type[StoreSuite], config: pytest.Config, arguments: Mapping[str, Any]
) -> Subject:
    """The class's subject. It is probed once, though a fixture may give new arguments each time."""
    subjects = config.stash.setdefault(_SUBJECTS, {})
    if suite not in subjects:
        guard_exit(config)
        summarise_briefly(config)
        settings = Settings.of(config, default_profile=suite.profile)
        name = getattr(suite.target, "__name__", suite.__name__)
        target = Target(name, name, suite.target, dict(arguments))
        subject = dataclasses.replace(settings, bridge=suite.bridge).subject(target)
        config.add_cleanup(subject.close)
        subjects[suite] = subject
    subjects[suite].target.arguments = dict(arguments)
    return subjects[suite]
