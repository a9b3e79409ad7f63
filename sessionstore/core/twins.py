"""Makes async methods of synchronous ones. However many steps one has, it is one hop."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import update_wrapper
from itertools import islice
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeVar

if TYPE_CHECKING:
    from sessionstore.core.aio import AsyncStore

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Offloading(Protocol[T_co]):
    """A class with such methods."""

    def _offload(self) -> tuple[T_co, "AsyncStore"]:
        """Give the object that does the work, and the store whose threads it is done on."""


def awaited(
    method: Callable[Concatenate[T, P], R],
) -> Callable[Concatenate[Offloading[T], P], Coroutine[Any, Any, R]]:
    """Make a coroutine of a method."""

    async def twin(self: Offloading[T], /, *args: P.args, **kwargs: P.kwargs) -> R:
        sync, aio = self._offload()
        result: R = await aio.run(getattr(sync, method.__name__), *args, **kwargs)
        return result

    update_wrapper(twin, method)
    return twin


def iterated(
    method: Callable[Concatenate[T, P], Iterator[R]], batch_size: int = 256
) -> Callable[Concatenate[Offloading[T], P], AsyncIterator[R]]:
    """Make an async iterator of a method that gives an iterator, with a hop for each batch."""

    async def twin(self: Offloading[T], /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[R]:
        sync, aio = self._offload()
        items = await aio.run(getattr(sync, method.__name__), *args, **kwargs)
        while batch := await aio.run(lambda: list(islice(items, batch_size))):
            for item in batch:
                yield item

    update_wrapper(twin, method)
    return twin
