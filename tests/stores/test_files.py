"""What only the file store promises: its layout, and changing several files as one."""

import itertools
import json
import os
import shutil

import pytest

from sessionstore import (
    CorruptDataError,
    FailedPreconditionError,
    FileSessionStore,
    InvalidArgumentError,
    SessionSnapshot,
    SessionStoreError,
)
from tests.stores.helpers import ids, put, say


class Killed(BaseException):
    pass


def files(path):
    return sorted(str(each.relative_to(path)) for each in path.rglob("*") if each.is_file())


def test_layout(tmp_path):
    store = FileSessionStore(tmp_path / "d")
    saved = put(store, "snap-1", "héllo")
    folder = tmp_path / "d" / "global"
    text = (folder / "snap-1.json").read_text("utf-8")
    assert '"content": "héllo"' in text
    assert SessionSnapshot.model_validate_json(text) == saved
    assert json.loads((folder / ".pointers/s.json").read_bytes())["currentSnapshotId"] == "snap-1"
    assert all(each.stat().st_mode & 0o077 == 0 for each in tmp_path.rglob("*"))


def test_files_saved_again_by_an_editor_read_the_same(tmp_path):
    saved = put(FileSessionStore(tmp_path), "x", "a\nb")
    for path in tmp_path.rglob("*.json"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert FileSessionStore(tmp_path).get_snapshot(snapshot_id="x") == saved


def test_no_flipped_byte_is_misread(tmp_path):
    saved = put(FileSessionStore(tmp_path), "x", "a")
    for path in (tmp_path / "global/x.json", tmp_path / "global/.pointers/s.json"):
        data = path.read_bytes()
        for at in range(len(data)):
            path.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
            for selector in ({"session_id": "s"}, {"snapshot_id": "x"}):
                with pytest.raises(CorruptDataError):
                    FileSessionStore(tmp_path).get_snapshot(**selector)
        path.write_bytes(data)
    assert FileSessionStore(tmp_path).get_snapshot(session_id="s") == saved


def test_another_stores_files_are_never_touched(tmp_path):
    (tmp_path / "global/.pointers").mkdir(parents=True)
    (tmp_path / "global/x.json").write_text('{"snapshotId": "x", "sessionId": "s"}')
    (tmp_path / "global/.pointers/s.json").write_text('{"currentSnapshotId": "x"}')
    store = FileSessionStore(tmp_path)
    for call in (lambda: put(store, "x"), lambda: store.delete_session("s"), store.sweep):
        with pytest.raises(FailedPreconditionError, match="sessionstore import"):
            call()
    assert {"global/x.json", "global/.pointers/s.json"} <= set(files(tmp_path))


def test_a_split_surrogate_pair_is_refused_not_joined(tmp_path):
    with pytest.raises(InvalidArgumentError, match="surrogate pair"):
        put(FileSessionStore(tmp_path), "x", chr(0xD83D) + chr(0xDE00))


CHANGES = {
    "create": lambda store: put(store, "new", "n", session_id="t"),
    "append and prune": lambda store: store.append("s", say("n"), snapshot_id="new"),
    "rewrite": lambda store: put(store, "b", "changed"),
    "delete": lambda store: store.delete_session("s"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_crash_at_any_step_leaves_the_old_or_the_new(tmp_path, monkeypatch, change):
    def view(store):
        by_id = [store.get_snapshot(snapshot_id=name) for name in ("a", "b", "new")]
        return (
            [each and each.state.messages for each in by_id],
            [(ids(store, name), store.get_messages(name)) for name in "st"],
        )

    def mortal(call):
        def step(*args, **kwargs):
            if next(steps) >= last_step:  # Once dead, it cleans nothing up.
                raise Killed
            return call(*args, **kwargs)

        return step

    views, finished = [], False
    for last_step in itertools.count():
        path = tmp_path / str(last_step)
        store = FileSessionStore(path, max_persisted_chain_length=2)
        put(store, "a", "a")
        put(store, "b", "b", parent_id="a")
        before, steps = view(store), itertools.count()
        with monkeypatch.context() as patch:
            for name in ("fsync", "replace", "unlink"):
                patch.setattr(os, name, mortal(getattr(os, name)))
            try:
                CHANGES[change](store)
                finished = True
            except Killed:
                pass
        store = FileSessionStore(path)
        store.sweep()
        views.append(view(store))
        assert not any(health.problems for health in store.check())
        assert not any(".drafts" in name or ".intent" in name for name in files(path))
        if finished:
            break
    assert views[-1] != before
    assert all(each in (before, views[-1]) for each in views)


@pytest.mark.parametrize("lost", ["x.json", ".pointers/s.json"])
def test_a_lost_file_is_damage_and_not_absence(tmp_path, lost):
    put(FileSessionStore(tmp_path), "x", "a")
    (tmp_path / "global" / lost).unlink()
    store = FileSessionStore(tmp_path)
    for selector in ({"session_id": "s"}, {"snapshot_id": "x"}):
        with pytest.raises(CorruptDataError, match="missing"):
            store.get_snapshot(**selector)
    store.delete_session("s")
    assert put(store, "x", "b") == store.get_snapshot(session_id="s")


@pytest.mark.parametrize("harm", [os.unlink, lambda path: path.write_text("{")])
def test_a_session_that_lost_its_pointer_and_a_snapshot_is_deleted_whole(tmp_path, harm):
    store = FileSessionStore(tmp_path)
    put(store, "other", session_id="other")
    before = files(tmp_path)
    put(store, "x", "private")
    for name in ("x.json", ".pointers/s.json"):
        harm(tmp_path / "global" / name)
    store.delete_session("s")
    assert files(tmp_path) == before
    assert put(store, "x", "again").snapshot_id == "x"


def test_a_folder_of_genkits_is_not_taken_for_an_empty_store(tmp_path):
    (tmp_path / "package.json").write_text("{}")
    assert list(FileSessionStore(tmp_path).list_tenants()) == []
    (tmp_path / "x.json").write_text('{"snapshotId": "x"}')
    with pytest.raises(FailedPreconditionError, match="sessionstore import"):
        list(FileSessionStore(tmp_path).list_tenants())


def test_other_things_in_the_directory_hide_no_tenant(tmp_path):
    store = FileSessionStore(tmp_path, prefix="Acme")
    put(store, "x")
    [folder] = tmp_path.iterdir()
    shutil.copytree(folder, f"{folder}.bak")
    (tmp_path / "backup.json").write_text('{"snapshotId": "x"}')
    (tmp_path / "folder.json").mkdir()
    assert list(store.list_tenants()) == ["Acme"]


@pytest.mark.parametrize("create", [None, False])
def test_no_error_of_the_system_escapes(tmp_path, create):
    store = FileSessionStore(tmp_path / ("x" * 300), create_if_not_exists=create, timeout=0.1)
    for call in (store.get_messages, store.delete_session, lambda name: put(store, name)):
        with pytest.raises(SessionStoreError, match="too long"):
            call("s")
