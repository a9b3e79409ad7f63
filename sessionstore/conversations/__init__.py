"""Thin layers over a store: conversation memory, short-term sessions and isolation."""

from sessionstore.conversations.isolation import IsolatedSessionStore
from sessionstore.conversations.keys import KeyProvider, key_from_claims
from sessionstore.conversations.memory import ConversationMemory
from sessionstore.conversations.short_term import ShortTermMemory
from sessionstore.conversations.short_term_record import (
    SessionExistsError,
    SessionMissingError,
    ShortTermSession,
)
from sessionstore.conversations.trimming import Strategy, char_budget, compose, sliding_window
from sessionstore.conversations.view import (
    AsyncConversationStore,
    ConversationStore,
    ConversationView,
)

__all__ = [
    "AsyncConversationStore",
    "ConversationMemory",
    "ConversationStore",
    "ConversationView",
    "IsolatedSessionStore",
    "KeyProvider",
    "SessionExistsError",
    "SessionMissingError",
    "ShortTermMemory",
    "ShortTermSession",
    "Strategy",
    "char_budget",
    "compose",
    "key_from_claims",
    "sliding_window",
]
