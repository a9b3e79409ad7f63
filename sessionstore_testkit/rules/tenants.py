"""Equal ids under different prefixes never meet."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from sessionstore_testkit.harness.corpus import noise
from sessionstore_testkit.harness.failures import StoreRaised, require, unless_refused
from sessionstore_testkit.harness.histories import run_apart
from sessionstore_testkit.harness.identifiers import (
    accepted,
    check_distinct,
    check_nothing_escaped,
    tagged,
)
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import (
    ABORTED,
    COMPLETED,
    PENDING,
    Snapshot,
    id_of,
    session_of,
    state,
    state_of,
)
from sessionstore_testkit.snapshots.duels import duels, saving
from sessionstore_testkit.snapshots.sizing import USUAL_SHARD, holding, open_finely_sharded
from sessionstore_testkit.snapshots.store import Bench, SnapshotLog, Store, expect_listing
from sessionstore_testkit.snapshots.tenancy import Tenants
from sessionstore_testkit.snapshots.watcher import Watcher

_LEFT_OUT = "The prefix is left out of one key, query or cache, or `context` is not passed along."
_FAMILIES = [
    ["@@a", "@@A", "@@a_", "@@ab", "@@a-"],
    ["@@a/b", "@@a_b", "@@a%2Fb", "@@a%", "@@a*", "@@a ", "@@a", "@@\xe9", "@@e\u0301"],
    ["@@", "./@@", "../@@", "x/../@@", "@@/", "@@" + "x" * 300 + "a", "@@" + "x" * 300 + "b"],
]


def _arrangements(kit: Bench, **options: Any) -> Iterator[Tenants]:
    for feature in kit.cases(filter(kit.offers, ["prefix_string", "prefix_function"])):
        yield Tenants(kit, feature == "prefix_function", **options)


def _pairs(kit: Bench, **options: Any) -> Iterator[tuple[Store, Store]]:
    for tenants in _arrangements(kit, **options):
        yield tenants[kit.fresh("alice")], tenants[kit.fresh("bob")]


def _twin(snapshot: Snapshot, **changes: Any) -> Snapshot:
    return snapshot.model_copy(update={"state": state("the other tenant's"), **changes})


@rule(cause=_LEFT_OUT)
def test_reads_and_writes_are_apart(kit: Bench) -> None:
    """A tenant can neither read nor change another's snapshot or session of the same id."""
    for alice, bob in _pairs(kit):
        hers = alice.turn()
        alice.expect_in_both_views(hers, "A tenant cannot read its own snapshot")
        bob.expect_no_session([hers], "Another tenant's data shows")
        require(bob.shown_to_mutator(id_of(hers)) is None, "A mutator got another tenant's data.")
        his = bob.put(_twin(hers, status=PENDING))
        his_next = bob.turn(his)
        alice.expect_in_both_views(hers, "One tenant's write changed another's data")
        bob.expect_stored(his, "A tenant cannot read its own snapshot")
        bob.expect_latest(his_next, "A tenant's latest is wrong")
        elsewhere = alice.put(_twin(his_next, session_id=kit.fresh("chat"), parent_id=None))
        alice.expect_in_both_views(elsewhere, "An id is tied to another tenant's session")
        bob.expect_in_both_views(his_next, "One tenant's write changed another's data")
        if kit.offers("minting"):
            alice.expect_in_both_views(alice.create(alice.draft()), "It went to another tenant")


