"""How long work talks to its user: a question before, progress during, and a summary after."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import typer
from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner

from sessionstore.cli.arguments import UsageError
from sessionstore.cli.terminal import count, printable, session_name, warn, warn_of
from sessionstore.operations import Progress, Report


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
            line = f"{session_name(*step.subject)}: {count(step.snapshots, 'snapshot')}"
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
