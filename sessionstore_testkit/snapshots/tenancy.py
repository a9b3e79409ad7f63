"""One store as several tenants see it."""

from typing import Any

from sessionstore import Context
from sessionstore_testkit.snapshots.store import Bench, Store


class Tenants:
    """Gives a view of one store for any prefix: by `context`, or else an instance for each."""

    def __init__(self, kit: Bench, by_context: bool, **options: Any) -> None:
        self._kit, self._options = kit, options
        self._common = kit.open(prefix=self._prefix, **options) if by_context else None
        self._views: dict[str, Store] = {}

    def __getitem__(self, prefix: str) -> Store:
        if self._common:
            return self._common.within({"tenant": prefix})
        if prefix not in self._views:
            name = f"tenant{self._kit.tick('view')}"
            self._views[prefix] = self._kit.open(name, prefix=prefix, **self._options)
        return self._views[prefix]

    def _prefix(self, context: Context | None) -> str:
        return str((context or {}).get("tenant", f"nobody{self._kit.suffix}"))
