"""A session for the OpenAI Agents SDK."""

import logging
from typing import Any, cast

from sessionstore.contract.errors import MissingExtraError, SessionStoreError
from sessionstore.contract.models import Context, JsonObject, SessionState
from sessionstore.conversations.stores import AnyStore, sync_store

try:
    from agents import TResponseInputItem
    from agents.memory import (
        SessionSettings,
        await_session_mutation,
        coerce_session_settings,
        resolve_session_limit,
    )
except ImportError as error:
    raise MissingExtraError.of("openai-agents", error) from error

_log = logging.getLogger(__name__)


class OpenAISession:
    """An `agents.memory.Session` whose items are the messages of the session `session_id`.

    As in the SDK's own sessions, a cancelled write finishes before the cancellation is raised.
    """

    def __init__(
        self,
        store: AnyStore,
        session_id: str,
        *,
        session_settings: SessionSettings | dict[str, Any] | None = None,
        context: Context | None = None,
    ) -> None:
        self.session_id = session_id
        self.session_settings: SessionSettings | None = coerce_session_settings(
            session_settings or SessionSettings()
        )
        self._store = sync_store(store)
        self._context = context

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """Give the items, or the newest `limit` of them, oldest first."""
        limit = resolve_session_limit(limit, self.session_settings)
        items = await self._store.aio.get_messages(
            self.session_id, last=limit and max(limit, 0), context=self._context
        )
        return cast(list[TResponseInputItem], items)

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Add all of the items, or none."""
        if items:
            messages = cast(list[JsonObject], items)
            await await_session_mutation(
                self._store.aio.append(self.session_id, messages, context=self._context)
            )

    async def pop_item(self) -> TResponseInputItem | None:
        """Remove and give the newest item. The earlier snapshots that hold it go too."""
        popped = await await_session_mutation(self._store.aio.run(self._pop))
        return cast(TResponseInputItem | None, popped)

    async def clear_session(self) -> None:
        """Remove every item, and every snapshot."""
        await await_session_mutation(
            self._store.aio.delete_session(self.session_id, context=self._context)
        )

    def _pop(self) -> JsonObject | None:
        popped = None

        def pop(state: SessionState[Any]) -> SessionState[Any] | None:
            nonlocal popped
            popped = state.messages.pop() if state.messages else None
            return None if popped is None else state

        if self._store.update_session(self.session_id, pop, context=self._context):
            try:
                self._store.prune(self.session_id, 1, context=self._context)
            except SessionStoreError as error:  # The item is popped: raising would lose it.
                _log.warning("a popped item is still in earlier snapshots: %s", error)
        return popped
