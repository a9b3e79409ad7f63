"""What Genkit's runtime sends and expects, beyond the contract."""

import time
from functools import partial
from typing import Any

from sessionstore import SnapshotStatus
from sessionstore_testkit.bridges.genkit.adapter import plain
from sessionstore_testkit.harness.compare import require_same, show
from sessionstore_testkit.harness.corpus import LONG_TEXT
from sessionstore_testkit.harness.failures import require
from sessionstore_testkit.harness.instance import Call
from sessionstore_testkit.harness.roundtrip import check_in_bulk
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import (
    ABORTING,
    FAILED,
    PENDING,
    TERMINAL,
    Snapshot,
    id_of,
    state,
)
from sessionstore_testkit.snapshots.store import Bench, expect
from sessionstore_testkit.transcripts.specimens import Fields, one_field_each

_DATA = {"snake_case": 1, "camelCase": [1.0, True, None], "none": None, "empty": {}}


def _parts() -> list[Fields]:
    """Every kind of part that the installed Genkit has, with every field, and some bare texts."""
    from genkit import Part

    kinds = [
        *one_field_each(Part, but=["metadata"]),
        {"toolRequest": {"name": "f", "input": _DATA}},
        {"toolResponse": {"name": "f", "output": _DATA}},
        {"media": {"url": "data:image/png;base64," + LONG_TEXT}},
    ]
    parts = [Part.model_validate(kind | {"metadata": _DATA}) for kind in kinds]
    return [*map(plain, parts), {"text": "one"}, {"text": ""}, {"text": "two"}]


@rule(
    cause="Only some fields of a message or a part are stored, or keys inside them are renamed. "
    "Store the snapshot's `model_dump`."
)
def test_typed_content(kit: Bench) -> None:
    """Messages and artifacts keep their metadata and every kind of part: media, reasoning, tool
    requests and responses. An error keeps its status and details."""
    check_in_bulk(kit, _parts(), lambda parts: _round_trip(kit, list(parts)))


def _round_trip(kit: Bench, parts: list[Fields]) -> None:
    messages = [
        {"role": role, "content": content, "metadata": _DATA}
        for role in ("system", "user", "model", "tool")
        for content in (parts, [])
    ]
    artifacts = [{"name": "notes", "parts": parts, "metadata": _DATA}, {"parts": parts[:1]}]
    error = {"status": "INTERNAL", "message": "It broke.", "details": _DATA}
    content = state(messages=messages, artifacts=artifacts)
    saved = kit.store.add(status=FAILED, state=content, error=error)
    got = expect(saved, kit.store.get(id_of(saved)), "The content came back changed")
    require_same({"error": error}, {"error": got.error}, "The error came back changed")
    kit.store.expect_latest(saved, "The content came back changed")


@rule(cause="`parent_id is not None` is taken to mean that there is a parent. Test its truth.")
def test_empty_parent_id(kit: Bench) -> None:
    """A session's first snapshot has the `parent_id` `""`, which means none."""
    roots = [kit.store.turn(parent_id="", status=PENDING) for _ in range(2)]
    for root in roots:
        kit.store.expect_in_both_views(root, "A first snapshot is not as saved")
        kit.store.expect_in_both_views(kit.store.turn(root), "A second snapshot is not the latest")


@rule(
    cause="The stream's loop does not return after each of `completed`, `failed` and `aborted`, or "
    "also returns after another status. The runtime reads a stream to its end.",
    needs="watch",
)
def test_stream_ends(kit: Bench) -> None:
    """A stream of statuses ends by itself after a terminal one, and not before, even if the
    snapshot had finished when it was opened."""
    kit.is_busy = True
    for final in kit.cases(TERMINAL):
        snapshot = kit.store.add(status=PENDING)
        early = _follow(kit, snapshot)
        for status in (ABORTING, final):
            time.sleep(kit.pace.moment)
            kit.store.rewrite(snapshot, status=status)
        _expect_end(kit, *early, final)
        _expect_end(kit, *_follow(kit, snapshot), final)


def _follow(kit: Bench, snapshot: Snapshot) -> tuple[Any, list[Snapshot]]:
    seen: list[Snapshot] = []
    call = Call(lambda store: store.on_snapshot_state_change(id_of(snapshot), seen.append))
    text = f"on_snapshot_status_change({show(id_of(snapshot))})"
    stream = kit.store.call(text, "read", call, lambda _: "a stream")
    kit.on_exit(
        "close the stream", partial(kit.store.instance.perform, Call(lambda _: stream.close()))
    )
    return stream, seen


def _expect_end(kit: Bench, stream: Any, seen: list[Snapshot], final: SnapshotStatus) -> None:
    deadline = kit.pace.event_deadline(kit.subject.poll_interval)
    has_ended = stream.ended.wait(deadline)
    statuses = list(dict.fromkeys(snapshot.status for snapshot in seen))
    require(
        has_ended, f"After {deadline:.1f} s the stream had not ended. It gave {show(statuses)}."
    )
    require(statuses[-1:] == [final], f"The stream ended without {show(final)}: {show(statuses)}.")
