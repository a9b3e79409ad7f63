"""A conversation as a plain list of messages."""

import asyncio
import inspect
import threading
from collections.abc import Generator, Sequence
from contextlib import nullcontext
from typing import Any, TypeAlias, TypeVar, cast
from weakref import WeakValueDictionary

from sessionstore.contract.errors import InvalidArgumentError
from sessionstore.contract.models import Context, JsonObject
from sessionstore.contract.values import check_object
from sessionstore.conversations.stores import AnyStore
from sessionstore.conversations.trimming import Strategy, compose
from sessionstore.conversations.view import (
    AsyncConversationStore,
    AsyncConversationView,
    ConversationStore,
    ConversationView,
)

R = TypeVar("R")
_Steps: TypeAlias = Generator[Any, Any, R]
"""Logic for either kind of store: it yields what a call returned, and gets the outcome back."""


class ConversationMemory:
    """Records one conversation's turns, and gives the history to send to a model.

    Nothing is cached: every call goes to the store, and a failed one raises. With an asynchronous
    load/save store, use `aio`.
    """

    def __init__(
        self,
        store: AnyStore | ConversationStore | AsyncConversationStore,
        conversation_id: str,
        strategy: Strategy | Sequence[Strategy] | None = None,
        *,
        context: Context | None = None,
    ) -> None:
        if isinstance(store, AsyncConversationView):
            store = store.sync
        if not isinstance(store, ConversationStore | AsyncConversationStore):
            store = ConversationView(store, context=context)
        elif context is not None:
            raise InvalidArgumentError("a load/save store takes no context")
        if not isinstance(strategy, Sequence):
            strategy = () if strategy is None else (strategy,)
        self.conversation_id = conversation_id
        self._store = store
        self._trim = compose(*strategy)
        # A load and the save after it are not atomic, so this object's callers take turns.
        self._turn = nullcontext() if isinstance(store, ConversationView) else threading.Lock()
        self.aio = AsyncConversationMemory(self)
        """The same memory with asynchronous methods."""

    def add(self, *messages: JsonObject) -> None:
        """Record a turn's messages: all of them or none."""
        self._run(self._add(messages))

    def messages(self) -> list[JsonObject]:
        """Give everything recorded."""
        return self._run(self._load())

    def history(self) -> list[JsonObject]:
        """Give what the strategy keeps, to send to a model."""
        return self._trim(self.messages())

    def clear(self) -> None:
        """Remove everything recorded."""
        self._run(self._clear())

    def _load(self) -> _Steps[list[JsonObject]]:
        return list((yield self._store.load(self.conversation_id)) or ())

    def _add(self, messages: Sequence[JsonObject]) -> _Steps[None]:
        if not messages:
            return
        if isinstance(self._store, ConversationView):
            self._store.append(self.conversation_id, list(messages))
        else:
            for index, message in enumerate(messages):
                check_object(message, "messages", index)
            recorded = yield from self._load()
            yield self._store.save(self.conversation_id, [*recorded, *messages])

    def _clear(self) -> _Steps[None]:
        if isinstance(self._store, ConversationView):
            self._store.delete(self.conversation_id)
        else:
            yield self._store.save(self.conversation_id, [])

    def _run(self, steps: _Steps[R]) -> R:
        with self._turn:
            result = None
            try:
                while not inspect.isawaitable(result):
                    result = steps.send(result)
            except StopIteration as done:
                return cast(R, done.value)
        if inspect.iscoroutine(result):
            result.close()
        raise InvalidArgumentError("this store is asynchronous: use the memory's `aio`")


class AsyncConversationMemory:
    """A `ConversationMemory` with asynchronous methods."""

    def __init__(self, sync: ConversationMemory) -> None:
        self.sync = sync
        self._turns: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()

    async def add(self, *messages: JsonObject) -> None:
        """Record a turn's messages: all of them or none."""
        await self._run(self.sync._add(messages))

    async def messages(self) -> list[JsonObject]:
        """Give everything recorded."""
        return await self._run(self.sync._load())

    async def history(self) -> list[JsonObject]:
        """Give what the strategy keeps, to send to a model."""
        return self.sync._trim(await self.messages())

    async def clear(self) -> None:
        """Remove everything recorded."""
        await self._run(self.sync._clear())

    async def _run(self, steps: _Steps[R]) -> R:
        store = self.sync._store
        if isinstance(store, ConversationView):
            return await store._store.aio.run(self.sync._run, steps)
        if not any(map(inspect.iscoroutinefunction, (store.load, store.save))):
            return await asyncio.to_thread(self.sync._run, steps)
        async with self._turns.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            result = None
            try:
                while True:
                    result = steps.send(result)
                    if inspect.isawaitable(result):
                        result = await result
            except StopIteration as done:
                return cast(R, done.value)
