"""LangGraph checkpoints on any of the reference stores.

A thread is one session, whose messages are a log of checkpoints and writes. So a commit is one
`append`, and a thread expires whole. Pruning the session's snapshots leaves the current log as it
is, and drops the older history that a roll-over has archived.
"""

from sessionstore.contract.errors import MissingExtraError

try:
    from sessionstore.integrations.langgraph.saver import LangGraphSaver
except ImportError as error:
    raise MissingExtraError.of("langgraph", error) from error

__all__ = ["LangGraphSaver"]
