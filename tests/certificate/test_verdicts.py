import pytest

from sessionstore_testkit.certificate import Outcome, Verdict
from tests.certificate.samples import rule, run, store


@pytest.mark.parametrize(
    ("outcomes", "whole", "filtered"),
    [
        (["passed", "not offered"], "certified", "partial"),
        (["passed", "known failure"], "certified with known failures", "partial"),
        (["passed", "known failure", "not run"], "partial", "partial"),
        (["passed", "not run", "failed"], "failed", "failed"),
        (["not offered"], "partial", "partial"),
        ([], "partial", "partial"),
    ],
)
def test_only_a_whole_run_certifies(outcomes, whole, filtered):
    result = store(*map(rule, outcomes))
    assert run(result).verdict(result) == whole
    assert run(result, partial_reason="filtered by -k").verdict(result) == filtered


def test_one_stores_failure_leaves_its_neighbour_certified():
    good, bad = store(rule("passed")), store(rule("failed"))
    assert [run(good, bad).verdict(s) for s in (good, bad)] == [Verdict.CERTIFIED, Verdict.FAILED]


def test_a_group_is_as_bad_as_its_worst_rule():
    result = store(
        rule("passed"),
        rule("failed"),
        rule("passed", group="watch"),
        rule("not offered", group="watch"),
    )
    assert result.groups() == {"races": Outcome.FAILED, "watch": Outcome.PASSED}
