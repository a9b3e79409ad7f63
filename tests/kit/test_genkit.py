"""What the kit says of Genkit's own stores, and a plain script that confirms each failure."""

import asyncio
import math
import os
import re
import threading
from pathlib import Path

import pytest
from genkit.exp.agent import FileSessionStore, InMemorySessionStore, SessionSnapshot, SessionState

FILE_FAILS = {
    "races::test_lost_update_across_instances",
    "races::test_lost_update_across_processes",
    "watch::test_abort_from_another_instance",
    "watch::test_abort_from_another_process",
    "values::test_nan_is_kept_or_refused",
    "pruning::test_resume_point_is_kept",
}
BOTH_FAIL = {"branching::test_instants_are_compared"}
MAY_FAIL = {
    "watch::test_cancelled_abort",  # Only if the write's thread has begun by then.
    # The same faults as above, met by other routes:
    "races::test_interference_on_every_retry",
    "races::test_abort_against_completion",
    "races::test_retry_that_declines",
    "races::test_lost_update_of_an_earlier_turn",
    "races::test_free_running_instances",
    "races::test_free_running_processes",
    "branching::test_state_machine",
    "shared::test_state_machine_on_two_instances",
}


def failed(outcomes):
    return {rule for rule, outcome in outcomes.items() if outcome == "failed"}


def test_the_kit_finds_these_faults_and_no_others(run):
    stores = ["FileSessionStore", "InMemorySessionStore"]
    result = run(*(f"--sessionstore=genkit.exp.agent:{name}" for name in stores))
    assert result.status == 1
    assert "FileSessionStore (async, Genkit bridge)" in result.output
    assert failed(result.outcomes(0)) - MAY_FAIL == FILE_FAILS | BOTH_FAIL
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    (quoted,) = re.findall(r"```text\n(The write of .*?)```", readme, re.DOTALL)
    assert " ".join(quoted.split()) in " ".join(result.output.split())
    assert failed(result.outcomes(1)) - {"branching::test_state_machine"} == BOTH_FAIL


@pytest.fixture(params=["file", "memory"])
def store(request, tmp_path):
    return FileSessionStore(str(tmp_path)) if request.param == "file" else InMemorySessionStore()


def put(store, name, **fields):
    fields = {"session_id": "chat", "created_at": "2025-03-14T12:00:00+00:00", **fields}
    snapshot = SessionSnapshot(snapshot_id=name, **fields)
    return store.save_snapshot(name, lambda _: snapshot)


def test_two_instances_lose_an_update(tmp_path):
    one, other = FileSessionStore(str(tmp_path)), FileSessionStore(str(tmp_path))
    asyncio.run(put(one, "a", state=SessionState(custom=[])))

    def append_b(current):
        current.state.custom.append("B")
        return current

    def append_a_slowly(current):
        rival = threading.Thread(target=asyncio.run, args=[other.save_snapshot("a", append_b)])
        rival.start()
        rival.join()
        current.state.custom.append("A")
        return current

    asyncio.run(one.save_snapshot("a", append_a_slowly))
    assert asyncio.run(one.get_snapshot(snapshot_id="a")).state.custom == ["A"]


def test_two_instances_share_one_temporary_file(tmp_path, monkeypatch):
    one, other = FileSessionStore(str(tmp_path)), FileSessionStore(str(tmp_path))

    def overtaken(source, target):
        monkeypatch.undo()
        asyncio.run(put(other, "a"))
        os.replace(source, target)

    monkeypatch.setattr(os, "replace", overtaken)
    with pytest.raises(FileNotFoundError, match=r"a\.json\.tmp"):
        asyncio.run(put(one, "a"))


def test_an_abort_through_another_instance_is_missed(tmp_path):
    async def script():
        one, other = FileSessionStore(str(tmp_path)), FileSessionStore(str(tmp_path))
        await put(one, "a", status="pending")
        statuses = await one.on_snapshot_status_change("a")
        assert await anext(statuses) == "pending"
        await put(other, "a", status="aborted")
        assert (await one.get_snapshot(snapshot_id="a")).status == "aborted"
        await asyncio.wait_for(anext(statuses), 0.5)

    with pytest.raises(TimeoutError):
        asyncio.run(script())


def test_an_abort_that_is_cancelled_once_written_is_missed(tmp_path):
    async def script():
        store, loop = FileSessionStore(str(tmp_path)), asyncio.get_running_loop()
        await put(store, "a", status="pending")
        statuses = await store.on_snapshot_status_change("a")
        assert await anext(statuses) == "pending"
        write = store.write_sync
        store.write_sync = lambda new: (write(new), loop.call_soon_threadsafe(abort.cancel))
        await asyncio.wait([abort := asyncio.create_task(put(store, "a", status="aborted"))])
        assert (await store.get_snapshot(snapshot_id="a")).status == "aborted"
        await asyncio.wait_for(anext(statuses), 0.5)

    with pytest.raises(TimeoutError):
        asyncio.run(script())


def test_nan_becomes_null(tmp_path):
    store = FileSessionStore(str(tmp_path))
    asyncio.run(put(store, "a", state=SessionState(custom={"v": math.nan})))
    assert asyncio.run(store.get_snapshot(snapshot_id="a")).state.custom == {"v": None}


def test_an_aborted_turn_prunes_the_last_completed_one(tmp_path):
    store = FileSessionStore(str(tmp_path), max_persisted_chain_length=1)
    asyncio.run(put(store, "good"))
    asyncio.run(put(store, "bad", parent_id="good", status="aborted"))
    assert asyncio.run(store.get_snapshot(snapshot_id="good")) is None


def test_times_are_compared_as_text(store):
    asyncio.run(put(store, "earlier", created_at="2025-03-14T14:00:00+02:00"))
    asyncio.run(put(store, "later", created_at="2025-03-14T13:00:00+00:00"))
    assert asyncio.run(store.get_snapshot(session_id="chat")).snapshot_id == "earlier"
