"""Each faulty store fails the rules that are written for its fault."""

import importlib

import pytest

from sessionstore_testkit import bridges
from sessionstore_testkit.certificate import Outcome
from sessionstore_testkit.harness.pace import PROFILES
from sessionstore_testkit.harness.subject import Subject
from sessionstore_testkit.run.judging import judge
from sessionstore_testkit.targets.resolve import resolve

PROTOCOLS = ("load_save", "openai_agents", "agent_framework", "adk", "genkit")
FAULTS = {
    f"{store.__module__}:{store.__name__}": rules.split()
    for name in PROTOCOLS
    for store, rules in importlib.import_module(f"tests.bridges.stores.{name}").FAULTS.items()
}
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("spec", FAULTS, ids=lambda spec: spec.rpartition(".")[2])
def test_the_fault_is_found_and_explained(spec, seed):
    (target,) = resolve([spec], {}, None)
    subject = Subject(target, PROFILES["quick"], seed, 20, bridges.choose)
    rules = {rule.id: rule for rule in subject.suite.rules}
    try:
        results = [judge(subject, rules[name], "").result for name in FAULTS[spec]]
    finally:
        subject.close()
    for result in results:
        assert result.outcome is Outcome.FAILED, result.name
        assert result.failure.calls
        assert "could not make sense" not in result.failure.happened
        assert len("".join([result.failure.happened, *result.failure.calls])) < 6000
