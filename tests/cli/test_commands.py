import json
from importlib.metadata import version
from pathlib import Path

import pytest

from sessionstore import SessionState, ShortTermMemory, open_store
from tests.cli.conftest import URL
from tests.operations.data import branched, exported, line, multi_tenant, put


def test_init_creates_the_schema_or_only_prints_it(cli):
    assert "CREATE TABLE" in cli("init", URL, "--print").out
    assert not Path("chat.db").exists()
    assert cli("init", URL).status == cli("init", URL).status == 0
    assert cli("ls", URL, "--json") == (0, "[]\n", "")


def test_ls(cli, store):
    branched(store)
    assert cli("ls", URL).out.splitlines() == [
        "LAST ACTIVE           STATUS     SNAPSHOTS  BRANCHES  SESSION",
        "2020-01-01 00:00:30Z  completed          5         2  chat",
    ]
    put(store.for_tenant("acme"), "other", "x", status="pending")
    assert json.loads(cli("ls", URL, "--json", "--all-tenants", "--starts-with", "o").out) == [
        {
            "tenant": "acme",
            "sessionId": "other",
            "latestId": "x",
            "status": "pending",
            "snapshots": 1,
            "branches": 1,
            "lastActive": "2020-01-01T00:00:00.000000Z",
            "shared": False,
        }
    ]


def test_show(cli, store):
    messages = [{"role": "user", "content": "Hi\nthere"}, {"role": "model", "content": "Hello"}]
    put(store, "s", "x", state=SessionState(messages=messages, custom={"n": 1}))
    assert cli("show", URL, "s").out == (
        "Session s\nSnapshot x  completed  2020-01-01 00:00:00Z\n\n"
        'user\n  Hi\n  there\n\nmodel\n  Hello\n\n(custom)\n  {"n":1}\n'
    )
    shown = json.loads(cli("show", URL, "s", "--json", "--last", 1).out)
    assert (shown["snapshotId"], shown["state"]["messages"]) == ("x", messages[1:])
    put(store, "s", "running", "x", 1, state=None, status="pending")
    assert "Hello" in cli("show", URL, "s").out
    assert "Hello" not in cli("show", URL, "s", "--snapshot", "running").out
    assert cli("show", URL, "t", "--snapshot", "x").status == 1


def test_tree(cli, store):
    branched(store)
    assert cli("tree", URL, "chat").out.splitlines() == [
        "● chat-root  completed  2020-01-01 00:00:00Z",
        "├─● chat-a1  completed  2020-01-01 00:00:10Z",
        "│ ● chat-a2  failed  2020-01-01 00:00:20Z",
        "● chat-b1  completed  2020-01-01 00:00:30Z",
        "● chat-b2  completed  2020-01-01 00:00:05Z  stop  ← latest",
    ]
    rows = json.loads(cli("tree", URL, "chat", "--json").out)
    assert [(row["snapshotId"], row["parentId"]) for row in rows if row["latest"]] == [
        ("chat-b2", "chat-b1")
    ]


@pytest.mark.parametrize("command", ["show", "tree", "abort"])
def test_an_absent_id_is_an_error(cli, store, command):
    status, out, err = cli(command, URL, "nope")
    assert (status, out) == (1, "") and err.startswith("error: there is no ")


def test_the_url_may_come_from_the_environment_and_the_prefix_anywhere(cli, store, monkeypatch):
    put(store.for_tenant("acme"), "s", "x", status="pending")
    assert cli("ls").status == 2
    monkeypatch.setenv("SESSIONSTORE_URL", URL)
    assert cli("show", "s").status == 1
    assert cli("--prefix", "acme", "show", "s") == cli("show", URL, "s", "--prefix", "acme")
    assert cli("abort", "x", "--prefix", "acme") == (0, "x: aborted\n", "")
    assert cli("--prefix", "acme", "copy", "sqlite:///new.db", "--to-prefix", "b").status == 0
    assert "aborted" in cli("ls", "sqlite:///new.db", "--prefix", "b").out
    assert cli("show", URL) == (2, "", "error: SESSION is missing\n")


@pytest.mark.parametrize("meant_as_url", ["", "sqlite:/chat.db", "chat.db"])
def test_a_mistyped_url_never_falls_back_on_the_environment(cli, store, monkeypatch, meant_as_url):
    put(store, "s", "x")
    monkeypatch.setenv("SESSIONSTORE_URL", URL)
    assert cli("rm", meant_as_url, "s", "--yes").status != 0
    assert list(store.list_sessions()) == ["s"]


def test_export_and_import_through_a_pipe_with_all_tenants(cli, store):
    multi_tenant(store)
    assert "2 other tenants" in cli("export", URL, "one.jsonl").err
    assert Path("one.jsonl").read_bytes() == exported(store)
    data = cli("export", URL, "-", "--all-tenants").out
    result = cli("import", "sqlite:///new.db", "-", stdin=data)
    assert result == (0, "Imported 31 snapshots of 9 sessions in 3 tenants.\n", "")
    with open_store("sqlite:///new.db") as new:
        assert exported(new, all_tenants=True) == data.encode()


def test_copy_and_check_cover_every_tenant_unless_given_one(cli, store):
    multi_tenant(store)
    assert cli("copy", URL, "sqlite:///all.db").status == 0
    assert cli("copy", URL, "sqlite:///one.db", "--prefix", "acme").status == 0
    with open_store("sqlite:///all.db") as whole, open_store("sqlite:///one.db") as one:
        assert exported(whole, all_tenants=True) == exported(store, all_tenants=True)
        assert list(one.list_tenants()) == ["acme"]
    assert json.loads(cli("check", URL, "--json").out)["snapshots"] == 31
    assert json.loads(cli("check", URL, "--json", "--prefix", "acme").out)["snapshots"] == 5


