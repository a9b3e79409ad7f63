"""A target that is named as `module:attribute`."""

import inspect
from pkgutil import resolve_name
from typing import Any


class Imported:
    """A factory known by its import path, so that even a lambda reaches a second process."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.__wrapped__ = resolve_name(path)

    def __call__(self, **arguments: Any) -> Any:
        """Build a store. A target that is no factory is taken for the store itself."""
        found = self.__wrapped__
        return found(**arguments) if self._is_factory else found

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.__wrapped__) if self._is_factory else inspect.Signature()

    @property
    def _is_factory(self) -> bool:
        return callable(self.__wrapped__)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Imported, (self._path,)
