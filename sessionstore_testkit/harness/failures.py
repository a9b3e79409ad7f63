"""The ways in which a rule ends early."""

import json
import re
import sqlite3
import sysconfig
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from sessionstore_testkit.harness.trace import Step

T = TypeVar("T")

_KIT = str(Path(__file__).parents[1])
_NOT_THE_STORE = (_KIT, *(sysconfig.get_path(name) for name in ("stdlib", "purelib")), "<")
_ACCIDENTS = (
    AttributeError,
    EOFError,
    FileNotFoundError,
    IndexError,
    KeyError,
    TypeError,
    UnboundLocalError,
    json.JSONDecodeError,
    sqlite3.InterfaceError,
    sqlite3.ProgrammingError,
)


class Violation(Exception):
    """The store broke the rule. `steps` are the calls that show it, if not simply the last ones."""

    def __init__(self, happened: str, steps: Sequence[Step] | None = None) -> None:
        super().__init__(happened)
        self.happened = happened
        self.steps = steps


class StoreRaised(Violation):
    """A call raised. That breaks the rule, unless the rule expects it."""

    def __init__(self, step: Step, error: BaseException) -> None:
        super().__init__(f"{step.name} raised {describe(error)}{_origin(error)}")
        self.step = step
        self.error = error

    @property
    def is_accident(self) -> bool:
        """Whether the store crashed, as opposed to choosing to refuse."""
        if type(self.error) is RuntimeError:
            return "during iteration" in str(self.error)
        return type(self.error) in _ACCIDENTS and not _is_deliberate(self.error)


class Abandoned(BaseException):
    """Unwinds a thread whose rule has been given up."""


class Killed(Exception):
    """The store's second process died during the call."""


class TargetError(Exception):
    """The target could not be loaded or built. The message is one line, with the remedy."""


def require(condition: object, happened: str) -> None:
    """Fail the rule unless the condition holds."""
    if not condition:
        raise Violation(happened)


def refusal(action: Callable[[], object]) -> StoreRaised | None:
    """Make a call that the store may refuse, and give the refusal if it does."""
    try:
        action()
    except StoreRaised as raised:
        return raised
    return None


def unless_refused(action: Callable[[], T]) -> T | None:
    """The result of a call that the store may refuse, or None if it does."""
    try:
        return action()
    except StoreRaised:
        return None


def describe(error: BaseException) -> str:
    """An exception on one short, printable line."""
    text = " ".join(str(error)[:2000].split())
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    if len(text) > 300:
        text = text[:300].rpartition(" ")[0] + " ..."  # Whole words, so secrets can be found.
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _is_deliberate(error: BaseException) -> bool:
    """Whether a built-in exception comes from a `raise` statement, not a failed operation."""
    frames = traceback.extract_tb(error.__traceback__)
    if type(error).__module__ != "builtins" or frames[-1].filename.startswith((_KIT, "<")):
        return False
    return re.search(r"\braise\b", frames[-1].line or "") is not None


def _origin(error: BaseException) -> str:
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not frame.filename.startswith(_NOT_THE_STORE):
            return f" (at {Path(frame.filename).name}:{frame.lineno})"
    return ""
