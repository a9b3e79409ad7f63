"""Reading every record of a tenant, to find damage."""

from collections.abc import Iterator
from functools import partial

from sessionstore.contract.errors import CorruptDataError
from sessionstore.contract.values import shown
from sessionstore.core.batches import batches
from sessionstore.core.retry import RetryError, until_won
from sessionstore.core.storage import SessionHealth
from sessionstore.engine import catalogue, claims, keys
from sessionstore.engine.driver import Key
from sessionstore.engine.session import EngineSession
from sessionstore.engine.sessions import Sessions

_OBJECTS_A_READ = 32


def check(sessions: Sessions, tenant: str) -> Iterator[SessionHealth]:
    """Report on each session. `sessions` must have an empty cache."""
    scope = keys.scope_of(tenant)
    for partition, entry in catalogue.census(sessions, scope).items():
        attempt = partial(_check_session, sessions, scope, partition, entry)
        if health := until_won(attempt, sessions.link.timeout):
            yield health


def _check_session(
    sessions: Sessions, scope: str, partition: str, entry: Key | None, _again: bool
) -> SessionHealth | None:
    try:
        session = sessions.view(sessions.alive(sessions.pointed_at(partition, "this session")))
    except CorruptDataError as error:
        names = catalogue.names(sessions, entry) if entry else ()
        return SessionHealth(names[1] if names else partition, 0, [str(error)])
    if session.latest is None or session.scope != scope:
        return None
    problems: list[str] = []
    try:
        for refs in batches(session.reachable(), _OBJECTS_A_READ):
            session.objects.load(refs)
        problems += _claim_problems(sessions, session)
    except CorruptDataError as error:
        problems.append(str(error))
    if problems and sessions.roots.read(partition).data != session.stored.data:
        raise RetryError  # A writer may have removed what seemed to be missing.
    return SessionHealth(session.id, session.stored.root.snapshots, problems)


def _claim_problems(sessions: Sessions, session: EngineSession) -> Iterator[str]:
    wanted = {keys.catalogue_key(session.scope, session.id): "the session's catalogue entry"}
    for node in session.nodes():
        wanted[keys.locator_key(session.scope, node.id)] = f"the locator of {shown(node.id)}"
    for batch in batches(wanted):
        for key, record in zip(batch, sessions.link.read(batch), strict=True):
            try:
                if (
                    record is None
                    or claims.parse(key, record).partition != session.stored.partition
                ):
                    yield f"{wanted[key]} is missing"
            except CorruptDataError as error:
                yield f"{wanted[key]} is damaged: {error}"
