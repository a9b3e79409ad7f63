"""Each item is popped once."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from sessionstore_testkit.bridges.openai_agents.client import Bench, Sessions
from sessionstore_testkit.harness.failures import StoreRaised, require
from sessionstore_testkit.harness.racing import contended
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import Chat, entry, turns
from sessionstore_testkit.transcripts.contests import Start, abreast, ballast, while_dawdling

_TWO_STEPS = (
    "The newest item is read and then deleted, or the list is written back, with nothing to stop "
    "another caller in between. Use one statement (`DELETE ... RETURNING`), or a lock in the "
    "storage itself."
)


class _Ledger:
    """Accounts for every item of a session: each must be popped once, or still be there."""

    def __init__(self, chat: Chat) -> None:
        self._id = chat.id
        self._added = [item["content"] for item in chat.entries]
        self._popped: list[str] = []

    def pop(self, store: Sessions) -> None:
        item = contended(partial(store.pop, self._id))
        require(item is not None, "pop_item gave None, though the session has items.")
        if item and not isinstance(item, StoreRaised):
            self._popped.append(item["content"])

    def add(self, store: Sessions) -> None:
        item = entry(store.kit.fresh("added"))
        if not isinstance(contended(partial(store.write, self._id, [item])), StoreRaised):
            self._added.append(item["content"])

    def balance(self, store: Sessions) -> None:
        left = Counter(item["content"] for item in store.read(self._id))
        for text in self._added:
            pops = self._popped.count(text)
            require(pops < 2, f"The item {text[:24]!r} was popped {pops} times.")
            require(not (pops and left[text]), f"{text[:24]!r} was popped, but is still stored.")
            require(pops or left[text], f"The item {text[:24]!r} has gone, but nobody popped it.")


def _pop_abreast(kit: Bench, stores: Sequence[Sessions]) -> None:
    def contest(start: Start, adding: bool) -> None:
        chat = kit.store.start([ballast(kit), *turns(kit, 4)])
        ledger = _Ledger(chat)
        for store in stores:
            with kit.trace.aside():
                store.read(chat.id)
        acts = (ledger.pop, ledger.add if adding else ledger.pop, ledger.pop)
        start([partial(act, store) for act, store in zip(acts, stores, strict=True)])
        ledger.balance(kit.store)

    for adding in (False, True):
        abreast(kit, partial(contest, adding=adding))


@rule(cause=_TWO_STEPS)
def test_racing_pops(kit: Bench) -> None:
    """When pops race each other or an append, each item is popped once or is still there."""
    _pop_abreast(kit, [kit.store] * 3)


@rule(cause=_TWO_STEPS, needs="shared")
def test_pops_across_instances(kit: Bench) -> None:
    """When two objects of one session race, each item is popped once or is still there."""
    _pop_abreast(kit, [kit.store, kit.second(), kit.store])


@rule(cause=_TWO_STEPS, needs="processes")
def test_pops_across_processes(kit: Bench) -> None:
    """However slowly another process pops, each item is popped once or is still there."""
    for act in kit.cases((_Ledger.pop, _Ledger.add)):
        ledger = _Ledger(kit.store.start(250))
        while_dawdling(kit, ledger.pop, partial(act, ledger, kit.store))
        ledger.balance(kit.store)
