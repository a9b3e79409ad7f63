"""Rules, the suites that hold them, and the bridges that lead to a suite."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sessionstore_testkit.harness.kit import Kit
    from sessionstore_testkit.harness.subject import Subject

Check = Callable[["Kit[Any]"], None]
Probe = Callable[["Subject"], str | None]
"""Says why a store lacks a feature, or None if it has it."""


@dataclass(frozen=True)
class Rule:
    """One sentence of a contract, and the code that checks it."""

    group: str
    name: str
    sentence: str
    cause: str
    """What is usually wrong with a store that fails."""
    check: Check
    needs: tuple[str, ...] = ()
    is_requirement: bool = False
    """Whether it checks that a capability is offered, and so applies even if it is not."""

    @property
    def id(self) -> str:
        """`GROUP::RULE`."""
        return f"{self.group}::{self.name}"


def rule(cause: str, needs: str = "") -> Callable[[Check], Rule]:
    """Make a function a rule. Its module is its group, and its docstring is its sentence."""

    def decorate(check: Check) -> Rule:
        group = check.__module__.rpartition(".")[2]
        sentence = " ".join((inspect.getdoc(check) or "").split())
        return Rule(group, check.__name__, sentence, cause, check, tuple(needs.split()))

    return decorate


@dataclass(frozen=True)
class Suite:
    """All the rules for one kind of store."""

    groups: Sequence[ModuleType]
    """A group that is named after a capability needs that capability."""
    client: Callable[..., Any]
    """The `Client` subclass that the rules use."""
    capabilities: Mapping[str, Probe]
    """What a store may offer, and a user may require."""
    features: Mapping[str, Probe] = field(default_factory=dict)
    """Whatever else a rule may need."""

    @property
    def rules(self) -> list[Rule]:
        """Every rule, in the order written."""
        found = (item for group in self.groups for item in vars(group).values())
        return [item for item in found if isinstance(item, Rule)]

    def needs(self, rule: Rule) -> tuple[str, ...]:
        """Everything that a store must offer for a rule to apply."""
        if rule.group in self.capabilities and not rule.is_requirement:
            return (rule.group, *rule.needs)
        return rule.needs


def _itself(store: Any) -> Any:
    return store


@dataclass(frozen=True)
class Bridge:
    """How stores that are written to one protocol are certified."""

    title: str
    suite: Suite
    methods: tuple[str, ...]
    """What such a store must have. The first tells whether it is async."""
    recognises: Callable[[Any], bool]
    """Given a store's class, whether it is written to this protocol."""
    adapt: Callable[[Any], Any] = _itself
    """Wraps a store as the suite's client expects it."""
    parameters: Mapping[str, str] = field(default_factory=dict)
    """The protocol's own names for the contract's constructor options."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Values for parameters that such a constructor requires."""
    lacks: Mapping[str, str] = field(default_factory=dict)
    """Features that the protocol cannot express or does not promise, each with the reason."""
