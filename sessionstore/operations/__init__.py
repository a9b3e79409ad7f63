"""Inspect, move and clean stores. Each `sessionstore` command is a shell over one of these."""

from sessionstore.operations.cleaning import (
    abort_snapshot,
    abort_stale,
    check_store,
    prune_sessions,
    remove_sessions,
)
from sessionstore.operations.exporting import export_sessions
from sessionstore.operations.history import History, TreeRow, read_history
from sessionstore.operations.inspection import (
    Conversation,
    SessionSummary,
    read_conversation,
    summarize_session,
    summarize_sessions,
)
from sessionstore.operations.messages import Part, ReadableMessage, read_message
from sessionstore.operations.reports import Problem, Progress, Report
from sessionstore.operations.transfer import copy_sessions, import_sessions

__all__ = [
    "Conversation",
    "History",
    "Part",
    "Problem",
    "Progress",
    "ReadableMessage",
    "Report",
    "SessionSummary",
    "TreeRow",
    "abort_snapshot",
    "abort_stale",
    "check_store",
    "copy_sessions",
    "export_sessions",
    "import_sessions",
    "prune_sessions",
    "read_conversation",
    "read_history",
    "read_message",
    "remove_sessions",
    "summarize_session",
    "summarize_sessions",
]
