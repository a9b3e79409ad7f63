"""How sessions look to people."""

from collections.abc import Iterable
from datetime import datetime

from sessionstore.cli.terminal import Screen, Span
from sessionstore.contract.models import SnapshotInfo, SnapshotStatus
from sessionstore.operations import Conversation, History, SessionSummary, read_message
from sessionstore.operations.strict_json import encode_json, time_text

_STATUS_STYLES = {"completed": "green", "failed": "red", "aborted": "red"}
_SPEAKER_STYLES = {"user": "bold cyan", "assistant": "bold green", "model": "bold green"}


def print_sessions(summaries: Iterable[SessionSummary], all_tenants: bool) -> int:
    """Print a table row by row, with ids last, since they have any length. Count the rows."""
    screen, rows = Screen(), 0
    for rows, summary in enumerate(summaries, 1):
        if rows == 1:
            names = f"{'TENANT':16}  SESSION" if all_tenants else "SESSION"
            screen.line((f"{'LAST ACTIVE':20}  {'STATUS':9}  SNAPSHOTS  BRANCHES  {names}", "bold"))
        screen.line(
            f"{_time(summary.last_active)}  ",
            _status(summary.status, width=9),
            f"  {summary.snapshots:9}  {summary.branches:8}  ",
            f"{summary.tenant:16}  " if all_tenants else "",
            summary.session_id,
        )
    return rows


def print_conversation(conversation: Conversation) -> None:
    """Print a snapshot's messages, then the rest of its state."""
    screen, snapshot = Screen(), conversation.snapshot
    screen.line("Session ", (str(snapshot.session_id), "bold"))
    screen.line("Snapshot ", *_describe(snapshot))
    for message in map(read_message, conversation.messages):
        screen.line()
        screen.line((message.speaker, _SPEAKER_STYLES.get(message.speaker, "bold magenta")))
        for kind, text in message.parts:
            if kind == "text":
                screen.paragraph(text)
            else:
                screen.paragraph(f"[{kind}] {text}", "dim")
    state = snapshot.state
    rest = {
        "custom": state.custom if state else None,
        "artifacts": (state.artifacts or None) if state else None,
        "error": snapshot.error,
    }
    for name, value in rest.items():
        if value is not None:
            screen.line()
            screen.line((f"({name})", "bold"))
            screen.paragraph(encode_json(value).decode(), "dim")


def print_tree(history: History) -> None:
    """Print a snapshot a line, oldest first. Only side branches are indented."""
    screen = Screen()
    for number, (info, depth, starts_branch) in enumerate(history.tree()):
        if info.parent_id not in history.infos:
            if number:
                screen.line()
            if info.parent_id:
                screen.line((f"┆ {info.parent_id} (not stored)", "dim"))
        rails = "│ " * (depth - 1) + "├─" if starts_branch else "│ " * depth
        mark = ("  ← latest", "bold") if info.snapshot_id == history.latest else ""
        screen.line((rails, "dim"), "● ", *_describe(info), mark)


def _describe(info: SnapshotInfo) -> list[Span]:
    reason = f"  {info.finish_reason}" if info.finish_reason else ""
    when = f"  {_time(info.created_at)}" if info.created_at else ""
    return [f"{info.snapshot_id}  ", _status(info.status), (when + reason, "dim")]


def _status(status: SnapshotStatus | None, width: int = 0) -> Span:
    return str(status).ljust(width), _STATUS_STYLES.get(str(status), "yellow")


def _time(moment: datetime) -> str:
    return time_text(moment, "seconds").replace("T", " ")
