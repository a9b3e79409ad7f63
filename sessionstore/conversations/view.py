"""The load/save protocols, and one of our stores as such a store."""

from typing import Any, Protocol, runtime_checkable

from sessionstore.contract.models import Context, JsonObject, SessionState
from sessionstore.conversations.stores import AnyStore, Twin, sync_store
from sessionstore.core.twins import awaited


@runtime_checkable
class ConversationStore(Protocol):
    """The simplest store: it loads and saves whole conversations, and the last writer wins."""

    def load(self, conversation_id: str) -> list[JsonObject]:
        """Give the messages, oldest first; none for an unknown id."""

    def save(self, conversation_id: str, messages: list[JsonObject]) -> None:
        """Replace the messages, or raise."""


@runtime_checkable
class AsyncConversationStore(Protocol):
    """A `ConversationStore` with asynchronous methods."""

    async def load(self, conversation_id: str) -> list[JsonObject]:
        """Give the messages, oldest first; none for an unknown id."""

    async def save(self, conversation_id: str, messages: list[JsonObject]) -> None:
        """Replace the messages, or raise."""


class ConversationView:
    """One of our stores as a `ConversationStore`. A conversation is the session of the same id."""

    def __init__(self, store: AnyStore, *, context: Context | None = None) -> None:
        self._store = sync_store(store)
        self._context = context

    @property
    def aio(self) -> "AsyncConversationView":
        """The same view as an `AsyncConversationStore`."""
        return AsyncConversationView(self, self._store)

    def load(self, conversation_id: str) -> list[JsonObject]:
        """Give the messages, oldest first; none for an unknown id."""
        return self._store.get_messages(conversation_id, context=self._context)

    def save(self, conversation_id: str, messages: list[JsonObject]) -> None:
        """Replace the messages, in a new snapshot that keeps the rest of the session's state."""

        def replace(state: SessionState[Any]) -> SessionState[Any]:
            state.messages = messages
            return state

        self._store.update_session(conversation_id, replace, context=self._context)

    def append(self, conversation_id: str, messages: list[JsonObject]) -> None:
        """Add messages atomically, without reading the old ones."""
        self._store.append(conversation_id, messages, context=self._context)

    def delete(self, conversation_id: str) -> None:
        """Remove the conversation and all its snapshots."""
        self._store.delete_session(conversation_id, context=self._context)


class AsyncConversationView(Twin[ConversationView]):
    """A `ConversationView` with asynchronous methods."""

    load = awaited(ConversationView.load)
    save = awaited(ConversationView.save)
    append = awaited(ConversationView.append)
    delete = awaited(ConversationView.delete)
