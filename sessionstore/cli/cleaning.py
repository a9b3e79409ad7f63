"""`abort`, `rm`, `prune` and `check`."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Annotated

import typer

from sessionstore import operations
from sessionstore.cli.arguments import (
    AllTenants,
    AsJson,
    OlderThan,
    OnlyPrefix,
    Prefix,
    Url,
    UsageError,
    connect,
    url_and_many,
)
from sessionstore.cli.looking import as_json
from sessionstore.cli.progress import conclude, confirm, working
from sessionstore.cli.terminal import Screen, count, print_json, warn
from sessionstore.contract.errors import InvalidArgumentError
from sessionstore.core.store import BaseStore
from sessionstore.operations import Problem, Report, SessionSummary

SessionIds = Annotated[list[str] | None, typer.Argument(metavar="SESSION", help="Sessions, by id.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and stop.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def abort(
    url: Url = None,
    snapshots: Annotated[
        list[str] | None, typer.Argument(metavar="SNAPSHOT", help="Snapshots, by id.")
    ] = None,
    prefix: Prefix = None,
    all_tenants: AllTenants = False,
    older_than: OlderThan = None,
    dry_run: DryRun = False,
) -> None:
    """Abort unfinished turns, by id or by age."""
    url, snapshots = url_and_many(url, snapshots)
    _require_one_choice(snapshots, older_than, all_tenants)
    if snapshots and dry_run:
        raise UsageError("--dry-run goes with --older-than")
    with connect(url, prefix, all_tenants) as store:
        if older_than is None:
            raise typer.Exit(max([_abort_one(store, snapshot_id) for snapshot_id in snapshots]))
        with working("Aborting", itemize=True) as progress:
            report = operations.abort_stale(
                store, older_than, all_tenants=all_tenants, dry_run=dry_run, progress=progress
            )
    conclude(
        report, f"{'Would abort' if dry_run else 'Aborted'} {count(report.snapshots, 'turn')}."
    )


def _abort_one(store: BaseStore, snapshot_id: str) -> int:
    try:
        status = operations.abort_snapshot(store, snapshot_id)
    except InvalidArgumentError as error:
        warn(f"error: {error}")
        return 1
    Screen().line(snapshot_id, ": aborted" if status == "aborted" else f": already {status}")
    return 0


def rm(
    url: Url = None,
    sessions: SessionIds = None,
    prefix: Prefix = None,
    all_tenants: AllTenants = False,
    older_than: OlderThan = None,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Remove whole sessions, by id or by age."""
    url, sessions = url_and_many(url, sessions)
    _require_one_choice(sessions, older_than, all_tenants)
    with connect(url, prefix, all_tenants) as store:
        idle, problems = ([], []) if older_than is None else _idle(store, older_than, all_tenants)
        run = partial(operations.remove_sessions, store, sessions or idle)
        report = _with_consent(run, "Remove", _removed, dry_run, yes)
    report.problems += problems
    conclude(report, f"{'Would remove' if dry_run else 'Removed'} {_removed(report)}.")


def _removed(report: Report) -> str:
    return f"{count(report.sessions, 'session')} with {count(report.snapshots, 'snapshot')}"


def _with_consent(
    run: Callable[..., Report], verb: str, amount: Callable[[Report], str], dry_run: bool, yes: bool
) -> Report:
    """Unless told yes, first list what would go and ask. A dry run stops at the list."""
    if dry_run or not yes:
        with working("Counting", itemize=True) as progress:
            report = run(dry_run=True, progress=progress)
        if dry_run or not report.sessions:
            return report
        confirm(f"{verb} {amount(report)} for good?")
    with working("Removing") as progress:
        return run(progress=progress)


def _idle(
    store: BaseStore, age: timedelta, all_tenants: bool
) -> tuple[list[SessionSummary], list[Problem]]:
    idle, problems = [], []
    with working("Choosing") as progress:
        for row in operations.summarize_sessions(store, all_tenants=all_tenants, older_than=age):
            if isinstance(row, Problem):
                problems.append(row)
                progress(Report(problems=[row]))
            else:
                idle.append(row)
                progress(Report(sessions=1, snapshots=row.snapshots))
    return idle, problems


def prune(
    url: Url = None,
    sessions: SessionIds = None,
    *,
    keep: Annotated[
        int, typer.Option(metavar="N", min=1, help="How many snapshots each chain keeps.")
    ],
    prefix: Prefix = None,
    all_tenants: AllTenants = False,
    older_than: OlderThan = None,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Remove old snapshots, keeping each conversation."""
    url, sessions = url_and_many(url, sessions)
    with connect(url, prefix, all_tenants) as store:
        run = partial(
            operations.prune_sessions,
            store,
            keep,
            session_ids=sessions or None,
            older_than=older_than,
            all_tenants=all_tenants,
        )
        report = _with_consent(run, "Prune", _pruned, dry_run, yes)
    conclude(report, f"{'Would prune' if dry_run else 'Pruned'} {_pruned(report)}.")


def _pruned(report: Report) -> str:
    return f"{count(report.snapshots, 'snapshot')} from {count(report.sessions, 'session')}"


def check(
    url: Url = None,
    prefix: OnlyPrefix = None,
    all_tenants: AllTenants = False,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Then free what expiry, pruning or a crash left.")
    ] = False,
    json: AsJson = False,
) -> None:
    """Read everything, and report damage by session."""
    all_tenants = all_tenants or prefix is None
    with connect(url, prefix, all_tenants) as store, working("Checking") as progress:
        report = operations.check_store(store, all_tenants=all_tenants, progress=progress)
        swept = store.sweep() if sweep else None
    if json:
        counts = {"sessions": report.sessions, "snapshots": report.snapshots, "swept": swept}
        print_json(counts | {"problems": [as_json(problem) for problem in report.problems]})
    summary = (
        f"Checked {count(report.snapshots, 'snapshot')} of {count(report.sessions, 'session')}."
    )
    summary += "" if swept is None else f" Swept {count(swept, 'record')}."
    conclude(report, summary if report.problems else f"{summary} All is well.", err=json)


def _require_one_choice(ids: list[str], age: timedelta | None, all_tenants: bool) -> None:
    if bool(ids) == (age is not None):
        raise UsageError("give either ids or --older-than")
    if ids and all_tenants:
        raise UsageError("ids belong to one tenant: use --prefix, not --all-tenants")
