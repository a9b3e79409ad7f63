"""The list of commands, and how a run ends."""

import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from sessionstore.cli import cleaning, looking, moving
from sessionstore.cli.secrets import hide_passwords
from sessionstore.cli.terminal import warn
from sessionstore.contract.errors import SessionStoreError

INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def _before_command(
    context: typer.Context,
    prefix: Annotated[
        str | None, typer.Option(metavar="TENANT", help="The tenant, for any command.")
    ] = None,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Look inside a session store, move it and clean it.

    Commands take the store's URL first. It may be left out when SESSIONSTORE_URL is set.
    """
    if show_version:
        print(f"sessionstore {version('sessionstore')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())
        raise typer.Exit(2)
    if prefix is not None:
        context.default_map = {context.invoked_subcommand: {"prefix": prefix}}


app.command("init")(moving.init)
app.command("ls")(looking.ls)
app.command("show")(looking.show)
app.command("tree")(looking.tree)
app.command("export")(moving.export)
app.command("import")(moving.import_)
app.command("copy")(moving.copy)
app.command("abort")(cleaning.abort)
app.command("rm")(cleaning.rm)
app.command("prune")(cleaning.prune)
app.command("check")(cleaning.check)


def run(arguments: Sequence[str]) -> int:
    """Run one command and give its exit status. An error is one line on standard error."""
    try:
        with hide_passwords([*arguments, os.environ.get("SESSIONSTORE_URL", "")]):
            return _run(arguments)
    except BrokenPipeError:
        return 1


def _run(arguments: Sequence[str]) -> int:
    try:
        status = app(args=list(arguments), prog_name="sessionstore", standalone_mode=False)
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except typer.TyperException as error:
        warn(f"error: {error.format_message()}")
        return error.exit_code
    except (SessionStoreError, OSError) as error:
        warn(f"error: {error}")
        return 1
    except typer.Abort:
        status = INTERRUPTED
    if status == INTERRUPTED:
        warn("Interrupted. It is safe to run the command again.")
    return int(status or 0)


def main() -> NoReturn:
    """Run the command line of this process."""
    logging.getLogger().addHandler(logging.NullHandler())  # SDKs would log each retry.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    with suppress(OSError):  # Or Python would try again at exit to write to a closed pipe.
        sys.stdout.close()
    sys.exit(status)
