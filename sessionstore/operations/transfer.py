"""Copy and import."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from threading import Event
from typing import BinaryIO

from sessionstore.contract.errors import FailedPreconditionError, InvalidArgumentError
from sessionstore.core.options import DEFAULT_TENANT
from sessionstore.core.store import BaseStore
from sessionstore.operations.reports import Progress, Report
from sessionstore.operations.restoring import Transfer, restore
from sessionstore.operations.sources import Item, read_items
from sessionstore.operations.spool import Spool, SpooledSession
from sessionstore.operations.stored import StoredSession
from sessionstore.operations.walking import Session, every_session, overlap, total, view


def copy_sessions(
    source: BaseStore,
    target: BaseStore,
    *,
    all_tenants: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Copy every session, keeping ids, times, statuses, branches, expiry and each one's latest.

    A snapshot that the target already holds is skipped if it is the same. If it differs, that is
    a problem, unless `overwrite` is set. Nothing is ever removed from either store. The target's
    schema is made if it is missing, unless its `create_if_not_exists` is False.
    """
    _probe(source)
    transfers = (
        (partial(StoredSession, each), Session(view(target, each.tenant), each.tenant, each.id))
        for each in every_session(source, all_tenants)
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
        spool.fill(_counted(read_items(source), progress))
        chosen = spool.tenants() if all_tenants else _one_tenant(spool.tenants(), tenant)
        transfers = (
            (partial(SpooledSession, spool, name, each), Session(view(store, into), into, each))
            for name, into in zip(chosen, chosen if all_tenants else [None], strict=True)
            for each in spool.sessions(name)
        )
        return _restore_all(store, transfers, overwrite, progress)


def _counted(items: Iterable[Item], progress: Progress | None) -> Iterator[Item]:
    for item in items:
        if progress:
            progress(Report(read=1))
        yield item


def _one_tenant(named: list[str | None], wanted: str | None) -> list[str | None]:
    if named in ([], [None]):
        return [None]
    if wanted is not None and wanted in named:
        return [wanted]
    if named == [DEFAULT_TENANT]:  # Genkit's folder for an application that has no tenants.
        return named
    raise InvalidArgumentError(
        "nothing was imported: the input names its tenants, so restore them all with "
        "--all-tenants, or name one of them with --prefix"
    )


def _restore_all(
    target: BaseStore, transfers: Iterable[Transfer], overwrite: bool, progress: Progress | None
) -> Report:
    may_create = target.settings.create_if_not_exists is not False
    try:
        _probe(target)
    except FailedPreconditionError:  # Only now, as a writer may have no right to create tables.
        if not may_create:
            raise
        target.create_schema()
        _probe(target)
    stop = Event()
    steps = overlap(partial(restore, overwrite=overwrite, stop=stop), transfers, stop)
    report = total(steps, progress)
    if may_create and not report.sessions:  # No write has made the file or folder.
        with suppress(FailedPreconditionError):
            target.create_schema()
    return report


def _probe(store: BaseStore) -> None:
    """Make a missing table one error before any work, and not one a session."""
    store.for_tenant(DEFAULT_TENANT).get_info(snapshot_id="probe")
