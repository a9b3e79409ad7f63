from datetime import UTC, datetime, timedelta

import pytest

from sessionstore import InvalidArgumentError
from sessionstore.operations import abort_stale, prune_sessions, remove_sessions, summarize_sessions
from tests.operations.data import exported, put

DAY = timedelta(days=1)


def test_age_counts_from_the_last_activity_of_any_snapshot(source):
    put(source, "idle", "a")
    put(source, "updated", "b", updated_at=datetime.now(UTC))
    put(source, "running", "c", status="pending", heartbeat_at=datetime.now(UTC))
    put(source, "running", "d", at=1)
    assert [row.session_id for row in summarize_sessions(source, older_than=DAY)] == ["idle"]


@pytest.mark.parametrize(
    "write",
    [
        lambda store: store.append("s", [{"role": "user", "content": "back again"}]),
        lambda store: store.heartbeat("x"),
        lambda store: put(store, "s", "backdated branch", at=-1),
    ],
)
def test_a_session_written_to_since_it_was_chosen_is_kept(source, write):
    put(source, "s", "x", status="pending")
    put(source, "t", "y")
    chosen = list(summarize_sessions(source, older_than=DAY))
    write(source)
    report = remove_sessions(source, chosen)
    assert (report.sessions, [each.session_id for each in report.problems]) == (1, ["s"])
    assert list(source.list_sessions()) == ["s"]


def test_a_turn_that_lands_just_before_the_removal_saves_its_session(source, monkeypatch):
    put(source, "s", "x")
    delete = source.delete_session

    def late(session_id, **condition):
        source.append(session_id, [{"role": "user", "content": "back again"}])
        delete(session_id, **condition)

    monkeypatch.setattr(source, "delete_session", late)
    assert remove_sessions(source, summarize_sessions(source, older_than=DAY)).sessions == 0
    assert list(source.list_sessions()) == ["s"]


def test_only_unfinished_turns_with_no_sign_of_life_are_aborted(source):
    put(source, "s", "done")
    put(source, "s", "dead", status="pending")
    put(source, "s", "stuck", status="aborting")
    put(source, "s", "alive", status="pending", heartbeat_at=datetime.now(UTC))
    assert abort_stale(source, DAY, dry_run=True).snapshots == 2
    assert abort_stale(source, DAY).snapshots == 2
    statuses = {info.snapshot_id: info.status for info in source.list_snapshots("s")}
    assert statuses == {
        "done": "completed",
        "dead": "aborted",
        "stuck": "aborted",
        "alive": "pending",
    }


def test_a_heartbeat_after_the_listing_saves_its_turn(source, monkeypatch):
    put(source, "s", "x", status="pending")
    listed = list(source.list_snapshots("s"))
    source.heartbeat("x")
    monkeypatch.setattr(source, "list_snapshots", lambda _: listed)
    assert abort_stale(source, DAY).snapshots == 0
    assert source.get_info(snapshot_id="x").status == "pending"


def test_pruning_by_age_leaves_active_sessions_alone(source):
    for turn in range(4):
        put(source, "idle", f"i{turn}", f"i{turn - 1}", turn)
        source.append("active", [{"turn": turn}])
    before = exported(source)
    assert prune_sessions(source, 1, dry_run=True).snapshots == 6
    with pytest.raises(InvalidArgumentError):
        prune_sessions(source, 0)
    assert exported(source) == before
    assert prune_sessions(source, 1, older_than=DAY).snapshots == 3
    assert [row.snapshots for row in summarize_sessions(source)] == [4, 1]
