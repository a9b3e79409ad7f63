"""Races of two writers, which several groups of rules stage on different instances."""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

from sessionstore import Mutator
from sessionstore_testkit.harness.failures import StoreRaised
from sessionstore_testkit.harness.racing import Interference, acting_as, contended, dawdle, together
from sessionstore_testkit.harness.remote import RemoteInstance
from sessionstore_testkit.snapshots.data import Snapshot, show_briefly
from sessionstore_testkit.snapshots.mutators import Put, Spied
from sessionstore_testkit.snapshots.store import Bench, Store

T = TypeVar("T")

Hook = Callable[[Mutator], Mutator]
Writer = Callable[[Hook], T]
"""Makes one write, passing its mutator through the hook."""
Duel = Callable[[Writer[Any], Writer[Any]], list[Any]]
"""Races A against B, and gives A's result and then B's."""
Saved = Snapshot | StoreRaised | None


def forced(kit: Bench, a: Writer[T], b: Writer[T], times: int = 1, names: str = "AB") -> list[T]:
    """Have B write while A is inside its mutator, on up to `times` of A's attempts."""
    interference: Interference[T] = Interference(kit, lambda: b(noticed), times, names)

    def noticed(mutator: Mutator) -> Mutator:
        return Spied(mutator, lambda _: interference.rival_has_read.set())

    def held(mutator: Mutator) -> Mutator:
        return Spied(mutator, lambda current: interference.hold(show_briefly(current)))

    with acting_as(names[0]):
        result = a(held)
    return [result, *(interference.results() or [b(unchanged)])]


def relayed(kit: Bench, a: Writer[T], b: Writer[T]) -> list[T]:
    """Have B arrive while A is inside its mutator, and B's write come again, as C, while B is."""

    def held_in_turn(outer: Hook) -> T:
        return forced(kit, lambda inner: b(lambda mutator: outer(inner(mutator))), b, names="BC")[0]

    return forced(kit, a, held_in_turn)


def duels(kit: Bench) -> Iterator[Duel]:
    """Each way of making two writers meet: one forced, then several from a common start."""

    def abreast(stagger: int, a: Writer[T], b: Writer[T]) -> list[T]:
        racers: dict[str, Callable[[], T]] = {
            "A": partial(a, unchanged),
            "B": partial(b, unchanged),
        }
        if stagger == 1:
            over = threading.Event()
            racers = {name: partial(dawdle, racer, over) for name, racer in racers.items()}
        return together(kit, racers, stagger)

    ways: list[Duel] = [partial(forced, kit)]
    ways += [partial(abreast, turn % 4) for turn in range(4 * kit.profile.rounds)]
    return kit.cases(kit.while_time_lasts(ways, at_least=3))


def saving(
    store: Store, snapshot: Snapshot, mutator: Mutator | None = None, **condition: str | None
) -> Writer[Saved]:
    """A writer that saves a snapshot, or applies a mutator to it. It may be refused."""
    change = mutator or Put(snapshot)
    return lambda hook: contended(
        lambda: store.save(snapshot.snapshot_id, hooked(store, hook, change), None, **condition)
    )


def land_both(duel: Duel, store: Store, first: Snapshot, rival: Store, second: Snapshot) -> None:
    """Race two saves, then repeat any that was refused, as its caller would."""
    results = duel(saving(store, first), saving(rival, second))
    for snapshot, result in zip((first, second), results, strict=True):
        if isinstance(result, StoreRaised):
            store.put(snapshot)


def hooked(store: Store, hook: Hook, mutator: Mutator) -> Mutator:
    """Apply a hook, unless the mutator is to run in another process, out of the hook's reach."""
    return mutator if isinstance(store.instance, RemoteInstance) else hook(mutator)


def unchanged(mutator: Mutator) -> Mutator:
    """The hook that does nothing."""
    return mutator
