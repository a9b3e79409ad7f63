"""Copy, export and import."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from threading import Event
from typing import Any, BinaryIO

from sessionstore.contract.errors import InvalidArgumentError
from sessionstore.contract.models import SessionSnapshot
from sessionstore.core.store import BaseStore
from sessionstore.operations.documents import Entry, encode_entry
from sessionstore.operations.history import History, read_history
from sessionstore.operations.output_file import OutputFile
from sessionstore.operations.reports import Progress, Report
from sessionstore.operations.restoring import Transfer, restore
from sessionstore.operations.sources import read_items
from sessionstore.operations.spool import Spool
from sessionstore.operations.walking import Session, overlap, sessions, total, view


def copy_sessions(
    source: BaseStore,
    target: BaseStore,
    *,
    all_tenants: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Copy every session, keeping ids, times, statuses, branches and each session's latest.

    A snapshot that the target already holds is skipped if it is the same. If it differs, that is
    a problem, unless `overwrite` is set. Nothing is ever removed from either store.
    """
    transfers = (
        Transfer(
            Session(view(target, session.tenant), session.tenant, session.id),
            partial(read_history, session.store, session.id),
            partial(_read_snapshot, session),
        )
        for session in sessions(source, all_tenants)
    )
    return _restore_all(target, transfers, overwrite, progress)


def import_sessions(
    store: BaseStore,
    source: str | os.PathLike[str] | BinaryIO,
    *,
    all_tenants: bool = False,
    tenant: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Import JSON Lines in any order, or a folder of Genkit's, as `copy_sessions` would a store.

    All input is checked first: a broken line raises, and nothing is written. Input that names
    tenants needs `all_tenants`, to restore each under its name, or `tenant`, to take one of them
    into the store's own.
    """
    with closing(Spool()) as spool:
        spool.fill(read_items(source))
        chosen = spool.tenants() if all_tenants else _one_tenant(spool.tenants(), tenant)
        transfers = (
            Transfer(
                Session(view(store, into), into, session_id),
                partial(spool.history, name, session_id),
                partial(spool.snapshot, name),
                partial(spool.place, name),
            )
            for name, into in zip(chosen, chosen if all_tenants else [None], strict=True)
            for session_id in spool.sessions(name)
        )
        return _restore_all(store, transfers, overwrite, progress)


def _one_tenant(named: list[str | None], wanted: str | None) -> list[str | None]:
    if named in ([], [None]):
        return [None]
    if wanted is not None and wanted in named:
        return [wanted]
    if named == ["global"]:  # Genkit's folder for an application that has no tenants.
        return named
    raise InvalidArgumentError(
        "nothing was imported: the input names its tenants, so restore them all with "
        "--all-tenants, or name one of them with --prefix"
    )


def _restore_all(
    target: BaseStore, transfers: Iterable[Transfer], overwrite: bool, progress: Progress | None
) -> Report:
    target.get_info(snapshot_id="probe")  # A missing table is one error, not one a session.
    stop = Event()
    steps = overlap(partial(restore, overwrite=overwrite, stop=stop), transfers, stop)
    return total(steps, progress)


def export_sessions(
    store: BaseStore,
    destination: str | os.PathLike[str] | BinaryIO,
    *,
    all_tenants: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Write JSON Lines, one snapshot a line. Equal data gives equal bytes.

    A file appears only when the export has ended. If there were problems and the file exists, it
    is kept, and what could be read goes beside it, with ".partial" added to the name.
    """
    if not isinstance(destination, str | os.PathLike):
        return total(_write_lines(store, destination, all_tenants), progress)
    with OutputFile(destination) as file:
        report = total(_write_lines(store, file.stream, all_tenants), progress)
        file.commit(whole=not report.problems)
    return report


def _write_lines(
    store: BaseStore, stream: BinaryIO, all_tenants: bool
) -> Generator[Report, None, None]:
    def plan(session: Session) -> tuple[Session, History, Report]:
        history, report = History([]), Report(sessions=1)
        with session.reporting(report):
            history = read_history(session.store, session.id)
        return session, history, report

    def steps() -> Iterator[Report | tuple[Session, History, str]]:
        for session, history, report in overlap(plan, sessions(store, all_tenants)):
            yield from ((session, history, snapshot_id) for snapshot_id in history.in_order())
            yield report

    def read(step: Report | tuple[Session, History, str]) -> tuple[bytes, Report]:
        return (b"", step) if isinstance(step, Report) else _line(*step)

    for line, report in overlap(read, steps()):
        stream.write(line)
        yield report


def _line(session: Session, history: History, snapshot_id: str) -> tuple[bytes, Report]:
    report = Report()
    with session.reporting(report, f"snapshot {snapshot_id!r}"):
        if snapshot := _read_snapshot(session, snapshot_id):
            marked = snapshot_id == history.latest != history.newest_leaf
            line = encode_entry(Entry(snapshot, session.tenant, marked))
            return line + b"\n", Report(snapshots=1)
    return b"", report


def _read_snapshot(session: Session, snapshot_id: str) -> SessionSnapshot[Any] | None:
    return session.store.get_snapshot(snapshot_id=snapshot_id)
