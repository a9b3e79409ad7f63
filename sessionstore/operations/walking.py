"""Go through many sessions: a few at once, in order, and past those that fail."""

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from heapq import merge
from itertools import groupby
from threading import Event
from typing import TypeVar

from sessionstore.contract.errors import SessionStoreError, UnavailableError
from sessionstore.core.store import BaseStore
from sessionstore.operations.reports import Problem, Progress, Report

T = TypeVar("T")
R = TypeVar("R")

WORKERS = 4
"""Calls in flight. They hide a remote backend's round trips, and bound the memory in use."""


@dataclass(frozen=True)
class Session:
    """A session, and the view of the store that holds it."""

    store: BaseStore
    tenant: str | None
    id: str

    def changed(self, snapshots: int) -> Report:
        """Report that so many of its snapshots were, or would be, aborted or removed."""
        return Report(sessions=1, snapshots=snapshots, subject=(self.tenant, self.id))

    @contextmanager
    def reporting(self, report: Report, about: str = "") -> Iterator[None]:
        """Turn an error into a problem, unless it is an outage: that would fail every session."""
        try:
            yield
        except UnavailableError:
            raise
        except SessionStoreError as error:
            message = f"{about}: {error}" if about else str(error)
            report.problems.append(Problem(self.tenant, self.id, message))


def view(store: BaseStore, tenant: str | None) -> BaseStore:
    """Give the store as one tenant sees it. None is the store's own."""
    return store if tenant is None else store.for_tenant(tenant)


def tenants(store: BaseStore, all_tenants: bool) -> Iterable[str | None]:
    """Give every tenant in order, or only the store's own."""
    return store.list_tenants() if all_tenants else [None]


def sessions(store: BaseStore, all_tenants: bool, starts_with: str = "") -> Iterator[Session]:
    """Give sessions in order of tenant, then of id."""
    for tenant in tenants(store, all_tenants):
        scoped = view(store, tenant)
        for session_id in scoped.list_sessions(starts_with=starts_with):
            yield Session(scoped, tenant, session_id)


def every_session(store: BaseStore, all_tenants: bool) -> Iterator[Session]:
    """Like `sessions`, with those that damage has taken out of the listing."""
    strays: dict[str | None, list[str]] = defaultdict(list)
    for owner, session_id in sorted(store.list_strays(all_tenants=all_tenants)):
        strays[owner if all_tenants else None].append(session_id)
    for tenant in tenants(store, all_tenants):
        scoped = view(store, tenant)
        for session_id, _ in groupby(merge(scoped.list_sessions(), strays[tenant])):
            yield Session(scoped, tenant, session_id)


def overlap(
    fn: Callable[[T], R], items: Iterable[T], stop: Event | None = None
) -> Generator[R, None, None]:
    """Like `map`, on a few threads, reading only a little ahead of the consumer.

    However it ends, it waits for the calls that are running. It sets `stop` first, for long ones.
    """
    pool = ThreadPoolExecutor(WORKERS, thread_name_prefix="sessionstore-operation")
    running: deque[Future[R]] = deque()
    try:
        for item in items:
            running.append(pool.submit(fn, item))
            if len(running) == 2 * WORKERS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        if stop:
            stop.set()
        pool.shutdown(cancel_futures=True)


def total(steps: Generator[Report, None, None], progress: Progress | None) -> Report:
    """Run the steps, tell `progress` of each, and add them up."""
    report = Report()
    with closing(steps):
        for step in steps:
            report.add(step)
            if progress:
                progress(step)
    return report
