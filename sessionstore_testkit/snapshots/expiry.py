"""Stores with a `ttl`, and how long their sessions are seen to last."""

import math
import time
from collections.abc import Sequence

from sessionstore_testkit.harness.failures import require
from sessionstore_testkit.snapshots.data import id_of, session_of
from sessionstore_testkit.snapshots.store import Bench, Store

TOLERANCE = 0.15
"""The share of its `ttl` by which a punctual store's session may be out."""
_BRIEF = 0.3


class Life:
    """A new session, and bounds on how long it lasts. A slow machine only makes them wider."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.began = time.monotonic()
        self.snapshot = store.add()
        self.written = time.monotonic()
        self.at_least, self.at_most = 0.0, math.inf

    def goes_on(self) -> bool:
        """Look at it in the ways that must not renew it."""
        store, asked = self._store, time.monotonic()
        if self.at_most < math.inf:
            return False
        steps = list(store.kit.trace.steps)
        if store.latest(session_of(self.snapshot)) and store.get(id_of(self.snapshot)):
            store.shown_to_mutator(id_of(self.snapshot))
            store.kit.trace.steps = steps
            self.at_least = asked - self.written
            return True
        self.at_most = time.monotonic() - self.began
        return False


def expiring(kit: Bench, ttl: float, name: str = "store") -> Store:
    """Under the rule's own prefix if possible, out of the way of data that is not the kit's."""
    prefix = {"prefix": f"expiring{kit.suffix}"} if kit.offers("prefix_string") else {}
    return kit.open(name, ttl=ttl, **prefix)


def follow(lives: Sequence[Life], longest: float) -> None:
    """Look at sessions until each has expired, or lasted that long."""
    while lives := [life for life in lives if life.goes_on() and life.at_least < longest]:
        time.sleep(min(longest / 30, 0.05))


def timed(kit: Bench, ttl: float) -> Life:
    """One session, followed for as long as it takes to tell whether the store is punctual."""
    life = Life(expiring(kit, ttl))
    follow([life], (1 + TOLERANCE) * ttl)
    return life


def keeps_a_brief_ttl(kit: Bench) -> None:
    """Fail unless the store declares `ttl` a float, and is seen to keep a brief one punctually."""
    declared = kit.subject.target.parameters["ttl"].annotation
    require("float" in str(declared), "ttl is not declared a float")
    life = timed(kit, _BRIEF)
    require(
        (1 - TOLERANCE) * _BRIEF < life.at_least <= life.at_most < (1 + TOLERANCE) * _BRIEF,
        "a brief ttl is not kept punctually",
    )


def whole_ttl(kit: Bench) -> int:
    """The fewest whole seconds that leave time for a rule's calls."""
    return math.ceil(40 * kit.pace.call) or 1


def shortest_ttl(kit: Bench) -> float:
    """Less than a second only for a store that is known to take that."""
    return _BRIEF if kit.offers("brief_ttl") else whole_ttl(kit)
