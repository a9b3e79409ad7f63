"""A pytest plugin that certifies session stores: `pytest --sessionstore=mypkg:MyStore`.

This package loads in every pytest run, so it imports nothing until it is used.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sessionstore_testkit.run.shipped import StoreSuite

__all__ = ["StoreSuite"]


def __getattr__(name: str) -> object:
    if name == "StoreSuite":
        from sessionstore_testkit.run.shipped import StoreSuite

        return StoreSuite
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
