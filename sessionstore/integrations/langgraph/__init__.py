"""LangGraph checkpoints on any of the reference stores.

A thread is one session, whose messages are a log of checkpoints and writes. So a commit is one
`append`, a thread expires whole, and pruning the session's snapshots leaves the log as it is.
"""

from sessionstore.contract.errors import MissingExtraError

try:
    from sessionstore.integrations.langgraph.saver import LangGraphSaver
except ImportError as error:
    raise MissingExtraError.of("langgraph", error) from error

__all__ = ["LangGraphSaver"]
