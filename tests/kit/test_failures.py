"""A failure reads without the kit's source, and a store that hangs does not hang the run."""

import shlex

import pytest

from tests.kit.test_plugin import LOST_UPDATE, READ_BACK, targets

RAISING = "atomicity::test_raising_mutator_changes_nothing"


def failure(result, store=0):
    rules = result.certificate()["stores"][store]["rules"]
    (found,) = (rule["failure"] for rule in rules if rule["failure"])
    return found


def test_a_race_is_told_in_full_and_its_command_repeats_it(run):
    result = run(*targets("Racy"), LOST_UPDATE)
    for part in ("Rule races::test_lost_update:", "Calls:", "Usual cause:", "Run it again:"):
        assert part in result.output
    told = failure(result)
    assert told["happened"] == "The write of 'B2' was acknowledged and then lost."
    assert [event["actor"] for event in told["timeline"]][:6] == ["main", "A", "A", "B", "A", "A"]
    assert told["timeline"][-1]["kind"] == "fault"
    assert run(*shlex.split(told["rerun"])[1:]).outcomes() == {"races::test_lost_update": "failed"}


@pytest.mark.parametrize(("ci", "verbosity"), [("", "-q"), ("", "-vv"), ("true", "-q")])
def test_a_failure_is_told_once_and_summed_up_in_a_line(run, tmp_path, monkeypatch, ci, verbosity):
    monkeypatch.setenv("CI", ci)
    (tmp_path / "test_own.py").write_text(
        "import sessionstore_testkit, stores\n"
        "class TestRacy(sessionstore_testkit.StoreSuite):\n"
        "    target = stores.Racy\n"
    )
    shipped = "test_own.py::TestRacy::test_rule[races-test_lost_update]"
    for selection in ([*targets("Racy"), LOST_UPDATE], [shipped]):
        output = run(*selection, verbosity).output
        assert output.count("Usual cause:") == 1
        line, total = output.partition("short test summary info")[2].splitlines()[1:]
        assert " - The write of 'B2' was" in line
        assert "1 failed" in total


def test_failures_are_short_and_have_no_traceback(run):
    rules = ["shards::test_past_record_limits", "values::test_numbers"]
    rules.append("values::test_generated_json")
    result = run(*targets("Truncating", "Rounding"), *(f"sessionstore::{rule}" for rule in rules))
    assert result.outcomes(0)[rules[0]] == result.outcomes(1)[rules[1]] == "failed"
    assert "they part at character 16,777,216" in result.output
    assert "custom['v'] is 1, not 1.0" in result.output
    assert max(map(len, result.output.splitlines())) < 400
    assert len(result.output) < 10_000
    for noise in ("Traceback", "Falsifying", "hypothesis", "asyncio", "sessionstore_testkit"):
        assert noise not in result.output.partition("FAILURES")[2]


def test_an_exception_is_placed_and_holds_no_password(run):
    result = run(*targets("Telltale"), "--sessionstore-arg=url=db://me:hunter2@db/x", READ_BACK)
    assert "raised ConnectionError: lost db://me:***@db/x (at stores.py:" in result.output
    assert "hunter2" not in result.output + str(result.certificate())


def test_a_second_instance_may_refuse_but_not_crash(run):
    rule = "shared::test_instances_see_each_other"
    result = run(*targets("CrashesIfSecond", "OneAtATime"), f"sessionstore::{rule}")
    assert (result.outcomes(0), result.outcomes(1)) == ({rule: "failed"}, {rule: "not offered"})
    assert "second.get_snapshot raised AttributeError" in result.output


def test_hangs_and_leaks_fail_one_rule_and_pytest_exits(run):
    leak, later = "basics::test_no_thread_is_leaked", "lifecycle::test_rewrite_keeps_its_place"
    result = run(
        *targets("Deadlocking", "BlockingTheLoop", "Leaking"),
        *(f"sessionstore::{rule}" for rule in (leak, RAISING, later)),
        "--sessionstore-timeout=3",
    )
    assert result.status == 1
    for store in (0, 1):
        assert result.outcomes(store) == {leak: "passed", RAISING: "failed", later: "passed"}
        assert failure(result, store)["happened"].startswith("The store hangs: store.save_snapshot")
    assert result.outcomes(2) == {leak: "failed", RAISING: "passed", later: "passed"}
    assert "['janitor'] still ran" in failure(result, 2)["happened"]


def test_a_store_that_always_hangs_costs_one_deadline_a_group(run):
    groups = ["sessionstore::basics", "sessionstore::lifecycle"]
    result = run(*targets("Stuck"), *groups, "--sessionstore-timeout=1")
    assert result.status == 1
    failed = [rule.partition("::")[0] for rule in result.outcomes()]
    assert failed == ["basics"] * 3 + ["lifecycle"]
    assert "Stuck: failed" in result.output


def test_an_interrupted_run_is_partial(run, tmp_path):
    (tmp_path / "conftest.py").write_text(
        "def pytest_runtest_setup(item):\n"
        "    if 'absent' in item.name:\n"
        "        raise KeyboardInterrupt\n"
    )
    result = run(*targets("Plain"))
    assert result.status == 2
    assert "Plain: partial (the run was interrupted" in result.output
    assert "certified" not in result.output


def test_a_gap_of_microseconds_is_found_by_a_reader_and_by_a_kill(run):
    rules = ["atomicity::test_readers_see_no_mixture", "atomicity::test_killed_save"]
    result = run(*targets("InPlace"), *(f"sessionstore::{rule}" for rule in rules))
    assert result.outcomes() == dict.fromkeys(rules, "failed")
    assert "-> the process is killed" in result.output
