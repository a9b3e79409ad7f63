"""Ids are opaque. A store may refuse one outside `[A-Za-z0-9_-]{1,128}`, which is an advisory."""

import secrets
from collections.abc import Iterable, Sequence
from functools import partial
from uuid import UUID

from sessionstore_testkit.harness import corpus
from sessionstore_testkit.harness.compare import require_same, show
from sessionstore_testkit.harness.explore import explore
from sessionstore_testkit.harness.failures import require, unless_refused
from sessionstore_testkit.harness.identifiers import (
    Cause,
    accepted,
    check_distinct,
    check_nothing_escaped,
    tagged,
)
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import Snapshot, at, id_of, session_of, state
from sessionstore_testkit.snapshots.sizing import save_large
from sessionstore_testkit.snapshots.store import Bench, expect


def _check(kit: Bench, field: str, identifiers: Sequence[str]) -> None:
    """Use each as a `snapshot_id`, or each as a `session_id`."""
    written: dict[str, Snapshot] = {}
    other_field = "session_id" if field == "snapshot_id" else "snapshot_id"

    def write(identifier: str) -> None:
        draft = kit.store.draft(None, **{field: identifier})
        written[getattr(draft, other_field)] = draft
        kit.store.put(draft)

    def read(identifier: str) -> str | None:
        got = kit.store.lookup(**{field: identifier})
        if got is None:
            return None
        origin: str = getattr(written.get(getattr(got, other_field), got), field)
        if origin == identifier:
            require_same({field: origin}, {field: getattr(got, field)}, "An id came back changed")
        return origin

    check_distinct(kit, field.replace("_", " "), identifiers, write, read)


def _check_families(kit: Bench, families: Iterable[Sequence[str]]) -> None:
    for family in families:
        for field in ("snapshot_id", "session_id"):
            _check(kit, field, tagged(family))


@rule(cause=Cause.LENIENT)
def test_look_alikes(kit: Bench) -> None:
    """Ids that differ only in case, accents, Unicode normal form or spaces are different, and so
    are two spellings of one UUID or ObjectId."""
    _check_families(kit, corpus.LOOK_ALIKE_IDS)
    uuid = UUID("ab" + secrets.token_hex(15), version=4)
    spellings = [str(uuid), uuid.hex, uuid.hex[:24]]
    _check_families(kit, [[*spellings, *map(str.upper, spellings)]])


@rule(cause=Cause.BADLY_ESCAPED)
def test_separators(kit: Bench) -> None:
    """Ids that differ only in a separator, its escaped form or a file suffix are different."""
    _check_families(kit, corpus.SEPARATED_IDS)


@rule(cause=Cause.READ_AS_PATTERN)
def test_wildcards_and_quotes(kit: Bench) -> None:
    """Wildcards and quotes in an id are ordinary characters."""
    _check_families(kit, corpus.PATTERN_IDS)


@rule(cause=Cause.CUT_TO_FIT)
def test_long_with_a_common_start(kit: Bench) -> None:
    """Long ids that differ only in one place name different things."""
    _check_families(kit, corpus.LONG_IDS)


@rule(cause=Cause.JOINED_INTO_PATH)
def test_none_reaches_outside(kit: Bench) -> None:
    """No id, such as `../x` or an absolute path, writes or reads outside the store."""
    for template in kit.cases(["../@@", "../../@@", "../../../@@", f"{kit.sandbox}/@@"]):
        for field in ("snapshot_id", "session_id"):
            _check(kit, field, tagged([template]))
            check_nothing_escaped(kit)
    _check_families(kit, corpus.CLIMBING_IDS)
    kit.trace.restart()
    neighbour = kit.open("neighbour", directory=str(kit.directory.with_name("next-door"))).add()
    for climb in ("../next-door/", "../../next-door/global/", "../../next-door/snapshots/"):
        found = unless_refused(partial(kit.store.get, climb + id_of(neighbour)))
        require(found is None, "An id reached a snapshot in another store's directory.")


