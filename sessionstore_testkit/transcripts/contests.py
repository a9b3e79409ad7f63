"""Races on message histories.

These protocols have no mutator to hold a writer in, so a race is made certain in other ways: a
call is held in each of its gaps while another is made, tasks start in the same turn of the loop,
and a writer in a second process pauses after every I/O step while this process acts.
"""

import sys
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from sessionstore_testkit.harness.compare import show
from sessionstore_testkit.harness.corpus import noise
from sessionstore_testkit.harness.failures import Violation, require
from sessionstore_testkit.harness.histories import History, rivals_of
from sessionstore_testkit.harness.instance import Call
from sessionstore_testkit.harness.kit import Kit
from sessionstore_testkit.harness.racing import acting_as, named, pauser, spawn, together
from sessionstore_testkit.harness.trace import ACTOR, Step
from sessionstore_testkit.transcripts.client import Chat, Transcripts, entry
from sessionstore_testkit.transcripts.gaps import Hold
from sessionstore_testkit.transcripts.port import Entry

C = TypeVar("C", bound=Transcripts)
T = TypeVar("T")
Start = Callable[[Sequence[Callable[[], Any]]], list[Any]]
"""Runs racers, and gives their results."""
Contest = Callable[[Start], object]
"""Sets a race up, starts it, and checks the outcome."""

BALLAST = 60_000
"""Characters enough to slow a read and a write, and too few to test a limit of size."""

_READS = {"read", "readlines", "fetchone", "fetchall", "stat", "listdir", "scandir"}
_PAUSES = 80
_GAPS_IN_MEMORY, _GAPS_ACROSS_PROCESSES, _GAPS_OTHERWISE = 100, 12, 3
"""How many of a call's gaps are tried, however long that takes."""


def ballast(kit: Kit[Any]) -> Entry:
    """A long message."""
    return entry(noise(kit.random, BALLAST))


class ChatLog:
    """A conversation as a list of tokens. Where batches are atomic, a token is three messages."""

    def __init__(self, store: Transcripts, chat: Chat) -> None:
        self.store = store
        self._id = chat.id
        self._before = len(chat.entries)
        self._parts = ("", "+", "++") if store.kit.offers("batches") else ("",)
        self._appends = store.kit.offers("appending")

    def append(self, token: str) -> None:
        """Add a token."""
        kept = [] if self._appends else self.store.read(self._id)
        self.store.write(self._id, kept + [entry(token + part) for part in self._parts])

    def read(self) -> list[str]:
        """Give the tokens."""
        texts = [message["content"] for message in self.store.read(self._id)]
        require(len(texts) >= self._before, "Messages that were written earlier have gone.")
        texts, size = texts[self._before :], len(self._parts)
        for start in range(0, len(texts), size):
            batch = texts[start : start + size]
            require(
                batch == [batch[0] + part for part in self._parts],
                f"The {size} messages of one write are not whole and together: {show(batch)} "
                f"stands at position {self._before + start}.",
            )
        return texts[::size]


class Race(History):
    """A history whose readers need only see what was acknowledged before they began.

    Appends that overlap may show in any order, and not always the same one, until both are done.
    """

    def turn(self, log: ChatLog) -> None:
        """Read, as an agent does, then append."""
        acknowledged = [write for write in self.writes if write.outcome == "acknowledged"]
        seen = log.read()
        for write in acknowledged:
            if write.token not in seen:
                raise Violation(
                    f"The write of {write.token!r} was acknowledged, but a later read lacks it.",
                    self._story(write.step),
                )
        self.append(log.append)

    def _story(self, lost: Step) -> list[Step]:
        """A write, the others' writes that were then under way, and this racer's last read."""
        steps = list(self._kit.trace.steps)
        read = [step for step in steps if step.actor == ACTOR.get()][-1]
        return sorted([lost, *rivals_of(lost, steps)[:2], read], key=lambda step: step.began)

    def settle(self, *logs: ChatLog, whole_story: bool = False) -> None:
        """Check the outcome through each instance."""
        for log in logs:
            self.check(log, whole_story)
        self.require_a_winner()
        self.advise_of_refusals()

    def advise_of_refusals(self) -> None:
        """Note the kind of error. Its text, which may hold a password, is left out."""
        for write in self.writes:
            if write.outcome == "unknown":
                self._kit.advise("It refuses writes that race", write.step.result.partition(":")[0])


def in_each_gap(kit: Kit[Any], contest: Contest, across_processes: bool = False) -> None:
    """Repeat a contest, with its second racer acting in each gap of the first. The rest follow.

    A store that persists nothing has no other process to show its races, so it gets the most tries.
    """
    holds: list[Hold] = []

    def start(nth: int | None, actions: Sequence[Callable[[], T]]) -> list[T]:
        held, rival, *rest = actions
        holds.append(Hold(kit, nth, rival, across_processes))
        return [*holds[-1].run(held), *(action() for action in rest)]

    kit.trace.restart()
    contest(partial(start, None))
    gaps = range(1, holds[0].gaps + 1)
    if kit.offers("processes"):
        at_least = _GAPS_ACROSS_PROCESSES if across_processes else _GAPS_OTHERWISE
    else:
        at_least = _GAPS_IN_MEMORY
    chosen = kit.random.sample(gaps, min(len(gaps), 4 * at_least * kit.profile.rounds))
    for nth in kit.cases(kit.while_time_lasts(chosen, at_least, share=0.15)):
        contest(partial(start, nth))


def abreast(kit: Kit[Any], contest: Contest) -> None:
    """Repeat a contest: in each gap, then with its racers starting together or nearly so."""

    def start(stagger: int, actions: Sequence[Callable[[], T]]) -> list[T]:
        return together(kit, named(actions), stagger)

    in_each_gap(kit, contest)
    for attempt in kit.cases(kit.while_time_lasts(range(8 * kit.profile.rounds), at_least=4)):
        contest(partial(start, attempt % 3))


def while_dawdling(
    kit: Kit[C], slow: Callable[[C], T], meanwhile: Callable[[], object], slowness: int = 1
) -> T:
    """Have a second process act, pausing at every I/O step, and act here in each of its pauses."""
    remote, pause = kit.remote(), min(slowness * (0.004 + 3 * kit.pace.call), 0.05)
    remote.instance.perform(Call(partial(_dawdle, pause)))
    dawdler = spawn("A", partial(slow, remote))
    try:
        with acting_as("B"):
            for _ in range(3 * _PAUSES):
                meanwhile()
                time.sleep(pause / 3)
                if dawdler.done():
                    break
    finally:
        dawdler.exception()
    first = len(kit.trace.steps)
    remote.close()
    del kit.trace.steps[first:]
    return dawdler.result()


def _dawdle(pause: float, port: object) -> None:
    after_call = pauser(pause, _PAUSES, also=_READS)
    threading.setprofile(after_call)
    sys.setprofile(after_call)
