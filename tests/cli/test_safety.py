import json
from pathlib import Path

import pytest

from sessionstore import SessionState
from tests.cli.conftest import URL
from tests.operations.data import put

DANGEROUS = "\x1b\x9b\x07\r\x08\x7f\u202e\u2066\u2028\ud800"
HOSTILE = f"[/bold][link=x]:smile:\x1b]0;title\x07\x1b[2J{DANGEROUS}"


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(
    "arguments",
    [
        ["ls", "--all-tenants"],
        ["ls", "--json"],
        ["show", HOSTILE],
        ["show", HOSTILE, "--json"],
        ["show", HOSTILE + "absent"],
        ["tree", HOSTILE],
        ["tree", HOSTILE, "--json"],
        ["export", "-"],
        ["abort", HOSTILE],
        ["rm", HOSTILE, "--dry-run"],
        ["rm", "--older-than", "1d", "--dry-run"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_stored_text_cannot_drive_the_terminal(cli, store, monkeypatch, arguments, colour):
    state = SessionState(messages=[{"role": HOSTILE, "content": HOSTILE}], custom=HOSTILE)
    for view in (store, store.for_tenant(HOSTILE)):
        put(view, HOSTILE, HOSTILE, HOSTILE + "parent", state=state, finish_reason=HOSTILE)
    if colour:
        monkeypatch.setenv("FORCE_COLOR", "1")
    _, out, err = cli(arguments[0], URL, *arguments[1:])
    assert "[/bold][link=x]:smile:" in out + err
    assert "\x1b[2J" not in out + err and "\x1b]" not in out + err
    assert not set(out if colour else out + err) & set(DANGEROUS[colour:])


def test_a_message_cannot_pass_for_another_speaker(cli, store):
    put(store, "s", "x", state=SessionState(messages=[{"role": "user", "content": "a\n\nmodel"}]))
    assert "model" not in cli("show", URL, "s").out.splitlines()


def test_json_output_is_exact(cli, store):
    put(store, "s", "x", state=SessionState(custom=HOSTILE))
    assert json.loads(cli("show", URL, "s", "--json").out)["state"]["custom"] == HOSTILE


@pytest.mark.parametrize("url", ["nosuch://me:hunter2@127.0.0.1/db", "no:/h?password=hunter2"])
@pytest.mark.parametrize(
    "arguments",
    [
        ["@"],
        ["ls", "@"],
        ["ls", URL, "@"],
        ["ls", URL, "--older-than", "@"],
        ["show", URL, "@"],
        ["import", URL, "@"],
        ["copy", URL, "@"],
        ["rm", URL, "@", "--dry-run"],
    ],
)
def test_a_password_is_not_printed_wherever_its_url_is_put(cli, store, arguments, url):
    status, out, err = cli(*(url if each == "@" else each for each in arguments))
    assert status != 0 and "hunter2" not in out + err


@pytest.mark.parametrize("scheme", ["sqlite:///", "file://"])
@pytest.mark.parametrize(
    "arguments",
    [
        ["ls"],
        ["ls", "--all-tenants"],
        ["show", "s"],
        ["tree", "s"],
        ["export", "out.jsonl"],
        ["copy", "sqlite:///new.db"],
        ["check", "--sweep"],
        ["abort", "x"],
        ["rm", "s", "--dry-run"],
        ["prune", "--keep", "1", "--dry-run"],
    ],
)
def test_a_mistyped_path_is_named_and_nothing_is_created(cli, tmp_path, scheme, arguments):
    status, _, err = cli(arguments[0], f"{scheme}{tmp_path}/typo", *arguments[1:])
    assert status == 1 and "typo" in err and err.count("\n") == 1
    assert list(Path().iterdir()) == []
