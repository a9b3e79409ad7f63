"""A flipped byte or a missing record harms one session, and every command says which."""

import json
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from sessionstore import CorruptDataError, SessionState, open_store
from tests.cli.conftest import URL
from tests.operations.data import branched, exported, put

BIG = random.Random(0).randbytes(40_000).hex()


def in_sqlite(names, harm):
    """Harm the victim's root, or its objects, which no other session is big enough to have."""
    victim = "pk IN (SELECT pk FROM genkit_sessions WHERE id LIKE 'o%')"
    with closing(sqlite3.connect("store")) as db, db:
        query = f"SELECT rowid, data FROM genkit_sessions WHERE {victim} AND id LIKE ?"
        row, data = db.execute(query + " ORDER BY length(data) DESC", [names]).fetchone()
        if harm == "missing":
            db.execute("DELETE FROM genkit_sessions WHERE rowid = ?", [row])
        else:
            db.execute("UPDATE genkit_sessions SET data = ? WHERE rowid = ?", [flip(data), row])


def in_files(name, harm):
    path = Path("store/global", name)
    if harm == "missing":
        path.unlink()
    else:
        path.write_bytes(flip(path.read_bytes()))


def flip(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


PLACES = {
    "sqlite root": ("sqlite:///", in_sqlite, "root"),
    "sqlite object": ("sqlite:///", in_sqlite, "o%"),
    "snapshot file": ("file://", in_files, "big.json"),
    "pointer file": ("file://", in_files, ".pointers/victim.json"),
}


@pytest.fixture(
    params=[(place, harm) for place in PLACES for harm in ("flipped", "missing")], ids=str
)
def damaged(request, cli, tmp_path):
    """The URL of a store that was backed up, and whose session "victim" was then damaged."""
    place, harm = request.param
    scheme, damage, name = PLACES[place]
    url = f"{scheme}{tmp_path}/store"
    with open_store(url) as store:
        branched(store, "before")
        put(store, "victim", "big", state=SessionState(messages=[{"content": BIG}]))
        branched(store, "whole")
    assert cli("export", url, "backup.jsonl").status == cli("check", url).status == 0
    damage(name, harm)
    return url


def test_only_that_session_raises_and_check_finds_it(cli, damaged):
    with open_store(damaged) as store:
        with pytest.raises(CorruptDataError):
            store.get_snapshot(session_id="victim")
        assert store.get_snapshot(session_id="whole").snapshot_id == "whole-b2"
    status, out, err = cli("check", damaged, "--json")
    assert status == 1 and "session 'victim': " in err
    assert {problem["sessionId"] for problem in json.loads(out)["problems"]} == {"victim"}
    assert cli("check", damaged, "--sweep").status == cli("check", damaged).status == 1
    assert cli("show", damaged, "victim").status == 1
    assert "whole" in cli("ls", damaged).out


def test_the_other_sessions_are_copied_and_exported_and_the_backup_is_kept(cli, damaged):
    backup = Path("backup.jsonl").read_bytes()
    others = b"".join(line for line in backup.splitlines(True) if b"victim" not in line)
    for command in (["export", damaged, "backup.jsonl"], ["copy", damaged, "sqlite:///new.db"]):
        status, _, err = cli(*command)
        assert status == 1 and "session 'victim': " in err
    assert Path("backup.jsonl").read_bytes() == backup
    with open_store("sqlite:///new.db") as new:
        assert Path("backup.jsonl.partial").read_bytes() == exported(new) == others


def test_the_session_can_be_removed_and_restored_from_the_backup(cli, damaged):
    assert cli("rm", damaged, "victim", "--yes").status == 0
    assert cli("import", damaged, "backup.jsonl").status == cli("check", damaged).status == 0
    assert cli("export", damaged, "-").out == Path("backup.jsonl").read_text()


@pytest.mark.parametrize("lost", ["l.%", "c.%"], ids=["locators", "catalogue"])
def test_what_can_no_longer_be_looked_up_is_still_moved_and_so_repaired(cli, store, lost):
    for tenant in ("global", "acme"):
        branched(store.for_tenant(tenant), "victim")
    whole, own = exported(store, all_tenants=True), exported(store)
    with closing(sqlite3.connect("chat.db")) as db, db:
        assert db.execute("DELETE FROM genkit_sessions WHERE pk LIKE ?", [lost]).rowcount
    status, _, err = cli("check", URL)
    assert status == 1 and "session 'victim': " in err
    assert cli("export", URL, "-").out.encode() == own
    assert cli("copy", URL, "sqlite:///new.db").status == 0
    assert cli("check", "sqlite:///new.db").status == 0
    assert cli("export", "sqlite:///new.db", "-", "--all-tenants").out.encode() == whole


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text('{"prefix": "x"}')])
@pytest.mark.parametrize("tenant", ["acme", "Acme/EU"])
def test_a_folder_that_loses_its_tenants_name_is_not_passed_over(cli, tmp_path, tenant, harm):
    url = (tmp_path / "store").as_uri()
    with open_store(url, prefix=tenant) as store:
        put(store, "victim", "x")
        [note] = tmp_path.glob("store/*/.tenant")
        harm(note)
        assert list(store.list_tenants()) == [tenant]
    (note.parent / ".sessions/victim").unlink()
    _, out, err = cli("copy", url, "sqlite:///new.db")
    assert ("Copied 1 snapshot" if tenant == "acme" else "whose it is") in out + err


@pytest.mark.parametrize("tenant", ["global", "acme"])
@pytest.mark.parametrize("harm", ["flipped", "missing"])
def test_check_finds_damage_to_any_record_of_any_tenant(cli, store, tenant, harm):
    put(store.for_tenant(tenant), "victim", "x", state=SessionState(messages=[{"content": BIG}]))
    with closing(sqlite3.connect("chat.db")) as db:
        rows = db.execute("SELECT * FROM genkit_sessions").fetchall()
        places = db.execute("SELECT pk, id, data FROM genkit_sessions").fetchall()
        put(store.for_tenant("acme"), "whole", "y")  # A tenant's name is in its catalogue alone.
        for row, (pk, name, data) in zip(rows, places, strict=True):
            with db:
                if harm == "missing":
                    db.execute("DELETE FROM genkit_sessions WHERE pk = ? AND id = ?", [pk, name])
                else:
                    change = "UPDATE genkit_sessions SET data = ? WHERE pk = ? AND id = ?"
                    db.execute(change, [flip(data), pk, name])
            assert cli("check", URL).status == 1, (pk, name)
            with db:
                db.execute(f"REPLACE INTO genkit_sessions VALUES ({','.join('?' * len(row))})", row)
    assert cli("check", URL).status == 0
