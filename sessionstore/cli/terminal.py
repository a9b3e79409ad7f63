"""All output goes through here, so that stored text is only ever text."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import typer
from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from sessionstore.cli.arguments import UsageError
from sessionstore.operations import Problem, Progress, Report
from sessionstore.operations.documents import UNPRINTABLE, encode_json

_MAY_HOLD_PASSWORD = re.compile(r":.*@|(password|pwd|key|token|secret)\w*=", re.I | re.S)
_hidden: ContextVar[tuple[str, ...]] = ContextVar("hidden", default=())

Span = str | tuple[str, str]
"""Text, or text and its style."""


def printable(text: str) -> str:
    """Spell out whatever a terminal would act on, line breaks included."""
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


@contextmanager
def hide_passwords(arguments: Iterable[str]) -> Iterator[None]:
    """Keep URLs with credentials out of messages, even those that were given in a wrong place."""
    secret = [each for each in arguments if _MAY_HOLD_PASSWORD.search(each)]
    # As typed, as quoted, and as a path.
    forms = {form for each in secret for form in (each, repr(each)[1:-1], each.replace("//", "/"))}
    token = _hidden.set(tuple(sorted(forms, key=len, reverse=True)))
    try:
        yield
    finally:
        _hidden.reset(token)


def _redacted(text: str) -> str:
    """Take out of a text what `hide_passwords` was given."""
    for secret in _hidden.get():
        text = text.replace(secret, "***")
    return text


def warn(message: str) -> None:
    """Print one line on standard error."""
    print(printable(_redacted(message)), file=sys.stderr)


def warn_of(problem: Problem) -> None:
    """Print a problem, naming its session."""
    warn(f"{_name(problem.tenant, problem.session_id)}: {problem.message}")


def _name(tenant: str | None, session_id: str) -> str:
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


@contextmanager
def working(doing: str, *, itemize: bool = False) -> Iterator[Progress]:
    """Print problems as they are found, and on a terminal show how far the work has come.

    `itemize` also prints each session that is changed.
    """
    so_far = Report()
    spinner = Spinner("dots")

    def progress(step: Report) -> None:
        for problem in step.problems:
            warn_of(problem)
        if itemize and step.subject:
            # While the spinner runs, only what goes to standard error is kept clear of it.
            shared = console.is_terminal and sys.stdout.isatty()
            line = f"{_name(*step.subject)}: {count(step.snapshots, 'snapshot')}"
            print(printable(line), file=sys.stderr if shared else sys.stdout)
        so_far.add(step)

    def render() -> Spinner:
        done = count(so_far.snapshots + so_far.unchanged, "snapshot")
        if so_far.read and not so_far.sessions:
            spinner.update(text=f"Reading: {count(so_far.read, 'snapshot')}")
        else:
            spinner.update(text=f"{doing}: {count(so_far.sessions, 'session')}, {done}")
        return spinner

    console = Console(stderr=True, soft_wrap=True)
    # Standard output may carry an export, so it is left alone.
    live = Live(console=console, get_renderable=render, transient=True, redirect_stdout=False)
    with live if console.is_terminal else nullcontext():
        yield progress


def confirm(question: str) -> None:
    """Go on only if the answer, typed or piped, is yes."""
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.buffer.readline() if sys.stdin else b""
    if not (answer and sys.stdin.isatty()):
        print(file=sys.stderr)
    if not answer:
        raise UsageError("there was no answer, so nothing was changed: add --yes, or try --dry-run")
    if answer.strip().lower() not in (b"y", b"yes"):
        warn("Nothing was changed.")
        raise typer.Exit(1)


def conclude(report: Report, summary: str, *, err: bool = False) -> None:
    """Print how a run ended, and fail if it had problems."""
    if report.problems:
        troubled = {(problem.tenant, problem.session_id) for problem in report.problems}
        summary += f" {count(len(troubled), 'session')} had problems."
    print(printable(summary), file=sys.stderr if err else sys.stdout)
    if report.problems:
        raise typer.Exit(1)
