"""Targets, options, selection and exit statuses, each through a real pytest process."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from sessionstore_testkit import services
from sessionstore_testkit.harness.failures import TargetError
from sessionstore_testkit.targets.resolve import resolve

READ_BACK = "sessionstore::basics::test_read_back"
LOST_UPDATE = "sessionstore::races::test_lost_update"


def targets(*names):
    return [f"--sessionstore=stores:{name}" for name in names]


def test_every_kind_of_target_is_built_and_compared(run):
    kinds = ["Plain", "Async", "factory", "starts_a_loop", "async_factory", "manager"]
    kinds += ["async_manager", "instance", "needs_arguments"]
    references = ["memory", "file", "sqlite+aio", "sqlite:///url.db", "sqlite+aio:///url.db"]
    references.append("sessionstore:SqliteSessionStore")
    arguments = ["size=3", "label=007", "flag=true", "path=argument.db"]
    result = run(
        *targets(*kinds),
        *(f"--sessionstore={name}" for name in references),
        *(f"--sessionstore-arg={argument}" for argument in arguments),
        READ_BACK,
    )
    assert result.status == 0, result.output
    stores = {store["name"]: store["protocol"] for store in result.certificate()["stores"]}
    assert list(stores) == [
        *kinds,
        *("memory", "file", "sqlite+aio", "sqlite", "sqlite+aio-2", "SqliteSessionStore"),
    ]
    assert [name for name, protocol in stores.items() if protocol == "async"] == [
        *("Async", "factory", "async_factory", "async_manager", "sqlite+aio", "sqlite+aio-2")
    ]
    assert "15 passed" in result.output
    assert "Plain: partial (the run was filtered" in result.output
    assert (result.folder / "argument.db").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--sessionstore=sqllite"], "did you mean 'sqlite'?"),
        (["--sessionstore=nowhere:Store"], "No module named 'nowhere'; check the spelling"),
        (targets("Plane"), "did you mean 'Plain'?"),
        (targets("needs_arguments"), "pass it with --sessionstore-arg size=VALUE"),
        (targets("threading"), "lacks get_snapshot or save_snapshot"),
        (
            [*targets("raises"), "--sessionstore-arg=url=postgresql://me:hunter2@db/x"],
            "OSError: no route to postgresql://me:***@db/x second line; mend it",
        ),
        (["--sessionstore=gopher://me:hunter2@db/x"], "gopher://me:***@db/x"),
        ([*targets("Plain"), "--sessionstore-arg=sise=1"], "no target takes the argument 'sise'"),
        ([*targets("Plain"), "--sessionstore-require=wach"], "give any of shared, watch"),
        ([*targets("Plain"), "--sessionstore-report=a.pdf"], "ends in .json"),
        ([*targets("Plain"), "sessionstore::races::test_lost"], "there is no rule"),
    ],
)
def test_a_mistake_is_one_line_with_a_remedy(run, arguments, said):
    result = run(*arguments)
    assert result.status == 4
    (line,) = result.output.strip().splitlines()
    assert said in line
    assert "hunter2" not in line


@pytest.mark.parametrize(
    ("module", "extra"), [("redis", "redis"), ("hypothesis", "testkit"), ("jinja2", "testkit")]
)
def test_a_missing_extra_is_one_line_with_a_remedy(run, tmp_path, module, extra):
    (tmp_path / "conftest.py").write_text(f"import sys\nsys.modules['{module}'] = None\n")
    result = run("--sessionstore=redis://127.0.0.1:1/0")
    (line,) = result.output.strip().splitlines()
    assert result.status == 4
    assert f'pip install ".[{extra}]"' in line


@pytest.mark.parametrize("service", services.NAMES)
def test_a_missing_extra_is_named_before_a_server_is_started(service, monkeypatch):
    family = service.partition("-")[0]
    extra = {"pgbouncer": "postgres", "mariadb": "mysql", "valkey": "redis"}.get(family, family)
    monkeypatch.setitem(sys.modules, f"sessionstore.backends.{extra}", None)
    with pytest.raises(TargetError, match=re.escape(f'pip install ".[{extra}]"')):
        resolve([service], {}, lambda name: pytest.fail(f"{name} was started"))


def test_keywords_junit_and_last_failed(run, tmp_path):
    (tmp_path / "test_own.py").write_text("def test_races_of_my_own(): assert False\n")
    first = run(*targets("Racy"), "-k", "races and lost", "--junitxml=junit.xml", "-v")
    assert first.status == 1
    assert f"{LOST_UPDATE}[Racy] FAILED" in first.output
    assert "test_own" not in first.output
    cases = {
        case.get("name"): case
        for case in ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    }
    assert cases["test_lost_update[Racy]"].get("classname") == "sessionstore.races"
    assert "acknowledged and then lost" in cases["test_lost_update[Racy]"].find("failure").text
    failed = {rule for rule, outcome in first.outcomes().items() if outcome == "failed"}
    assert (tmp_path / ".pytest_cache").is_dir(), "other runs must not share this cache"
    assert run(*targets("Racy"), "--lf").outcomes() == dict.fromkeys(failed, "failed")


def test_paths_run_beside_the_rules_and_settings_come_from_the_ini_file(run, tmp_path):
    (tmp_path / "test_own.py").write_text("def test_own(): pass\n")
    (tmp_path / "pytest.ini").write_text(
        "[pytest]\nsessionstore = stores:Plain\nsessionstore_profile = thorough\n"
        "sessionstore_seed = 7\nsessionstore_require = watch\nsessionstore_report = report.json\n"
    )
    result = run("test_own.py", READ_BACK, "sessionstore::watch", quick=False)
    assert "sessionstore: profile thorough, seed 7" in result.output
    assert "sessionstore: stores:Plain (sync)" in result.output
    assert "1 failed, 2 passed" in result.output
    assert "watch is required, but it is not offered: no on_snapshot_state_change" in result.output
    assert result.certificate()["stores"][0]["capabilities"] == {"watch": False}


def test_known_failures_are_strict(run, tmp_path):
    known = "\ufeff# ours\r\n\r\nraces::test_lost_update  one thread only\r\n"
    (tmp_path / "known.txt").write_text(known, encoding="utf-8", newline="")
    expected = run(*targets("Racy"), "--sessionstore-known=known.txt", LOST_UPDATE)
    assert expected.status == 0
    assert expected.outcomes() == {"races::test_lost_update": "known failure"}
    stale = run(*targets("Plain"), "--sessionstore-known=known.txt", LOST_UPDATE)
    assert stale.status == 1
    assert "known failure (one thread only), but passes" in stale.output
    assert stale.outcomes() == {"races::test_lost_update": "failed"}


def test_xdist_gives_one_table_and_one_seed(run):
    selection = [LOST_UPDATE, "sessionstore::lifecycle", "sessionstore::ttl"]
    result = run(*targets("Racy"), "-p", "xdist", "-n2", "--sessionstore-seed=random", *selection)
    assert result.status == 1, result.output
    for row in ("lifecycle +passed", r"races +failed \(1 of 1\)", "ttl +not offered"):
        assert len(re.findall(f"^{row}$", result.output, re.MULTILINE)) == 1
    assert f"--sessionstore-seed={result.certificate()['seed']} " in result.output


def test_plain_pytest_imports_none_of_our_dependencies(run, tmp_path):
    (tmp_path / "test_own.py").write_text(
        "import sys\n"
        "def test_modules():\n"
        "    ours = {'sessionstore', 'pydantic', 'hypothesis', 'msgpack', 'jinja2', 'rich'}\n"
        "    assert not ours & set(sys.modules)\n"
    )
    result = run(quick=False)
    assert result.status == 0, result.output
    assert "collected 1 item\n" in result.output
    assert "sessionstore:" not in result.output


def test_the_installed_entry_point_declares_the_options():
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--help"], capture_output=True, text=True
    )
    assert "--sessionstore=TARGET" in done.stdout
