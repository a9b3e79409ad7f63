"""The side of a bridge that runs beside the store, in its process and on its loop."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from copy import deepcopy
from enum import Enum
from typing import Any, ClassVar

from sessionstore_testkit.harness.compare import difference, show

Entry = dict[str, Any]
"""A message in no protocol's shape: `role`, `content`, and perhaps any JSON value as `data`."""


class Port(ABC):
    """Turns entries into one protocol's calls. Each call is sync or async, as the store's is."""

    copies_messages: ClassVar[bool] = True
    """Whether a store must copy each message, and not just the list."""

    def __init__(self, store: Any) -> None:
        self.store = store

    @property
    def can_delete(self) -> bool:
        """Whether the store has a way to remove a history."""
        return True

    @abstractmethod
    def fetch(self, key: Any, last: int | None) -> Any:
        """Get the protocol's messages."""

    @abstractmethod
    def put(self, key: Any, messages: list[Any]) -> Any:
        """Add the protocol's messages, or replace the history with them."""

    @abstractmethod
    def delete(self, key: Any) -> Any:
        """Remove the history."""

    def encode(self, entry: Entry) -> Any:
        """The protocol's message for an entry."""
        return entry

    def decode(self, message: Any) -> Any:
        """The entry for one of the protocol's messages."""
        return message

    def serialise(self, message: Any) -> Any:
        """A message after a trip through the framework's own serialisation, if it has one."""
        return message

    def edit(self, messages: Any) -> None:
        """Change, as a caller may, a list of messages that it passed or was given."""
        if self.copies_messages:
            spoil(messages)
        if isinstance(messages, list):
            messages[:] = [self.encode({"role": "user", "content": "added by the caller"})]

    def carries(self, entry: Entry) -> bool:
        """Whether the framework itself keeps this entry. If it does not, no store has to."""
        try:
            back = self.decode(self.serialise(self.encode(deepcopy(entry))))
        except (ValueError, TypeError):
            return False
        return difference(entry, back) is None

    def read(self, key: Any, last: int | None = None, edit: bool = False) -> Any:
        """Get the entries. With `edit`, go on to spoil the objects that the store gave."""

        def finish(messages: Any) -> list[Any]:
            if not isinstance(messages, list | tuple):
                raise TypeError(f"the store gave {show(messages)}, which is not a list")
            entries = deepcopy([self.decode(message) for message in messages])
            if edit:
                self.edit(messages)
            return entries

        return then(self.fetch(key, last), finish)

    def write(self, key: Any, entries: list[Entry], edit: bool = False) -> Any:
        """Write the entries. With `edit`, go on to spoil the objects that the store was given."""
        messages = [self.encode(deepcopy(entry)) for entry in entries]
        return then(self.put(key, messages), lambda _: self.edit(messages) if edit else None)

    def write_and_look(self, key: Any, entries: list[Entry]) -> Any:
        """Write the entries, and give what has become of the objects that the store was given."""
        messages = [self.encode(deepcopy(entry)) for entry in entries]
        return then(self.put(key, messages), lambda _: list(map(self.decode, messages)))


def takes_an_id(store: object, method: str) -> bool:
    """Whether the store has this optional method, and an id is all that it needs."""
    try:
        inspect.signature(getattr(store, method)).bind("id")
    except (AttributeError, TypeError):
        return False
    return True


def then(result: Any, finish: Callable[[Any], Any]) -> Any:
    """Apply a function to a call's result: now, or once it is awaited."""

    async def later(awaitable: Awaitable[Any]) -> Any:
        return finish(await awaitable)

    return later(result) if inspect.isawaitable(result) else finish(result)


def spoil(value: Any) -> None:
    """Empty, in place, every list and dict that can be reached from a value."""
    if isinstance(value, dict):
        parts = list(value.values())
    elif isinstance(value, list | tuple):
        parts = list(value)
    elif isinstance(value, Enum | type):
        parts = []
    else:
        fields = getattr(value, "__dict__", {})
        parts = [part for name, part in fields.items() if not name.startswith("_")]
    if isinstance(value, dict | list):
        value.clear()
    for part in parts:
        spoil(part)