@rule(cause="Only the first record of a snapshot has the prefix in its key.")
def test_large_states_are_apart(kit: Bench) -> None:
    """Equal ids stay apart when their states take several records."""
    size = open_finely_sharded(kit, 256)[1]
    options = {"shard_size": size} if size < USUAL_SHARD else {}
    kit.allowance += 10
    for alice, bob in _pairs(kit, **options):
        hers = alice.add(state=holding(noise(kit.random, 9 * size // 2)))
        bob.put(_twin(hers, state=holding(noise(kit.random, 9 * size // 2))))
        alice.expect_stored(hers, "One tenant's write changed another's data")


@rule(cause=_LEFT_OUT)
def test_listing_and_removal_are_apart(kit: Bench) -> None:
    """Listings show only the tenant's own data, and deleting removes only that."""
    for tenants in _arrangements(kit):
        prefix = kit.fresh("alice")
        alice, bob = tenants[prefix], tenants[prefix + "2"]
        hers = alice.add()
        his = [bob.put(_twin(hers)), bob.add(hers)]
        bob.add()
        alice.expect_history([hers], "list_snapshots mixes tenants")
        bob.expect_history(his, "list_snapshots mixes tenants")
        if kit.offers("sessions"):
            expect_listing([session_of(hers)], alice.sessions(), "list_sessions mixes tenants")
        if kit.offers("conditional"):
            alice.put(alice.draft(hers), if_latest=hers.snapshot_id)
        if kit.offers("delete"):
            alice.delete(session_of(hers))
            alice.expect_no_session([hers], "A tenant cannot delete its own session")
        bob.expect_stored(his[0], "One tenant's calls changed another's data")
        bob.expect_latest(his[1], "One tenant's calls changed another's data")


@rule(cause="The prefix goes into a pattern or a range of keys unescaped.", needs="sessions")
def test_similar_prefixes_list_apart(kit: Bench) -> None:
    """A tenant's listing holds nothing of one whose prefix extends its own, or fits it as a
    pattern."""
    for tenants in _arrangements(kit):
        family = ["@@a", "@@A", "@@a_b", "@@a-b", "@@a:b", "@@a/b", "@@a.b", "@@a%", "@@a*"]
        draft, owned = tenants[kit.fresh("tenant")].draft, {}
        for prefix in tagged(family):
            own = draft()
            if accepted(kit, "prefix", prefix, lambda: tenants[prefix].put(own)):  # noqa: B023
                owned[prefix] = [session_of(own)]
        for prefix, want in owned.items():
            with kit.trace.aside():
                expect_listing(want, tenants[prefix].sessions(), "list_sessions mixes tenants")


@rule(cause="Listeners are kept by id alone, or the poller forgets the `context`.", needs="watch")
def test_subscriptions_are_apart(kit: Bench) -> None:
    """A watcher hears of its own tenant's snapshot, and not of another's with the same id."""
    for alice, bob in _pairs(kit):
        hers = alice.add(status=PENDING)
        watcher = Watcher(alice, id_of(hers))
        watcher.wait_for(PENDING, "A tenant's watcher did not get its snapshot")
        bob.put(_twin(hers, status=COMPLETED))
        watcher.linger()
        require(COMPLETED not in watcher.statuses, "A watcher was told of another tenant's write.")
        alice.rewrite(hers, status=ABORTED)
        watcher.wait_for(ABORTED, "A tenant's watcher missed its own abort")


@rule(cause=_LEFT_OUT, needs="pruning")
def test_trimming_is_apart(kit: Bench) -> None:
    """Pruning one tenant's chain removes its own snapshots, and not another's with the same ids."""
    for alice, bob in _pairs(kit, max_persisted_chain_length=2):
        first = alice.add()
        his = bob.put(_twin(first))
        alice.chain(3, first)
        bob.expect_in_both_views(his, "One tenant's pruning removed another's snapshot")
        alice.expect_absent(first, "A tenant's chain was not pruned")


@rule(cause=_LEFT_OUT, needs="single_branch")
def test_leaves_are_counted_apart(kit: Bench) -> None:
    """Another tenant's leaves do not make a session of the same id count as branched."""
    for alice, bob in _pairs(kit, reject_branching_sessions=True):
        hers = alice.add()
        his = bob.add(session_id=hers.session_id)
        for tenant, leaf in ((alice, hers), (bob, his)):
            tenant.expect_latest(leaf, "A session with one leaf is not served")


@rule(cause="The prefix is sanitised, folded in case, cut short, or used as a path or a pattern.")
def test_similar_prefixes(kit: Bench) -> None:
    """Prefixes are opaque, like ids. Refusing an unusual one is an advisory."""

    def check(tenants: Tenants, family: list[str]) -> None:
        common = tenants[kit.fresh("tenant")].draft()

        def write(prefix: str) -> None:
            tenants[prefix].put(_twin(common, state=state(prefix)))

        def read(prefix: str) -> str | None:
            found = tenants[prefix].get(id_of(common)) or tenants[prefix].latest(session_of(common))
            return str(state_of(found).custom) if found else None

        check_distinct(kit, "prefix", tagged(family), write, read)
        check_nothing_escaped(kit)

    for tenants in _arrangements(kit):
        for family in _FAMILIES:
            check(tenants, family)


@rule(
    cause="A key is made by joining the prefix and the id, or the id can climb out of the prefix."
)
def test_no_id_crosses_over(kit: Bench) -> None:
    """Prefix `a-b` with id `c` is not prefix `a` with id `b-c`, and `../` leads nowhere."""
    for tenants in _arrangements(kit):
        short = kit.fresh("a")
        for mark in kit.cases(["-", "_", "__", "", ":", "/", ".", "|", "#"]):
            long, secret = f"{short}{mark}b", tenants[short].draft()
            if not accepted(kit, "prefix", long, lambda: tenants[long].put(secret)):  # noqa: B023
                continue
            for lead in (f"b{mark}", f"../{long}/"):
                found = unless_refused(partial(tenants[short].get, lead + id_of(secret)))
                found = found or unless_refused(
                    partial(tenants[short].latest, lead + session_of(secret))
                )
                require(found is None, "A crafted id reached another tenant's data.")


@rule(cause="The current tenant is kept on the instance between steps.", needs="prefix_function")
def test_concurrent_requests(kit: Bench) -> None:
    """Requests of different tenants that run at once on one instance stay apart."""
    tenants = Tenants(kit, by_context=True)
    views = [tenants[kit.fresh("tenant")] for _ in range(3)]
    for duel in duels(kit):
        hers = views[0].draft()
        his = _twin(hers)
        results = duel(saving(views[0], hers), saving(views[1], his))
        for view, want, result in zip(views, (hers, his), results, strict=False):
            if not isinstance(result, StoreRaised):
                view.expect_in_both_views(want, "A write went to another request's tenant")
    kit.trace.restart()
    first = views[0].draft()
    run_apart(kit, [SnapshotLog(view, first) for view in views])
