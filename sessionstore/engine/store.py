"""A whole store on any driver."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Unpack

from sessionstore.contract.errors import InvalidArgumentError
from sessionstore.core.cache import Cache
from sessionstore.core.expiry import Reaper
from sessionstore.core.options import Settings, StoreOptions
from sessionstore.core.storage import SessionHealth, Storage
from sessionstore.core.store import BaseStore
from sessionstore.engine import catalogue, keys
from sessionstore.engine.check import check
from sessionstore.engine.driver import Driver, Key
from sessionstore.engine.link import Link
from sessionstore.engine.records import Entry
from sessionstore.engine.session import EngineSession
from sessionstore.engine.sessions import Sessions
from sessionstore.engine.sweep import Sweep

_UPKEEP_CACHE = 8 << 20


class EngineStore(BaseStore):
    """Gives a driver every method and capability of a reference store."""

    def __init__(self, driver: Driver, **options: Unpack[StoreOptions]) -> None:
        try:
            settings = Settings.of(options)
            if (settings.shard_size or 0) > driver.shard_size:
                raise InvalidArgumentError(
                    f"shard_size is {settings.shard_size}, and this backend takes at most "
                    f"{driver.shard_size}"
                )
        except InvalidArgumentError:
            driver.close()
            raise
        self.driver = driver
        super().__init__(_EngineStorage(driver, settings), settings)


class _EngineStorage(Storage):
    def __init__(self, driver: Driver, settings: Settings) -> None:
        self._driver = driver
        self._settings = settings
        self._start()

    def _start(self) -> None:
        self._sessions = self._with_cache(self._settings.cache_size)
        self._reaper = Reaper(
            self._settings.ttl,
            partial(catalogue.entries, self._sessions),
            partial(catalogue.living, self._with_cache(0)),
        )

    def _with_cache(self, size: int) -> Sessions:
        return Sessions(Link(self._driver, self._settings.timeout), Cache(size), self._settings)

    def open(self, tenant: str, session_id: str, guess: bool = False) -> EngineSession:
        return self._sessions.open(tenant, session_id, guess)

    def locate(
        self, tenant: str, snapshot_id: str, guess: bool = False
    ) -> tuple[EngineSession, Entry] | None:
        return self._sessions.locate(tenant, snapshot_id, guess)

    def confirm(self, session: EngineSession) -> None:
        self._sessions.confirm(session)

    def commit(self, session: EngineSession, contended: bool) -> None:
        self._sessions.commit(session, contended)
        self._reaper.after_write(session.scope, session.stored.root.latest is None)

    def delete(self, tenant: str, session_id: str, opened: EngineSession | None) -> None:
        self._sessions.delete(tenant, session_id, opened)

    def session_ids(self, tenant: str, starts_with: str) -> Iterator[str]:
        return catalogue.session_ids(self._with_cache(0), tenant, starts_with)

    def tenants(self) -> Iterator[str]:
        return catalogue.tenants(self._with_cache(0))

    def strays(self, tenant: str | None) -> Iterator[tuple[str, str]]:
        return catalogue.strays(self._with_cache(0), tenant)

    def subscribe(
        self, tenant: str, session_id: str, wake: Callable[[], None]
    ) -> Callable[[], None] | None:
        partition = keys.session_partition(keys.scope_of(tenant), session_id)
        return self._driver.subscribe(Key(partition, keys.ROOT), wake)

    def sweep(self, tenant: str | None) -> int:
        sessions = self._with_cache(_UPKEEP_CACHE)
        Sweep(sessions, tenant and keys.scope_of(tenant)).run()
        return sessions.link.removed

    def check(self, tenant: str) -> Iterator[SessionHealth]:
        return check(self._with_cache(_UPKEEP_CACHE), tenant)

    def create_schema(self) -> None:
        self._sessions.link.patiently(self._driver.create_schema)

    def describe_schema(self) -> str:
        return self._driver.describe_schema()

    def after_fork(self) -> None:
        self._start()
        self._driver.after_fork()

    def close(self) -> None:
        self._driver.close()
