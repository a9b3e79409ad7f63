"""How long to try, and how long to wait."""

from collections import deque
from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    """How hard every rule tries."""

    name: str
    examples: int
    """Generated cases for each rule that explores."""
    rounds: int
    """A multiplier for races, kills and retries."""
    seconds: float
    """After this long, a rule stops generating further cases."""


PROFILES = {
    profile.name: profile
    for profile in (
        Profile("quick", examples=20, rounds=1, seconds=1.0),
        Profile("standard", examples=120, rounds=4, seconds=4.0),
        Profile("thorough", examples=1500, rounds=20, seconds=40.0),
    )
}


class Pace:
    """One store's speed. Every wait scales with it, so a slow store is not taken for a broken one.

    A store that has already hung, or lost an event, is failing whatever comes next. It gets
    shorter waits from then on, so that one fault does not cost a full deadline in every rule.
    """

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._recent: deque[float] = deque([0.0], maxlen=64)
        self.hangs = 0
        self.missed_events = 0
        self.slowest_event = 0.0
        self.keeps_rivals_out = False
        """Whether a writer has been seen to wait for a mutator that the kit was holding."""

    def record(self, seconds: float) -> None:
        """Note how long a call took."""
        self._recent.append(seconds)

    @property
    def call(self) -> float:
        """How long one of the slower calls takes."""
        recent = sorted(self._recent.copy())
        return recent[len(recent) * 3 // 4]

    @property
    def moment(self) -> float:
        """Long enough for a few calls that nothing blocks."""
        return min(0.03 + 6 * self.call, 1.0)

    @property
    def blocked(self) -> float:
        """After this long, a call is taken to be waiting for a lock, and not merely slow."""
        return 0.3 + 6 * self.moment

    def deadline(self, allowance: float = 0.0) -> float:
        """How long no call may return before the store counts as hung."""
        return max((self.timeout + allowance) / 5.0**self.hangs, 1.0) + 20 * self.moment

    def event_deadline(self, poll_interval: float) -> float:
        """How long an event may take to arrive."""
        base = 0.5 if self.missed_events else self.timeout / 4
        polls = 2 * poll_interval
        if self.missed_events > 1:  # The interval may be a guess, so go by what has been seen.
            polls = min(polls, 4 * self.slowest_event)
        return base + polls + 10 * self.moment