def test_an_import_names_a_tenant_that_the_input_chose(cli):
    Path("data/snapshots").mkdir(parents=True)
    Path("data/snapshots/x.json").write_bytes(line("x"))
    assert "in tenant 'snapshots'" in cli("import", URL, "data").out


def test_copying_nothing_gives_an_empty_store(cli, store):
    assert cli("copy", URL, "sqlite:///new.db").status == 0
    assert cli("ls", "sqlite:///new.db", "--json") == (0, "[]\n", "")


def test_removing_by_age_spares_the_state_that_sessions_share(cli, store):
    sessions = ShortTermMemory(store)
    shared = {"app:currency": "NOK", "user:language": "nb"}
    sessions.create("shop", "ann", "old", state=shared)
    assert cli("rm", URL, "--older-than", "0s", "--yes").status == 0
    assert sessions.get("shop", "ann", "old") is None
    assert sessions.create("shop", "ann", "new").state == shared
    assert cli("rm", URL, "short-term-user/shop/ann", "--yes").status == 0
    assert sessions.get("shop", "ann", "new").state == {"app:currency": "NOK"}


def test_the_version(cli):
    assert cli("--version") == (0, f"sessionstore {version('sessionstore')}\n", "")


def test_a_broken_import_names_its_line_and_creates_nothing(cli):
    status, _, err = cli("import", URL, "-", stdin=line("a").decode() + "{oops\n")
    assert status == 1 and "line 2: not JSON" in err and err.count("\n") == 1
    assert list(Path().iterdir()) == []


def test_a_differing_snapshot_fails_the_run(cli, store):
    put(store, "s", "x")
    status, out, err = cli("import", URL, "-", stdin=line("x").decode())
    assert status == 1 and "1 session had problems" in out and "'x' differs" in err
    assert cli("import", URL, "-", "--overwrite", stdin=line("x").decode()).status == 0
    assert store.get_snapshot(snapshot_id="x").state is None


def test_an_export_does_not_replace_the_database(cli, store):
    put(store, "s", "x")
    assert cli("export", URL, "chat.db").status == 1
    assert cli("show", URL, "s").status == 0


def test_abort(cli, store):
    put(store, "s", "done")
    put(store, "s", "stale", status="pending")
    assert cli("abort", URL, "done") == (0, "done: already completed\n", "")
    assert "a session, whose latest snapshot is 'done'" in cli("abort", URL, "s").err
    dry_run = cli("abort", URL, "--older-than", "1h", "--dry-run")
    assert dry_run.out == "session 's': 1 snapshot\nWould abort 1 turn.\n"
    assert "Aborted 1 turn." in cli("abort", URL, "--older-than", "1h").out
    assert store.get_info(snapshot_id="stale").status == "aborted"


DESTRUCTIVE = {
    "rm by id": (["rm", URL, "old"], 0),
    "rm by age": (["rm", URL, "--older-than", "30d"], 0),
    "prune": (["prune", URL, "--keep", "2"], 2),
    "prune by id": (["prune", URL, "old", "--keep", "1"], 1),
}


@pytest.mark.parametrize("consent", ["--yes", "typed", "piped"])
@pytest.mark.parametrize("case", DESTRUCTIVE)
def test_nothing_is_removed_without_consent(cli, store, case, consent):
    command, left = DESTRUCTIVE[case]
    for turn in range(3):
        put(store, "old", f"x{turn}", f"x{turn - 1}", turn)
    store.append("new", [{"role": "user"}])
    before = exported(store)
    assert "old" in cli(*command, "--dry-run", "--yes").out
    assert "--yes" in cli(*command).err
    assert cli(*command, stdin="yesterday\ny\n").status == 1
    assert cli(*command, typed="n\n").status == cli(*command, typed="\n").status == 1
    assert exported(store) == before
    if consent == "--yes":
        result = cli(*command, "--yes")
    else:
        result = (
            cli(*command, typed="y\n") if consent == "typed" else cli(*command, stdin="Yes\r\n")
        )
    assert result.status == 0
    assert [len(list(store.list_snapshots(name))) for name in ("old", "new")] == [left, 1]


def test_rm_asks_only_about_sessions_that_exist_and_shows_their_ids(cli, store):
    put(store, "user:ann@example.com", "x")
    _, out, err = cli("rm", URL, "typo", "user:ann@example.com", typed="n\n")
    assert out == "session 'user:ann@example.com': 1 snapshot\n"
    assert "Remove 1 session with 1 snapshot for good?" in err
    assert "?" not in cli("rm", URL, "typo", typed="y\n").err


def test_rm_names_an_absent_session_and_removes_the_rest(cli, store):
    put(store, "s", "x")
    status, _, err = cli("rm", URL, "typo", "s", "--yes")
    assert (status, err) == (1, "session 'typo': there is no such session\n")
    assert list(store.list_sessions()) == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["rm", URL, "--yes"],
        ["rm", URL, "s", "--older-than", "1d", "--yes"],
        ["rm", URL, "--older-than", "30", "--yes"],
        ["rm", URL, "s", "--all-tenants", "--yes"],
        ["prune", URL, "--keep", "0", "--yes"],
        ["prune", URL, "--yes"],
        ["ls", URL, "--prefix", "a", "--all-tenants"],
        ["export", URL, "sqlite:///new.db"],
        ["copy"],
        ["copy", URL, "sqlite:///new.db", "--to-prefix", "b"],
        ["frobnicate"],
    ],
)
def test_a_wrong_command_line_is_one_line_and_status_2(cli, store, arguments):
    status, out, err = cli(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
