"""A wrapper that confines every call on a store to the caller's own data."""

import inspect
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias, cast

from sessionstore.contract.errors import InvalidArgumentError
from sessionstore.contract.models import Context
from sessionstore.contract.protocols import AsyncSessionStore, SessionStore
from sessionstore.conversations.keys import KeyProvider, Scope

_Convert: TypeAlias = Callable[[Scope, Any], Any]
_Callback: TypeAlias = Callable[[Any], Any]


def _as_is(_: Scope, value: Any) -> Any:
    return value


def _mutator(scope: Scope, mutator: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda current: scope.stored(mutator(scope.own(current)))


def _callback(scope: Scope, callback: _Callback) -> _Callback:
    return _translating(scope.own, callback)


def _on_error(scope: Scope, callback: Callable[[Exception], Any] | None) -> Any:
    return callback and _translating(scope.scrub, callback)


def _translating(convert: _Callback, callback: _Callback) -> _Callback:
    """Convert a callback's argument. It stays `async def` if it was: stores look at that."""

    async def call_async(event: Any) -> Any:
        return await callback(convert(event))

    if inspect.iscoroutinefunction(callback):
        return call_async
    return lambda event: callback(convert(event))


def _named(mutator: Callable[[Any], Any], minted: str) -> Callable[[Any], Any]:
    def name(current: Any) -> Any:
        snapshot = mutator(current)
        if snapshot is not None and not snapshot.snapshot_id:
            snapshot.snapshot_id = minted
        return snapshot

    return name


@dataclass(frozen=True)
class _Method:
    """How to scope one method."""

    positional: tuple[str, ...]
    result: _Convert = _as_is
    lists: bool = False  # Whether `result` applies to each item.
    mints: str | None = None  # The parameter that names the snapshot it creates.


# These two tables are all that is ever passed on: nothing else can be known to be scoped.
_METHODS = {
    "get_snapshot": _Method((), Scope.own),
    "save_snapshot": _Method(("snapshot_id", "mutator"), Scope.own),
    "on_snapshot_state_change": _Method(("snapshot_id", "callback")),
    "list_snapshots": _Method(("session_id",), Scope.own, lists=True),
    "list_sessions": _Method((), Scope.own_id, lists=True),
    "delete_session": _Method(("session_id",)),
    "get_info": _Method((), Scope.own),
    "get_messages": _Method(("session_id",)),
    "append": _Method(("session_id", "messages"), Scope.own, mints="snapshot_id"),
    "update_session": _Method(("session_id", "fn"), Scope.own, mints="snapshot_id"),
    "fork": _Method(("snapshot_id", "session_id"), Scope.own, mints="new_snapshot_id"),
    "update_info": _Method(("snapshot_id", "fn"), Scope.own),
    "heartbeat": _Method(("snapshot_id",)),
    "abort": _Method(("snapshot_id",)),
    "prune": _Method(("session_id", "keep"), Scope.own_id, lists=True),
    "watch": _Method(("snapshot_id",), Scope.own, lists=True),
}
_ARGUMENTS: dict[str, _Convert] = {
    **dict.fromkeys(("snapshot_id", "session_id", "new_snapshot_id", "if_latest"), Scope.stored_id),
    **dict.fromkeys(("context", "messages", "last", "update_custom", "keep", "dry_run"), _as_is),
    "starts_with": lambda scope, start: scope.stored_id(start) if start != "" else scope.tag,
    "mutator": _mutator,
    "fn": _mutator,
    "callback": _callback,
    "on_error": _on_error,
}
_WITHOUT_DATA = ("close", "aclose", "run", "settings")


class _Managed:
    wrapped: Any

    def __enter__(self) -> Self:
        self.wrapped.__enter__()
        return self

    def __exit__(self, *exc_info: object) -> Any:
        return self.wrapped.__exit__(*exc_info)


class _AsyncManaged:
    wrapped: Any

    async def __aenter__(self) -> Self:
        await self.wrapped.__aenter__()
        return self

    async def __aexit__(self, *exc_info: object) -> Any:
        return await self.wrapped.__aexit__(*exc_info)


@cache
def _managed_like(wrapper: type, store: type) -> type:
    """Give a wrapper the store's kinds of `with`, which Python looks up on the class."""
    kinds = {AbstractContextManager: _Managed, AbstractAsyncContextManager: _AsyncManaged}
    mixins = [mixin for kind, mixin in kinds.items() if issubclass(store, kind)]
    return type(wrapper.__name__, (wrapper, *mixins), {}) if mixins else wrapper


class IsolatedSessionStore:
    """Scopes every method of a store, synchronous or not, by a key that says who is calling.

    It has the capabilities that the wrapped store has, and no others. Methods that span all
    callers, such as `sweep`, stay on `wrapped`. A call with no key is refused.
    """

    def __init__(self, store: SessionStore | AsyncSessionStore, key_provider: KeyProvider) -> None:
        if not isinstance(store, SessionStore):
            raise InvalidArgumentError(
                f"a {type(store).__name__} is no store: it needs get_snapshot and save_snapshot"
            )
        if not (callable(key_provider) or isinstance(key_provider, ContextVar)):
            raise InvalidArgumentError("key_provider must be a function or a ContextVar")
        self.wrapped = store
        """The store itself, which sees every caller's data."""
        self._provider = key_provider
        self.__class__ = _managed_like(cast(type, type(self)), type(store))
        for name, method in _METHODS.items():
            target = getattr(store, name, None)
            if callable(target) and (not method.mints or _takes(target, method.mints)):
                setattr(self, name, _scoped(name, target, key_provider))
        for name in _WITHOUT_DATA:
            if hasattr(store, name):
                setattr(self, name, getattr(store, name))

    @cached_property
    def aio(self) -> "IsolatedSessionStore":
        """The wrapped store's async twin, isolated."""
        return self._twin("aio")

    @cached_property
    def sync(self) -> "IsolatedSessionStore":
        """The wrapped store's synchronous twin, isolated."""
        return self._twin("sync")

    def _twin(self, name: str) -> "IsolatedSessionStore":
        if not isinstance(twin := getattr(self.wrapped, name, None), SessionStore):
            raise AttributeError(f"the wrapped store has no {name!r} twin")
        return IsolatedSessionStore(twin, self._provider)

    def __repr__(self) -> str:
        return f"IsolatedSessionStore({type(self.wrapped).__name__})"

    if TYPE_CHECKING:
        get_snapshot: Callable[..., Any]
        save_snapshot: Callable[..., Any]

        def __enter__(self) -> Self: ...
        def __exit__(self, *exc_info: object) -> None: ...
        async def __aenter__(self) -> Self: ...
        async def __aexit__(self, *exc_info: object) -> None: ...
        def __getattr__(self, name: str) -> Any: ...


def _takes(function: Callable[..., Any], parameter: str) -> bool:
    return parameter in inspect.signature(function).parameters


def _scoped(name: str, target: Callable[..., Any], provider: KeyProvider) -> Callable[..., Any]:
    """Wrap one method. The kit reads capabilities from its signature, so that is kept."""
    method = _METHODS[name]

    def call(*args: Any, context: Context | None = None, **kwargs: Any) -> Any:
        arguments = _bind(name, args, kwargs)
        scope = Scope(provider, context)
        if name == "list_sessions":
            arguments["starts_with"] = arguments.get("starts_with") or ""
        arguments = {key: _ARGUMENTS[key](scope, value) for key, value in arguments.items()}
        if method.mints:
            arguments[method.mints] = arguments.get(method.mints) or scope.mint()
        elif name == "save_snapshot" and arguments["snapshot_id"] is None:
            arguments["mutator"] = _named(arguments["mutator"], scope.mint())
        positional = [arguments.pop(key) for key in method.positional]
        with _scrubbing(scope):
            return _result(method, scope, target(*positional, context=context, **arguments))

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    scoped: Any = call_async if inspect.iscoroutinefunction(target) else call
    scoped.__name__ = scoped.__qualname__ = name
    scoped.__doc__ = target.__doc__
    scoped.__signature__ = inspect.signature(target)
    return scoped  # type: ignore[no-any-return]


def _bind(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Give every argument its name in the contract, whatever the wrapped store calls it."""
    positional = _METHODS[name].positional
    if unknown := kwargs.keys() - _ARGUMENTS.keys():
        raise TypeError(f"{name}() cannot isolate the argument {min(unknown)!r}")
    if len(args) > len(positional) or any(
        (key in kwargs) == (i < len(args)) for i, key in enumerate(positional)
    ):
        raise TypeError(f"{name}() takes ({', '.join(positional)}), and then only keywords")
    return dict(zip(positional, args, strict=False), **kwargs)


def _result(method: _Method, scope: Scope, result: Any) -> Any:
    """Translate a result, in whichever form it comes."""
    if inspect.iscoroutine(result) or (method.result is not _as_is and inspect.isawaitable(result)):
        return _awaited(method, scope, result)
    if not method.lists:
        return method.result(scope, result)
    if isinstance(result, AsyncIterable):
        return _async_items(method.result, scope, aiter(result))
    items = _items(method.result, scope, result)
    return items if isinstance(result, Iterator) else list(items)


async def _awaited(method: _Method, scope: Scope, result: Awaitable[Any]) -> Any:
    with _scrubbing(scope):
        return _result(method, scope, await result)


def _items(convert: _Convert, scope: Scope, items: Iterator[Any]) -> Iterator[Any]:
    with _scrubbing(scope):
        for item in items:
            yield convert(scope, item)


async def _async_items(
    convert: _Convert, scope: Scope, items: AsyncIterator[Any]
) -> AsyncIterator[Any]:
    try:
        with _scrubbing(scope):
            async for item in items:
                yield convert(scope, item)
    finally:
        if hasattr(items, "aclose"):
            await items.aclose()


@contextmanager
def _scrubbing(scope: Scope) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        scope.scrub(error)
        raise
