"""Gathers a run's findings into a certificate, and prints its closing table."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version

from sessionstore_testkit.certificate import Certificate, Outcome, RuleResult, StoreResult, Verdict
from sessionstore_testkit.harness.subject import Subject
from sessionstore_testkit.run.judging import Finding

_EXAMPLES = 4


def protocol_of(subject: Subject) -> str:
    """Such as "async" or "async, Genkit bridge"."""
    kind = "async" if subject.is_async else "sync"
    return f"{kind}, {subject.bridge.title} bridge" if subject.bridge.title else kind


def store_result(subject: Subject, findings: Sequence[Finding]) -> StoreResult:
    """Everything found about one store. A capability that no rule came to is left out."""
    examples: dict[str, dict[str, None]] = {}
    for finding in findings:
        for advisory, shown in finding.advisories.items():
            examples.setdefault(advisory, {}).update(dict.fromkeys(shown))
    rules = [finding.result for finding in findings]
    return StoreResult(
        name=subject.name,
        ran_against=subject.target.ran_against or subject.target.spec,
        protocol=protocol_of(subject),
        capabilities=dict(_capabilities(subject, rules)),
        rules=rules,
        advisories=[
            f"{advisory}, such as {', '.join(list(shown)[:_EXAMPLES])}."
            for advisory, shown in examples.items()
        ],
    )


def _capabilities(subject: Subject, rules: Sequence[RuleResult]) -> Iterator[tuple[str, bool]]:
    contract = {(rule.group, rule.name) for rule in subject.suite.rules}
    for capability in subject.suite.capabilities:
        outcomes = {
            r.outcome for r in rules if r.group == capability and (r.group, r.name) in contract
        }
        if outcomes := outcomes - {Outcome.NOT_RUN}:
            yield capability, outcomes != {Outcome.NOT_OFFERED}


def versions() -> Mapping[str, str]:
    """What the run was made with."""
    packages = {name: version(name) for name in ("sessionstore", "pytest", "hypothesis")}
    return {**packages, "python": platform.python_version()}


def table(certificate: Certificate) -> Iterator[str]:
    """A row for each group and a column for each store, then the advisories and verdicts."""
    stores = certificate.stores
    groups = dict.fromkeys(group for store in stores for group in store.groups())
    rows = [["", *(store.name for store in stores)]]
    rows += [[group, *(_cell(store, group) for store in stores)] for group in groups]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "   ".join(map(str.ljust, row, widths)).rstrip()
    yield ""
    for store in stores:
        for advisory in store.advisories:
            yield f"advisory for {store.name}: {advisory}"
    for store in stores:
        verdict = certificate.verdict(store)
        why = certificate.partial_reason if verdict is Verdict.PARTIAL else ""
        yield f"{store.name}: {verdict}" + (f" ({why})" if why else "")


def _cell(store: StoreResult, group: str) -> str:
    outcomes = [rule.outcome for rule in store.rules if rule.group == group]
    if not outcomes:
        return "-"
    worst = Outcome.worst(outcomes)
    ran = [o for o in outcomes if o not in (Outcome.NOT_OFFERED, Outcome.NOT_RUN)]
    if worst is Outcome.NOT_RUN and ran:
        return f"partly run ({len(ran)} of {len(outcomes)})"
    if worst in (Outcome.FAILED, Outcome.KNOWN_FAILURE):
        return f"{worst} ({outcomes.count(worst)} of {len(ran)})"
    return str(worst)
