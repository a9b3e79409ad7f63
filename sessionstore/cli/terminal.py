"""All output goes through here, so that stored text is only ever text."""

import re
import sys
from collections.abc import Iterable
from typing import Any

from rich.console import Console
from rich.text import Text

from sessionstore.cli.secrets import redacted
from sessionstore.operations import Problem
from sessionstore.operations.strict_json import UNPRINTABLE, encode_json

Span = str | tuple[str, str]
"""Text, or text and its style."""


def printable(text: str) -> str:
    """Spell out whatever a terminal would act on, line breaks included."""
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def warn(message: str) -> None:
    """Print one line on standard error."""
    print(printable(redacted(message)), file=sys.stderr)


def warn_of(problem: Problem) -> None:
    """Print a problem, naming its session."""
    warn(f"{session_name(problem.tenant, problem.session_id)}: {problem.message}")


def session_name(tenant: str | None, session_id: str) -> str:
    """Name a session, with its tenant if that is not the store's own."""
    return ("" if tenant is None else f"tenant {tenant!r}, ") + f"session {session_id!r}"


def count(number: int, noun: str) -> str:
    """Give "1 session" or "2,000 sessions"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Screen:
    """Standard output, in colour if it is a terminal."""

    def __init__(self) -> None:
        self._console = Console(soft_wrap=True)

    def line(self, *spans: Span) -> None:
        """Print one line."""
        self._print(_styled(spans))

    def paragraph(self, text: str, style: str = "") -> None:
        """Print indented lines, so that none of them can pass for a heading."""
        for line in re.split(r"\r?\n", text):
            styled = _styled([(line.expandtabs(4), style)])
            width = max(self._console.width - 2, 20)
            for row in styled.wrap(self._console, width) if self._console.is_terminal else [styled]:
                self._print(Text("  ") + row if row else row)

    def _print(self, text: Text) -> None:
        if self._console.is_terminal:
            self._console.print(text)
        else:
            print(text.plain)


def _styled(spans: Iterable[Span]) -> Text:
    pairs = ((span, "") if isinstance(span, str) else span for span in spans)
    return Text.assemble(*((printable(text), style) for text, style in pairs))


def print_json(value: Any) -> None:
    """Print one JSON value."""
    sys.stdout.buffer.write(encode_json(value) + b"\n")


def print_json_array(values: Iterable[Any]) -> None:
    """Print a JSON array as its items come, one a line."""
    opening = b"["
    for value in values:
        sys.stdout.buffer.write(opening + b"\n" + encode_json(value))
        opening = b","
    sys.stdout.buffer.write(b"[]\n" if opening == b"[" else b"\n]\n")
