"""Listing sessions and tenants. A catalogue entry counts only if its session's root agrees."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, groupby

from sessionstore.contract.errors import CorruptDataError
from sessionstore.core.batches import batches
from sessionstore.core.retry import until_won
from sessionstore.engine import claims, keys
from sessionstore.engine.driver import Key, Record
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


def living(sessions: Sessions, listed: Iterable[Key]) -> Iterator[tuple[str, ...]]:
    """The tenant and id of each session that exists, even if damaged. Expired ones are buried.

    The keys are those of catalogue entries, or of roots.
    """
    for batch in batches(listed):
        unique = list(dict.fromkeys(batch))
        roots = [
            k if k.name == keys.ROOT else Key(keys.listed_session(k), keys.ROOT) for k in unique
        ]
        for key, root, record in zip(unique, roots, sessions.link.read(roots), strict=True):
            try:
                attempt = partial(_names_in_root, sessions, root.partition, record)
                found = until_won(attempt, sessions.settings.timeout)
            except CorruptDataError:
                found = names(sessions, key) if key != root else ()
            if found:
                yield found


def _names_in_root(
    sessions: Sessions, partition: str, record: Record | None, again: bool
) -> tuple[str, ...]:
    stored = sessions.roots.reread(partition, record, again)
    if not stored.exists:
        raise CorruptDataError
    root = sessions.alive(stored).root
    return (root.tenant, root.session_id) if root.latest else ()


def session_ids(sessions: Sessions, tenant: str, starts_with: str) -> Iterator[str]:
    """A tenant's sessions, sorted. Names sort as ids do, as far as they hold the id's start."""
    listed = set(entries(sessions, keys.scope_of(tenant), starts_with))
    found = (name for _, name in living(sessions, sorted(listed, key=lambda key: key.name)))
    for _, alike in groupby(found, keys.catalogue_start):
        yield from sorted(each for each in alike if each.startswith(starts_with))


def _roots(sessions: Sessions, scope: str | None) -> Iterator[Key]:
    """Every root's key: a tenant's and a few more, or everyone's."""
    surveyed = sessions.link.survey(keys.survey_start("s", scope))
    yield from (key for key in surveyed if key.name == keys.ROOT)


def _listed(sessions: Sessions, scope: str | None) -> Iterable[Key]:
    """A tenant's catalogue entries, or everyone's."""
    return entries(sessions, scope) if scope else sessions.link.survey(keys.survey_start("c", None))


def tenants(sessions: Sessions) -> Iterator[str]:
    """The prefixes that have a session. Roots come second, for those whose entries are lost."""
    known: set[str] = set()  # The scopes and tags of those found so far.
    for key in chain(_listed(sessions, None), _roots(sessions, None)):
        if key.partition.split(".")[1] not in known:
            for tenant, _ in living(sessions, [key]):
                scope = keys.scope_of(tenant)
                known |= {scope, keys.tag_of(scope)}
                yield tenant


def census(sessions: Sessions, scope: str | None) -> dict[str, Key | None]:
    """The partition of every root, with its catalogue entry if any: a tenant's and a few more."""
    listed = sorted(_listed(sessions, scope), key=lambda key: key.name)
    found: dict[str, Key | None] = {keys.listed_session(entry): entry for entry in listed}
    for key in _roots(sessions, scope):
        found.setdefault(key.partition)
    return found


def strays(sessions: Sessions, tenant: str | None) -> Iterator[tuple[str, str]]:
    """The tenant and id of each session whose catalogue entry is lost."""
    found = census(sessions, tenant and keys.scope_of(tenant))
    unlisted = (Key(partition, keys.ROOT) for partition, entry in found.items() if entry is None)
    return ((owner, name) for owner, name in living(sessions, unlisted) if tenant in (None, owner))
