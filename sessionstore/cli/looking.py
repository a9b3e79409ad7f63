"""`ls`, `show` and `tree`."""

from collections.abc import Iterator
from typing import Annotated

import typer
from pydantic.alias_generators import to_camel

from sessionstore import operations
from sessionstore.cli import views
from sessionstore.cli.arguments import (
    AllTenants,
    AsJson,
    OlderThan,
    Prefix,
    Url,
    connect,
    url_and_one,
)
from sessionstore.cli.terminal import print_json, print_json_array, warn, warn_of
from sessionstore.contract.errors import InvalidArgumentError
from sessionstore.contract.models import JsonObject
from sessionstore.core.shapes import to_document
from sessionstore.operations import Problem, SessionSummary

SessionId = Annotated[str | None, typer.Argument(metavar="SESSION", help="The session's id.")]


def as_json(row: SessionSummary | Problem) -> JsonObject:
    """Give a row's fields under camelCase names."""
    return {to_camel(name): value for name, value in row._asdict().items() if value is not None}


def ls(
    url: Url = None,
    prefix: Prefix = None,
    all_tenants: AllTenants = False,
    starts_with: Annotated[str, typer.Option(metavar="TEXT", help="Only ids that begin so.")] = "",
    older_than: OlderThan = None,
    json: AsJson = False,
) -> None:
    """List sessions."""
    problems = []

    def readable(rows: Iterator[SessionSummary | Problem]) -> Iterator[SessionSummary]:
        for row in rows:
            if isinstance(row, Problem):
                warn_of(row)
                problems.append(row)
            else:
                yield row

    with connect(url, prefix, all_tenants) as store:
        rows = operations.summarize_sessions(
            store, all_tenants=all_tenants, starts_with=starts_with, older_than=older_than
        )
        if json:
            print_json_array(map(as_json, readable(rows)))
        elif not views.print_sessions(readable(rows), all_tenants) and not problems:
            warn("No sessions." if all_tenants else "No sessions here. See also --all-tenants.")
    if problems:
        raise typer.Exit(1)


def show(
    url: Url = None,
    session: SessionId = None,
    prefix: Prefix = None,
    snapshot: Annotated[
        str | None, typer.Option(metavar="ID", help="This snapshot, not the latest.")
    ] = None,
    last: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Only the last N messages.")
    ] = None,
    json: AsJson = False,
) -> None:
    """Print a conversation."""
    url, session = url_and_one(url, session, "SESSION")
    with connect(url, prefix) as store:
        conversation = operations.read_conversation(store, session, snapshot_id=snapshot, last=last)
    if conversation is None:
        what = "" if snapshot is None else f"snapshot {snapshot!r} in "
        raise InvalidArgumentError(f"there is no {what}session {session!r}")
    if json:
        print_json(conversation.snapshot)
    else:
        views.print_conversation(conversation)


def tree(
    url: Url = None, session: SessionId = None, prefix: Prefix = None, json: AsJson = False
) -> None:
    """Print a session's branches and statuses."""
    url, session = url_and_one(url, session, "SESSION")
    with connect(url, prefix) as store:
        history = operations.read_history(store, session)
    if history.latest is None:
        raise InvalidArgumentError(f"there is no session {session!r}")
    if json:
        print_json_array(
            to_document(history.infos[snapshot_id]) | {"latest": snapshot_id == history.latest}
            for snapshot_id in history.in_order()
        )
    else:
        views.print_tree(history)
