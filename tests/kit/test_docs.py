"""The tutorial works as written, and the specification is the rules'."""

import re
import shlex
from pathlib import Path

from sessionstore_testkit import specification
from sessionstore_testkit.rules import SUITE

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_tutorial(run, tmp_path):
    store, mend = blocks("tutorial.md", "python")
    first, second = (shlex.split(command)[2:] for command in blocks("tutorial.md", "console"))
    failure, table = blocks("tutorial.md", "text")

    (tmp_path / "mystore.py").write_text(store)
    broken = run(*first)
    failed = {rule for rule, outcome in broken.outcomes().items() if outcome == "failed"}
    assert {rule.partition("::")[0] for rule in failed} == {"races"}
    assert failure in broken.output

    (tmp_path / "mystore.py").write_text(store + mend)
    mended = run(*second, quick=False)
    assert mended.status == 0, mended.output
    assert all(part in mended.output for part in table.split("...\n"))
    assert "LockingStore" in (tmp_path / "certificate.html").read_text(encoding="utf-8")


def test_suite_in_a_stores_own_tests(run, tmp_path):
    (example,) = blocks("certifying.md", "python")
    (tmp_path / "test_mine.py").write_text(
        example + "\n"
        "import stores\n"
        "class TestRacy(StoreSuite):\n"
        "    target = stores.Racy\n"
        "    known_failures = {'races::test_lost_first_write': 'one thread only'}\n"
    )
    wanted = "is_offered or processes_see or lost_first or lost_update]"
    result = run("-k", wanted, "-rf", quick=False)
    assert "1 failed, 5 passed, 1 skipped" in result.output, result.output
    assert "1 xfailed" in result.output
    assert "FAILED test_mine.py::TestRacy::test_rule[races-test_lost_update]" in result.output
    assert "Usual cause:" in result.output


def test_specification_has_not_drifted():
    assert (DOCS / "specification.md").read_text(encoding="utf-8") == specification.render()


def test_a_groups_name_selects_only_that_group():
    groups = {rule.group for rule in SUITE.rules}
    strays = [(r.id, g) for r in SUITE.rules for g in groups - {r.group} if g in r.name]
    assert not strays
