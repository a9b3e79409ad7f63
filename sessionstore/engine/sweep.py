"""Freeing what expiry, pruning or a crash left behind. It needs no clock, and no quiet moment."""

import logging
from collections.abc import Callable, Iterable
from functools import partial

from sessionstore.contract.errors import CorruptDataError
from sessionstore.core.batches import batches
from sessionstore.core.retry import until_won
from sessionstore.engine import claims, keys
from sessionstore.engine.claims import Claim
from sessionstore.engine.driver import Delete, Key, Record
from sessionstore.engine.objects import shard_keys
from sessionstore.engine.sessions import Sessions

_log = logging.getLogger("sessionstore")


class Sweep:
    """One pass over a tenant's records, or everyone's. A damaged session is left as it is."""

    def __init__(self, sessions: Sessions, scope: str | None) -> None:
        self._sessions = sessions
        self._link = sessions.link
        self._scope = scope
        self._damaged: set[str] = set()

    def run(self) -> None:
        self._sweep_claims(self._survey("c"))  # First, since it finds the roots that are lost.
        for partition in {key.partition for key in self._survey("s")}:
            self._unless_damaged(partition, partial(self._sweep_session, partition))
        self._sweep_claims(self._survey("l"))

    def _survey(self, kind: str) -> Iterable[Key]:
        return self._link.survey(keys.survey_start(kind, self._scope))

    def _unless_damaged(self, partition: str, attempt: Callable[[bool], bool]) -> bool:
        if partition not in self._damaged:
            try:
                return until_won(attempt, self._link.timeout)
            except CorruptDataError as error:
                self._damaged.add(partition)
                _log.warning("sweep() leaves a damaged session alone: %s", error)
        return False

    def _sweep_session(self, partition: str, _again: bool) -> bool:
        sessions, roots = self._sessions, self._sessions.roots
        session = sessions.view(sessions.alive(roots.read(partition)))
        if root := session.latest and session.stored.root:
            session.scrub = True
            if session.next_root(root.expires).logs != root.logs or root.litter:
                sessions.commit(session, contended=False)
        # List before reading the root: then nothing listed is for a version past the next.
        unneeded = set(self._link.scan(partition, "o"))
        stored = roots.read(partition)
        if any(keys.object_version(key) > stored.root.version for key in unneeded):
            stored = roots.fence(stored, stored.root.version)
        session = sessions.view(stored)
        session.nodes()  # Raises if a page is missing: the other records may be all that is left.
        unneeded.difference_update(shard_keys(partition, session.reachable()))
        self._link.remove(map(Delete, unneeded))
        return True

    def _sweep_claims(self, found: Iterable[Key]) -> None:
        for batch in batches(found):
            wanted = list(dict.fromkeys(batch))
            read = []
            for key, record in zip(wanted, self._link.read(wanted), strict=True):
                try:
                    read += [claims.parse(key, record)] if record else []
                except CorruptDataError as error:
                    _log.warning("sweep() leaves a damaged record alone: %s", error)
            partitions = list({claim.partition for claim in read})
            records = self._link.read([Key(partition, keys.ROOT) for partition in partitions])
            roots = dict(zip(partitions, records, strict=True))
            self._link.remove(
                Delete(claim.key, claim.stamp)
                for claim in read
                if self._unless_damaged(
                    claim.partition, partial(self._is_false, claim, roots[claim.partition])
                )
            )

    def _is_false(self, claim: Claim, record: Record | None, again: bool) -> bool:
        sessions, partition = self._sessions, claim.partition
        if claim.names and record is None:
            sessions.pointed_at(partition, "a listed session")
        stored = sessions.roots.reread(partition, record, again)
        return not sessions.holds(claim, stored)
