"""Write a store as JSON Lines."""

import os
from collections.abc import Generator, Iterator
from typing import BinaryIO

from sessionstore.core.store import BaseStore
from sessionstore.operations.documents import Entry, encode_entry
from sessionstore.operations.output_file import OutputFile
from sessionstore.operations.reports import Progress, Report
from sessionstore.operations.stored import StoredSession
from sessionstore.operations.walking import Session, every_session, overlap, total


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
    def steps() -> Iterator[tuple[StoredSession, str] | Report]:
        for stored, report in overlap(_listed, every_session(store, all_tenants)):
            if stored:
                yield from ((stored, snapshot_id) for snapshot_id in stored.history.in_order())
            yield report

    def take(step: tuple[StoredSession, str] | Report) -> tuple[bytes, Report]:
        return (b"", step) if isinstance(step, Report) else _line(*step)

    for line, report in overlap(take, steps()):
        stream.write(line)
        yield report
    stream.flush()


def _listed(session: Session) -> tuple[StoredSession | None, Report]:
    stored, report = None, Report(sessions=1)
    with session.reporting(report):
        stored = StoredSession(session)
    return stored, report


def _line(stored: StoredSession, snapshot_id: str) -> tuple[bytes, Report]:
    history, report = stored.history, Report()
    with stored.session.reporting(report, stored.place(snapshot_id)):
        if snapshot := stored.snapshot(snapshot_id):
            marked = snapshot_id == history.latest != history.newest_leaf
            line = encode_entry(Entry(snapshot, stored.session.tenant, marked))
            return line + b"\n", Report(snapshots=1)
    return b"", report
