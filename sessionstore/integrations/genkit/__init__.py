"""Genkit agents' snapshots on any of the reference stores."""

from sessionstore.contract.errors import MissingExtraError

try:
    from sessionstore.integrations.genkit.store import GenkitSessionStore
except ImportError as error:
    raise MissingExtraError.of("genkit", error) from error

__all__ = ["GenkitSessionStore"]
