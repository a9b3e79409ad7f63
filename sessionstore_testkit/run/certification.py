"""One certification run, as a pytest plugin.

With xdist, the controller starts the servers and writes the certificate. Workers are told the
seed and the servers' URLs, and send each finding back on its report.
"""

import dataclasses
import gc
import pickle
import re
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from sessionstore_testkit import certificate, services
from sessionstore_testkit.certificate import Certificate, Failure, Outcome, RuleResult
from sessionstore_testkit.harness.failures import TargetError
from sessionstore_testkit.harness.subject import Subject
from sessionstore_testkit.harness.suite import Rule
from sessionstore_testkit.run import summary
from sessionstore_testkit.run.exit_guard import guard_exit
from sessionstore_testkit.run.failing import summarise_briefly
from sessionstore_testkit.run.judging import Finding, not_run
from sessionstore_testkit.run.known import KnownFailures
from sessionstore_testkit.run.nodes import ROOT, Group, RuleItem, node_id
from sessionstore_testkit.run.plan import rerun_command, rules_for
from sessionstore_testkit.run.settings import Settings
from sessionstore_testkit.targets.resolve import Server, resolve

_NODE_ID = re.compile(rf"(?:\.\./)*({ROOT}::.*)")


class Certification:
    """Loads the targets, adds their rules to the session, and reports on them."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._settings = Settings.of(config)
        self._servers: dict[str, Server] = {}
        self._is_worker = hasattr(config, "workerinput")
        if self._is_worker:
            seed, self._servers = pickle.loads(config.workerinput[ROOT])  # type: ignore[attr-defined]
            self._settings = dataclasses.replace(self._settings, seed=seed)
        self._resources = ExitStack()
        self._plan: dict[Subject, list[Rule]] = {}
        self._known = KnownFailures()
        self._selection: list[str] = []
        self._findings: dict[str, Finding] = {}
        self._certificate: Certificate | None = None
        self._notes: list[str] = []
        guard_exit(config)
        summarise_briefly(config)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        """Load and build every target, so that a mistake ends the run at once."""
        settings = self._settings
        sys.path.insert(0, str(self._config.invocation_params.dir))
        try:
            for target in resolve(settings.targets, settings.arguments, self._server):
                subject = settings.subject(target)
                self._resources.callback(subject.close)
                self._plan[subject] = rules_for(subject.suite, settings.required)
        except TargetError as error:
            raise pytest.UsageError(str(error)) from None
        rule_ids = {rule.id for rules in self._plan.values() for rule in rules}
        self._known = KnownFailures.read(settings.known, rule_ids)
        self._take_node_ids_from_arguments()
        gc.freeze()  # Or every full collection would go through all that has been imported.
        self._resources.callback(gc.unfreeze)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """Tell an xdist worker what it must not choose for itself."""
        node.workerinput[ROOT] = pickle.dumps((self._settings.seed, self._servers))

    def pytest_report_header(self) -> list[str]:
        """Name each target and what it runs against, the profile and the seed."""
        lines = [f"sessionstore: profile {self._settings.profile.name}, seed {self._settings.seed}"]
        for subject in self._plan:
            target = subject.target
            against = f", against {target.ran_against}" if target.ran_against else ""
            lines.append(f"sessionstore: {target.spec} ({summary.protocol_of(subject)}){against}")
        return lines

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """Add the rules to whatever else the session collects."""
        report = yield
        if isinstance(collector, pytest.Session):
            report.result.extend(self._groups(collector))
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Attach the finding to the report, as plain data that xdist can carry."""
        report = yield
        if not (isinstance(item, RuleItem) and item.finding and call.when == "call"):
            return report
        result = item.finding.result
        if reason := item.finding.why_skipped:
            report.longrepr = (ROOT, 1, f"Skipped: {reason}")
        elif reason := self._known.reason(item.rule.id, item.subject.name):
            if result.failure:
                result.outcome, result.reason = Outcome.KNOWN_FAILURE, reason
            else:
                happened = f"It is listed as a known failure ({reason}), but passes: unlist it."
                result.outcome, result.failure = Outcome.FAILED, Failure(happened=happened)
                report.longrepr = happened
        vars(report)[ROOT] = [result.model_dump_json(), item.finding.advisories]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Keep the finding that a report carries."""
        if carried := getattr(report, ROOT, None):
            result = RuleResult.model_validate_json(carried[0])
            self._findings[report.nodeid.partition("]")[0] + "]"] = Finding(result, carried[1])

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Draw up the certificate, and write it where it was asked for."""
        if self._plan and not self._is_worker and not self._config.getoption("collectonly"):
            self._certificate = self._draw_up(session)
            for path in self._settings.reports:
                try:
                    certificate.write(self._certificate, path)
                    self._notes.append(f"certificate written to {path}")
                except OSError as error:
                    self._notes.append(f"ERROR: cannot write the certificate: {error}")
                    session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        """Print the closing table."""
        if self._certificate:
            profile, seed = self._certificate.profile, self._certificate.seed
            terminalreporter.section(f"sessionstore: profile {profile}, seed {seed}")
            for line in (*summary.table(self._certificate), *self._notes):
                terminalreporter.line(line)

    def pytest_unconfigure(self) -> None:
        """Stop the loops, processes and servers."""
        self._resources.close()

    def _server(self, name: str) -> Server:
        if name not in self._servers:
            service = self._resources.enter_context(services.start(name))
            self._servers[name] = Server(service.url, service.description)
        return self._servers[name]

    def _take_node_ids_from_arguments(self) -> None:
        """With no paths, only the rules run. Their ids are no paths, so pytest must not look."""
        config = self._config
        given = config.args if config.args_source is pytest.Config.ArgsSource.ARGS else []
        self._selection = [found[1] for found in map(_NODE_ID.fullmatch, given) if found]
        config.args = [argument for argument in given if not _NODE_ID.fullmatch(argument)]
        everything = [node_id(r, subject) for subject, rules in self._plan.items() for r in rules]
        for wanted in self._selection:
            if not any(_selects(wanted, candidate) for candidate in everything):
                raise pytest.UsageError(f"there is no rule {wanted}; --collect-only lists them")

    def _groups(self, session: pytest.Session) -> Iterator[Group]:
        path = session.config.rootpath / ROOT
        for subject, rules in self._plan.items():
            groups: dict[str, Group] = {}
            for rule in rules:
                nodeid = node_id(rule, subject)
                if self._selection and not any(_selects(s, nodeid) for s in self._selection):
                    continue
                if rule.group not in groups:
                    groups[rule.group] = Group.from_parent(
                        session, name=rule.group, nodeid=f"{ROOT}::{rule.group}", path=path
                    )
                    groups[rule.group].items = []
                item = RuleItem.from_parent(
                    groups[rule.group],
                    name=nodeid.split("::", 2)[2],
                    nodeid=nodeid,
                    subject=subject,
                    rule=rule,
                    rerun=rerun_command(subject, rule, self._settings),
                )
                for mark in self._known.marks(rule.id, subject.name):
                    item.add_marker(mark)
                groups[rule.group].items.append(item)
            yield from groups.values()

    def _draw_up(self, session: pytest.Session) -> Certificate:
        stores, missing = [], 0
        for subject, rules in self._plan.items():
            found = [self._findings.get(node_id(rule, subject)) for rule in rules]
            missing += found.count(None)
            findings = [f or Finding(not_run(rule)) for f, rule in zip(found, rules, strict=True)]
            stores.append(summary.store_result(subject, findings))
        stopped = session.exitstatus == pytest.ExitCode.INTERRUPTED or session.shouldfail
        why = "the run was interrupted" if stopped else "the run was filtered"
        return Certificate(
            versions=dict(summary.versions()),
            profile=self._settings.profile.name,
            seed=self._settings.seed,
            partial_reason=f"{why}, and {missing} rules did not run" if missing else "",
            stores=stores,
        )


def _selects(wanted: str, nodeid: str) -> bool:
    return nodeid == wanted or nodeid.startswith((f"{wanted}::", f"{wanted}["))
