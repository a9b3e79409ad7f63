"""What a run found. Verdicts are derived from the outcomes, so the two cannot disagree."""

from collections.abc import Iterable
from datetime import UTC, datetime
from enum import StrEnum
from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field


class Outcome(StrEnum):
    """How a rule ended, from worst to best."""

    FAILED = "failed"
    NOT_RUN = "not run"
    KNOWN_FAILURE = "known failure"
    PASSED = "passed"
    NOT_OFFERED = "not offered"

    @classmethod
    def worst(cls, outcomes: Iterable["Outcome"]) -> "Outcome":
        """The outcome of several rules taken together."""
        return min(outcomes, key=list(cls).index, default=cls.NOT_RUN)


class Verdict(StrEnum):
    """What a run says about a store."""

    CERTIFIED = "certified"
    CERTIFIED_WITH_KNOWN_FAILURES = "certified with known failures"
    FAILED = "failed"
    PARTIAL = "partial"


class Event(BaseModel):
    """One step of a race. A timeline lists them in the order in which they happened."""

    actor: str
    text: str
    kind: Literal["call", "read", "wait", "write", "error", "fault"] = "call"
    """`write` is an acknowledged save, `error` a call that raised, `fault` the broken rule."""


class Failure(BaseModel):
    """Why a rule failed, in words that need no look at the kit's source."""

    happened: str
    calls: list[str] = []
    usual_cause: str = ""
    rerun: str = ""
    timeline: list[Event] = []


class RuleResult(BaseModel):
    """One rule's outcome for one store."""

    group: str
    name: str
    sentence: str
    outcome: Outcome
    reason: str = ""
    """Why it is a known failure, is not offered, or was not run."""
    failure: Failure | None = None
    seconds: float = 0.0


class StoreResult(BaseModel):
    """Everything found about one store."""

    name: str
    ran_against: str = ""
    """The server or stand-in behind it, with no password."""
    protocol: str = ""
    """Such as "sync", "async" or "Genkit bridge"."""
    capabilities: dict[str, bool] = {}
    """Every capability that the kit knows, and whether the store offers it."""
    rules: list[RuleResult] = []
    advisories: list[str] = []

    def having(self, *outcomes: Outcome) -> list[RuleResult]:
        """The rules that ended in any of these ways."""
        return [rule for rule in self.rules if rule.outcome in outcomes]

    def groups(self) -> dict[str, Outcome]:
        """Each group's outcome, in the order of the rules."""
        names = dict.fromkeys(rule.group for rule in self.rules)
        return {
            name: Outcome.worst(rule.outcome for rule in self.rules if rule.group == name)
            for name in names
        }


class Certificate(BaseModel):
    """One run of the kit over one or more stores."""

    versions: dict[str, str]
    profile: str
    seed: int
    created_at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    partial_reason: str = ""
    """Set if the run was filtered or interrupted."""
    stores: list[StoreResult] = []

    @property
    def partial(self) -> bool:
        """Whether anything was left out."""
        return bool(self.partial_reason) or any(s.having(Outcome.NOT_RUN) for s in self.stores)

    def verdict(self, store: StoreResult) -> Verdict:
        """A failure stands even in a partial run; only a whole run certifies."""
        worst = Outcome.worst(rule.outcome for rule in store.rules)
        if worst is Outcome.FAILED:
            return Verdict.FAILED
        if self.partial_reason or worst in (Outcome.NOT_RUN, Outcome.NOT_OFFERED):
            return Verdict.PARTIAL
        if worst is Outcome.KNOWN_FAILURE:
            return Verdict.CERTIFIED_WITH_KNOWN_FAILURES
        return Verdict.CERTIFIED
