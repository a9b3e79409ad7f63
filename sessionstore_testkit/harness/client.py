"""The base of each protocol's client: every call is recorded, timed and watched."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from sessionstore_testkit.harness.compare import show
from sessionstore_testkit.harness.instance import Call, Instance
from sessionstore_testkit.harness.trace import Step

if TYPE_CHECKING:
    from sessionstore_testkit.harness.kit import Kit


class Client:
    """One instance of a store, as a rule uses it. A suite adds its protocol's methods."""

    def __init__(self, kit: "Kit[Any]", instance: Instance, name: str) -> None:
        self.kit = kit
        self.instance = instance
        self.name = name

    def call(
        self,
        text: str,
        kind: Literal["read", "write"],
        call: Call,
        show_result: Callable[[Any], str] = show,
    ) -> Any:
        """Make a call, which failures show as `text`. If it raises, so does this: `StoreRaised`."""
        step = Step(f"{self.name}.{text}", kind)
        result = self.kit.watched(step, lambda: self.instance.perform(call))
        step.result = show_result(result)
        return result

    def close(self) -> None:
        """Close the instance before the rule ends."""
        self.kit.watched(Step(f"close {self.name}", "write"), self.instance.close)
