"""`list_sessions` gives the ids of the sessions that exist."""

from functools import partial

from sessionstore import SnapshotStatus
from sessionstore_testkit.harness.corpus import is_plain
from sessionstore_testkit.harness.failures import unless_refused
from sessionstore_testkit.harness.identifiers import accepted, tagged
from sessionstore_testkit.harness.instance import LISTING_LIMIT
from sessionstore_testkit.harness.racing import meanwhile
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import state
from sessionstore_testkit.snapshots.duels import duels, land_both
from sessionstore_testkit.snapshots.store import Bench, expect_listing

_WRONG = "list_sessions is wrong"


@rule(cause="There is a row for each snapshot, or only some kinds of save register the session.")
def test_every_session_once(kit: Bench) -> None:
    """Every session is listed once, whatever its snapshots, with or without `starts_with`."""
    tag = kit.fresh("list")
    expect_listing([], kit.store.sessions(starts_with=tag), _WRONG)
    names = [f"{tag}-{status}" for status in SnapshotStatus]
    for name, status in zip(names, SnapshotStatus, strict=True):
        root = kit.store.add(session_id=name, status=status, parent_id=kit.fresh("absent"))
    kit.store.add(root)
    kit.store.add(root)
    names.append(f"{tag}-by-state")
    kit.store.add(session_id=None, state=state(session_id=names[-1]))
    expect_listing(names, kit.store.sessions(starts_with=tag), _WRONG)
    if len(everything := kit.store.sessions()) < LISTING_LIMIT:
        expect_listing(names, [name for name in everything if tag in name], _WRONG)


@rule(cause="The text goes into LIKE, a glob or a regular expression, or ids come back encoded.")
def test_starts_with_is_literal(kit: Bench) -> None:
    """`starts_with` is literal and exact in case, and ids come back as they were saved."""
    endings = ["", "a", "A", "a_c", "abc", "a%", "a*", "a?c", "a.c", "a[b]", "a\\", "a/c", "a:c"]
    endings += ["a c", "a'", "\xe9", "a\uffffz", "a😀", "a" + "x" * 300]
    endings += ["a\\c", "a.tmp", "a.lock", "a.json"]
    inner, *names = tagged(["x@@a", *("@@" + ending for ending in endings), ".@@", "_@@"])

    def add(name: str) -> bool:
        return accepted(kit, "session id", name, partial(kit.store.add, session_id=name))

    stored = list(filter(add, [inner, *names]))
    kit.trace.restart()
    kit.trace.remark(f"{len(stored)} sessions are saved, with ids that start alike")
    for start in [*names, names[0] + "a_", names[0] + "a" + "x" * 200]:
        with kit.trace.aside():
            listing = partial(kit.store.sessions, starts_with=start)
            listed = listing() if is_plain(start) or start in stored else unless_refused(listing)
            want = [name for name in stored if name.startswith(start)]
            expect_listing(want, want if listed is None else listed, _WRONG)


@rule(cause="Only the first page is read, it is cut and then filtered, or pages go by offset.")
def test_more_than_a_page(kit: Bench) -> None:
    """A listing longer than a page is complete and has no repeats, even if a session is deleted
    or added while it is being read."""
    tag, names = kit.fresh("page"), []
    for number in kit.past_a_page():
        names.append(f"{tag}-{number}")
        kit.store.add(session_id=names[-1])
    kit.trace.remark(f"that was the last of {len(names):,} sessions")
    expect_listing(names, kit.store.sessions(starts_with=tag), _WRONG)
    start = f"{tag}-99"
    want = [name for name in names if name.startswith(start)]
    expect_listing(want, kit.store.sessions(starts_with=start), _WRONG)
    new = kit.store.draft(session_id=tag)
    write = kit.store.delete if kit.offers("delete") else lambda _: kit.store.put(new)
    with meanwhile(kit, write) as midway:
        listed = kit.store.sessions(midway, starts_with=tag)
    older = [name for name in listed if name != tag]
    expect_listing(names, older, f"With a write meanwhile, {_WRONG}")


@rule(cause="The index of sessions is read and written back outside the lock, or is cached.")
def test_created_at_the_same_time(kit: Bench) -> None:
    """Sessions that are created at once are all listed, through any instance."""
    rival = kit.second() if kit.offers("shared") else kit.store
    for duel in duels(kit):
        names = tagged(["@@", "@@b"])
        first, second = (kit.store.draft(session_id=name) for name in names)
        land_both(duel, kit.store, first, rival, second)
        for store in (kit.store, rival):
            expect_listing(names, store.sessions(starts_with=names[0]), _WRONG)
