"""Listing sessions and tenants. A catalogue entry counts only if its session's root agrees."""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby

from sessionstore.contract.errors import CorruptDataError
from sessionstore.core.retry import until_won
from sessionstore.engine import claims, keys
from sessionstore.engine.driver import Key, Record
from sessionstore.engine.link import batches
from sessionstore.engine.sessions import Sessions


def entries(sessions: Sessions, scope: str, starts_with: str = "") -> Iterator[Key]:
    """A tenant's catalogue entries, in no order and perhaps with repeats."""
    partitions = keys.catalogue_partitions(scope)
    # Begin anywhere, or short-lived processes would all look for expiry in the same entries.
    first = os.urandom(1)[0] % len(partitions)
    for partition in partitions[first:] + partitions[:first]:
        yield from sessions.link.scan(partition, keys.catalogue_start(starts_with))


def names(sessions: Sessions, entry: Key) -> tuple[str, ...]:
    """The tenant and session id in an entry, or nothing if it is gone or damaged."""
    [record] = sessions.link.read([entry])
    try:
        return claims.parse(entry, record).names if record else ()
    except CorruptDataError:
        return ()


def living(sessions: Sessions, listed: Iterable[Key]) -> Iterator[str]:
    """The ids of the listed sessions that exist, damaged ones included. Expired ones are buried."""
    for batch in batches(listed):
        roots = sessions.link.read([Key(keys.listed_session(key), keys.ROOT) for key in batch])
        for entry, record in zip(batch, roots, strict=True):
            yield from _session_id(sessions, entry, record)


def _session_id(sessions: Sessions, entry: Key, record: Record | None) -> tuple[str, ...]:
    partition = keys.listed_session(entry)

    def attempt(again: bool) -> tuple[str, ...]:
        stored = sessions.roots.reread(partition, record, again)
        if not stored.exists:
            raise CorruptDataError
        root = sessions.alive(stored).root
        return (root.session_id,) if root.latest else ()

    try:
        return until_won(attempt, sessions.settings.timeout)
    except CorruptDataError:
        return names(sessions, entry)[1:]


def session_ids(sessions: Sessions, tenant: str, starts_with: str) -> Iterator[str]:
    """A tenant's sessions, sorted. Names sort as ids do, as far as they hold the id's start."""
    listed = sorted(
        set(entries(sessions, keys.scope_of(tenant), starts_with)), key=lambda k: k.name
    )
    for _, alike in groupby(living(sessions, listed), keys.catalogue_start):
        yield from sorted(each for each in alike if each.startswith(starts_with))


def tenants(sessions: Sessions) -> Iterator[str]:
    """The prefixes that have a session."""
    found: set[str] = set()
    for entry in sessions.link.survey(keys.survey_start("c", None)):
        scope = keys.listed_scope(entry)
        if scope not in found and any(living(sessions, [entry])):
            for tenant in names(sessions, entry)[:1]:
                found.add(scope)
                yield tenant
