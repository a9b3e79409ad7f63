"""The `quick` profile fails every faulty store, in the right group, and passes every sound one.

One seed by default. The whole matrix, with the sound stores run while every core is busy:

    FAULTY_SEEDS=5 SOUND_SEEDS=10 BUSY_CORES=1 pytest tests/faulty
"""

import os
from contextlib import nullcontext

import pytest

from sessionstore_testkit.certificate import Outcome, Verdict
from tests.faulty.faults import FAULTY
from tests.faulty.runner import busy_cores, certify
from tests.faulty.sound import SOUND, Fussy, Truncating, Trusting


def seeds(variable):
    return range(1, int(os.environ.get(variable, "1")) + 1)


def first_failure(store, seed, directory):
    options = ["-x", "--sessionstore-timeout=4"]  # Hangs and missed events are waited for.
    for group in FAULTY[store]:
        run = certify(store, seed, directory, *options, f"sessionstore::{group}")
        if run.status != pytest.ExitCode.OK:
            return group, run
    pytest.fail(f"no rule of {' or '.join(FAULTY[store])} saw this: {store.__doc__}")


@pytest.mark.parametrize("seed", seeds("FAULTY_SEEDS"))
@pytest.mark.parametrize("store", FAULTY)
def test_a_faulty_store_fails_and_is_told_why(store, seed, tmp_path):
    group, run = first_failure(store, seed, tmp_path)

    assert run.status == pytest.ExitCode.TESTS_FAILED, run.output
    [result] = run.certificate.stores
    assert run.certificate.verdict(result) == Verdict.FAILED
    [rule] = result.having(Outcome.FAILED)
    assert rule.group == group
    failure = rule.failure
    assert all([rule.sentence, failure.happened, failure.usual_cause]), run.output
    assert rule.name in failure.rerun
    assert "The kit could not" not in failure.happened, run.output  # A crash is no catch.
    assert "Traceback" not in run.output, run.output
    assert len(run.output) < 12_000, run.output[:12_000]


@pytest.mark.parametrize("seed", seeds("SOUND_SEEDS"))
@pytest.mark.parametrize("store", SOUND)
def test_a_sound_store_is_certified(store, seed, tmp_path):
    with busy_cores() if os.environ.get("BUSY_CORES") else nullcontext():
        run = certify(store, seed, tmp_path)

    assert run.status == pytest.ExitCode.OK, run.output
    [result] = run.certificate.stores
    assert run.certificate.verdict(result) == Verdict.CERTIFIED
    assert {name for name, offered in result.capabilities.items() if offered} == SOUND[store]
    assert bool(result.advisories) == (store in (Fussy, Truncating, Trusting)), result.advisories
