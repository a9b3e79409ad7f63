from datetime import timedelta

from sessionstore import SessionSnapshot, SnapshotInfo, open_store
from sessionstore.operations import History, read_history
from tests.operations.data import START


def history(parents, latest=None):
    infos = [
        SnapshotInfo(snapshot_id=name, parent_id=parent, created_at=START + timedelta(seconds=at))
        for at, (name, parent) in enumerate(parents.items())
    ]
    return History(infos, latest)


def test_parents_come_first_whatever_their_times_and_the_latest_last():
    parents = {"child": "root", "other": "root", "root": "gone"}
    assert history(parents).in_order() == ["root", "child", "other"]
    assert history(parents, "child").in_order() == ["root", "other", "child"]


def test_a_latest_that_is_not_a_leaf_gives_way_to_the_newest_leaf():
    assert history({"root": None, "a": "root", "b": "root"}, "root").latest == "b"


def test_a_long_chat_with_every_turn_regenerated_is_indented_once():
    parents = {"0": None}
    for turn in range(1, 5000):
        parents |= {str(turn): str(turn - 1), f"retry of {turn}": str(turn - 1)}
    rows = list(history(parents).tree())
    assert len(rows) == len(parents)
    assert max(row.depth for row in rows) == 1


def test_branches_are_read_even_from_a_store_that_rejects_them():
    with open_store("memory://", reject_branching_sessions=True) as store:
        for name, at in (("newer", START + timedelta(1)), ("older", START)):
            latest = read_history(store, "s").latest
            snapshot = SessionSnapshot(session_id="s", created_at=at)
            store.save_snapshot(name, lambda _, new=snapshot: new, if_latest=latest)
        found = read_history(store, "s")
    assert (found.leaves, found.latest) == (["older", "newer"], "older")