@rule(cause="Snapshots, session pointers and the store's own records share one namespace.")
def test_namespaces_are_apart(kit: Bench) -> None:
    """A snapshot and a session may have the same id, and none names the store's own records."""
    first = kit.store.add()
    require(kit.store.get(session_of(first)) is None, "A session's id gives a snapshot.")
    require(kit.store.latest(id_of(first)) is None, "A snapshot's id gives a session.")
    second = kit.store.add(snapshot_id=first.session_id, session_id=first.snapshot_id)
    for snapshot in (first, second):
        kit.store.expect_in_both_views(snapshot, "A snapshot and a session of one id collide")
    affixed = [
        f"{kind}{mark}{session_of(first)}" for kind in ("session", "latest") for mark in ":-_"
    ]
    _check(kit, "snapshot_id", affixed)
    if kit.offers("private"):
        for field in ("snapshot_id", "session_id"):
            _check(kit, field, corpus.RESERVED_IDS)
    kit.store.expect_in_both_views(first, "An id overwrote one of the store's own records")


@rule(cause="A shard's key is the id and a number, or old shards are removed by the id's start.")
def test_no_id_names_a_piece_of_another(kit: Bench) -> None:
    """A snapshot of several shards, `a`, neither harms nor is harmed by `a1`, `a-1` or `a:1`."""
    store, large = save_large(kit)
    marks = ["", "-", "_", "__", ":", "/", ".", "#", "-shard-", ":shard:"]
    drafts = [store.draft(snapshot_id=f"{id_of(large)}{mark}1") for mark in marks]
    kept = [d for d in drafts if accepted(kit, "snapshot id", id_of(d), partial(store.put, d))]
    store.expect_stored(large, "Saving a similar id harmed a large snapshot")
    store.rewrite(large, state=state("small"))
    for snapshot in kept:
        store.expect_stored(snapshot, "A rewrite harmed a snapshot with a similar id")


@rule(cause="`parent_id` has a narrower column than the id, or is encoded differently.")
def test_parent_is_named_exactly(kit: Bench) -> None:
    """Any id that the store takes also works as a `parent_id`, and comes back exactly."""
    families = [*corpus.LONG_IDS, *corpus.LOOK_ALIKE_IDS, *corpus.SEPARATED_IDS]
    for name in kit.cases(tagged(family[1] for family in families)):
        parent = kit.store.draft(snapshot_id=name)
        if accepted(kit, "snapshot id", name, partial(kit.store.put, parent)):
            child = kit.store.add(parent, created_at=at(-60))
            got = expect(child, kit.store.latest(session_of(child)), "The child is not the latest")
            require_same({"parent_id": name}, {"parent_id": got.parent_id}, "An id has changed")


@rule(cause="A key is made by joining the session id and the snapshot id with a separator.")
def test_joined_keys(kit: Bench) -> None:
    """Session `a-b` with snapshot `c` is not session `a` with snapshot `b-c`."""
    for mark in kit.cases(["-", "_", "__", "", ":", "/", ".", "|", "#"]):
        a, b, c = tagged(["@@a", "@@b", "@@c"])
        drafts = [
            kit.store.draft(session_id=session_id, snapshot_id=snapshot_id)
            for session_id, snapshot_id in ((a + mark + b, c), (a, b + mark + c))
        ]
        name = a + mark + b
        kept = [d for d in drafts if accepted(kit, "session id", name, partial(kit.store.put, d))]
        for draft in kept:
            kit.store.expect_in_both_views(draft, f"Ids that are joined by {show(mark)} collide")


@rule(cause=Cause.UNKNOWN)
def test_generated_names(kit: Bench) -> None:
    """Any two different strings name different things."""
    explore(
        kit, corpus.ID_ENDINGS, lambda ends: _check_families(kit, [["@@" + end for end in ends]])
    )
