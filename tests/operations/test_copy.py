from contextlib import ExitStack
from itertools import count
from uuid import uuid4

import pytest

from sessionstore import FailedPreconditionError, SessionState, UnavailableError, open_store
from sessionstore.core.cursor import Cursor
from sessionstore.operations import copy_sessions
from tests.operations.data import AWKWARD, branched, exported, latest_of, multi_tenant, put

SERVICES = ["postgres", "mysql", "redis", "mongo", "dynamodb", "firestore-standin", "cosmos"]


def test_a_copy_keeps_everything(source, target):
    multi_tenant(source)
    report = copy_sessions(source, target, all_tenants=True)
    assert (report.sessions, report.snapshots, report.problems) == (9, 31, [])
    assert exported(target, all_tenants=True) == exported(source, all_tenants=True)
    assert latest_of(target, "chat") == latest_of(target.for_tenant("acme"), "chat") == "chat-b2"
    assert latest_of(target, "tie") == "tie-a"
    assert repr(target.get_snapshot(snapshot_id="Odd id").state.custom) == repr(AWKWARD)
    assert target.get_snapshot(snapshot_id="stateless").state is None
    again = copy_sessions(source, target, all_tenants=True)
    assert (again.snapshots, again.unchanged, again.problems) == (0, 31, [])


@pytest.mark.backend("all")
def test_data_copied_through_all_nine_backends_exports_identically(source, service, tmp_path):
    run = uuid4().hex  # The servers may hold other tests' tenants.
    for name in ("acme", "Globex/EU"):
        multi_tenant(source.for_tenant(f"{run}-{name}"))
    tenants = [name for name in source.list_tenants() if name.startswith(run)]
    stops = [f"sqlite:///{tmp_path}/a.db"]
    stops += [service(name).url for name in SERVICES]
    stops += [(tmp_path / "files").as_uri()]
    expected, previous = exported(source, all_tenants=True), source
    with ExitStack() as stack:
        for url in stops:
            store = stack.enter_context(open_store(url, create_if_not_exists=True))
            assert copy_sessions(previous, store, all_tenants=True).problems == []
            previous = store
        assert exported(previous, all_tenants=True) == expected
        assert [latest_of(previous.for_tenant(name), "chat") for name in tenants] == ["chat-b2"] * 2


@pytest.mark.backend("postgres")
def test_a_missing_table_is_made_unless_that_is_forbidden_or_the_source_is_wrong(
    source, service, tmp_path
):
    branched(source)
    url, table = service("postgres").url, f"t{uuid4().hex}"
    with (
        open_store(url, table_name=table, create_if_not_exists=False) as strict,
        open_store(url, table_name=table) as target,
        open_store(f"sqlite:///{tmp_path}/typo.db", create_if_not_exists=False) as typo,
    ):
        with pytest.raises(FailedPreconditionError, match="typo"):
            copy_sessions(typo, target)
        with pytest.raises(FailedPreconditionError, match="sessionstore init"):
            copy_sessions(source, strict)
        assert copy_sessions(source, target).problems == []
        assert exported(strict) == exported(source)


def test_one_tenant_is_copied_alone_and_may_be_renamed(source, target):
    multi_tenant(source)
    copy_sessions(source.for_tenant("acme"), target.for_tenant("renamed"))
    assert list(target.list_tenants()) == ["renamed"]
    assert exported(target.for_tenant("renamed")) == exported(source.for_tenant("acme"))


@pytest.mark.parametrize("landed", [False, True])
@pytest.mark.parametrize("stop_at", range(5))
def test_a_copy_stopped_at_any_write_is_finished_by_the_next(
    source, target, monkeypatch, stop_at, landed
):
    branched(source)
    save, writes = Cursor.create, count()

    def failing(*args, **kwargs):
        if next(writes) != stop_at:
            return save(*args, **kwargs)
        if landed:
            save(*args, **kwargs)
        raise UnavailableError("down", landed)

    monkeypatch.setattr(Cursor, "create", failing)
    with pytest.raises(UnavailableError):
        copy_sessions(source, target)
    report = copy_sessions(source, target)
    assert (report.unchanged, report.problems) == (stop_at + landed, [])
    assert exported(target) == exported(source)
    assert latest_of(target, "chat") == "chat-b2"


def test_a_second_copy_brings_the_sources_new_turns(source, target):
    branched(source)
    copy_sessions(source, target)
    put(source, "chat", "rewound", "chat-root", 1, latest=True)
    assert copy_sessions(source, target).snapshots == 1
    assert latest_of(target, "chat") == "rewound"


def test_the_targets_own_newer_turn_stays_its_latest(source, target):
    branched(source)
    copy_sessions(source, target)
    newer = target.append("chat", [{"role": "user", "content": "after the move"}])
    put(source, "chat", "straggler", "chat-b2", 40)
    report = copy_sessions(source, target)
    assert (report.snapshots, report.problems) == (1, [])
    assert latest_of(target, "chat") == newer.snapshot_id


@pytest.mark.parametrize("theirs", [1.0, True, 2])
def test_a_differing_snapshot_is_reported_and_replaced_only_on_request(source, target, theirs):
    put(source, "s", "x", state=SessionState(custom=1))
    put(source, "t", "y")
    put(target, "s", "x", state=SessionState(custom=theirs))
    [problem] = copy_sessions(source, target).problems
    assert problem.session_id == "s" and "'x' differs" in problem.message
    assert repr(target.get_snapshot(snapshot_id="x").state.custom) == repr(theirs)
    assert latest_of(target, "t") == "y"
    assert copy_sessions(source, target, overwrite=True).snapshots == 1
    assert exported(target) == exported(source)


def test_an_id_that_another_session_holds_is_never_taken(source, target):
    put(source, "s", "x")
    put(target, "other", "x")
    before = exported(target)
    [problem] = copy_sessions(source, target, overwrite=True).problems
    assert "session 'other'" in problem.message
    assert exported(target) == before


def test_a_latest_that_cannot_be_restored_is_reported(source, target):
    put(source, "s", "new", at=2)
    put(source, "s", "old", at=1, latest=True)
    put(target, "s", "old", at=1)
    [problem] = copy_sessions(source, target).problems
    assert "latest is 'new'" in problem.message


def test_a_copy_reads_each_snapshot_once_and_only_a_few_sessions_ahead(source, target, monkeypatch):
    for number in range(60):
        put(source, f"s{number:02}", f"x{number}")
    get, reads, ahead = Cursor.snapshot, [], []
    monkeypatch.setattr(Cursor, "snapshot", lambda *given: reads.append(given) or get(*given))
    copy_sessions(source, target, progress=lambda _: ahead.append(len(reads) - len(ahead)))
    assert len(reads) == 60
    assert max(ahead) <= 8


def test_a_session_pruned_while_it_is_copied_is_not_left_out(source, target, monkeypatch):
    put(source, "s", "listed")
    read = Cursor.snapshot

    def after_pruning(cursor, snapshot_id):
        put(source, "s", "newer", "listed", 1)
        source.prune("s", 1)
        return read(cursor, snapshot_id)

    monkeypatch.setattr(Cursor, "snapshot", after_pruning)
    assert copy_sessions(source, target).problems == []
    assert latest_of(target, "s") == "newer"
