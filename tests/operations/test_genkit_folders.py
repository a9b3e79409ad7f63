import asyncio
import json
import shutil
from pathlib import Path

import pytest
from genkit.exp.agent import FileSessionStore, SessionSnapshot

from sessionstore import InvalidArgumentError, open_store
from sessionstore.operations import import_sessions
from tests.operations.data import branched, exported, latest_of

JAVASCRIPT = Path(__file__).parent / "genkit_js"
"""Written by `FileSessionStore` of the npm package @genkit-ai/ai 1.42."""


def test_a_folder_that_genkit_for_python_wrote(target, tmp_path):
    theirs = FileSessionStore(str(tmp_path))

    async def write():
        for name, parent, second in [("root", "", 0), ("new", "root", 2), ("old", "root", 1)]:
            message = {"role": "user", "content": [{"text": name}]}
            snapshot = SessionSnapshot.model_validate(
                {
                    "snapshotId": name,
                    "parentId": parent,
                    "createdAt": f"2020-01-01T00:00:0{second}+00:00",
                    "state": {"sessionId": "chat", "messages": [message]},
                }
            )
            await theirs.save_snapshot(name, lambda _, snapshot=snapshot: snapshot)
        return await theirs.get_snapshot(session_id="chat")

    their_latest = asyncio.run(write())
    (tmp_path / "half-written.json.tmp").write_text("{")
    report = import_sessions(target, tmp_path)
    assert (report.snapshots, report.problems) == (3, [])
    assert latest_of(target, "chat") == their_latest.snapshot_id == "new"
    assert target.get_messages("chat") == [{"role": "user", "content": [{"text": "new"}]}]
    assert import_sessions(target, tmp_path).unchanged == 3
    read_by_genkit = map(SessionSnapshot.model_validate_json, exported(target).splitlines())
    assert [each.snapshot_id for each in read_by_genkit] == ["root", "old", "new"]


def test_a_folder_that_genkit_for_javascript_wrote(target):
    with pytest.raises(InvalidArgumentError, match="--all-tenants"):
        import_sessions(target, JAVASCRIPT)
    assert import_sessions(target, JAVASCRIPT, all_tenants=True).problems == []
    assert list(target.list_tenants()) == ["acme/eu", "global"]
    assert latest_of(target, "chat") == "pointed-at"
    assert target.for_tenant("acme/eu").get_info(session_id="chat").status == "pending"


@pytest.mark.parametrize("inside", ["", "global"])
def test_a_javascript_folder_with_no_tenants_goes_to_the_stores_own(target, tmp_path, inside):
    shutil.copytree(JAVASCRIPT / "global", tmp_path / "global")
    import_sessions(target.for_tenant("mine"), tmp_path / inside)
    assert list(target.list_tenants()) == ["mine"]
    assert latest_of(target.for_tenant("mine"), "chat") == "pointed-at"


@pytest.mark.parametrize("pointer", ["{", json.dumps({"currentSnapshotId": "gone"})])
def test_without_a_good_pointer_the_newest_leaf_is_the_latest(target, tmp_path, pointer):
    folder = shutil.copytree(JAVASCRIPT / "global", tmp_path / "global")
    (folder / ".pointers" / "chat.json").write_text(pointer)
    import_sessions(target, folder)
    assert latest_of(target, "chat") == "newest"


def test_our_own_file_stores_hashed_names_are_read_as_the_real_ones(target, tmp_path):
    with open_store(tmp_path.as_uri(), prefix="Globex/EU") as ours:
        branched(ours, "Odd Name")
        import_sessions(target, tmp_path, all_tenants=True)
        assert exported(target, all_tenants=True) == exported(ours, all_tenants=True)


def test_an_empty_folder_and_a_broken_file_are_named(target, tmp_path):
    with pytest.raises(InvalidArgumentError, match="no snapshot files"):
        import_sessions(target, tmp_path)
    (tmp_path / "cut.json").write_text('{"snapshotId":')
    with pytest.raises(InvalidArgumentError, match=r"cut\.json: not JSON"):
        import_sessions(target, tmp_path)
