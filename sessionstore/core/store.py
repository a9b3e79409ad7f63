"""The methods of every reference store."""

import copy
import inspect
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

from sessionstore.contract import rules
from sessionstore.contract.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    SessionStoreError,
)
from sessionstore.contract.models import (
    Context,
    JsonObject,
    SessionSnapshot,
    SessionState,
    SnapshotInfo,
    SnapshotStatus,
)
from sessionstore.contract.protocols import Mutator
from sessionstore.contract.values import check_count, check_id, shown
from sessionstore.core import edits, saving
from sessionstore.core.intake import checked_list
from sessionstore.core.options import Settings, spell_out_options
from sessionstore.core.runtime import Runtime
from sessionstore.core.shapes import new_state
from sessionstore.core.storage import UNSET, Session, SessionHealth, Storage, Unset
from sessionstore.core.watch import Callback, Watch

if TYPE_CHECKING:
    from sessionstore.core.aio import AsyncStore

T = TypeVar("T")


class BaseStore:
    """A reference store: synchronous, thread-safe, fork-safe, and a context manager."""

    def __init__(self, storage: Storage, settings: Settings) -> None:
        self._runtime = Runtime(storage, settings)
        self._prefix = settings.prefix
        self._is_view = False
        if settings.create_if_not_exists:
            try:
                storage.create_schema()
            except BaseException:
                self.close()
                raise

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if init := vars(cls).get("__init__"):
            spell_out_options(init)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        """End all watches and close the connections that the store opened."""
        if not self._is_view:
            self._runtime.close()

    @property
    def settings(self) -> Settings:
        """The options that the store was made with."""
        return self._runtime.settings

    @cached_property
    def aio(self) -> "AsyncStore":
        """The async twin, usable from any event loop."""
        from sessionstore.core.aio import AsyncStore  # It imports this module, and asyncio.

        return AsyncStore(self)

    def for_tenant(self, prefix: str) -> Self:
        """Give a view with another prefix, on the same connections. Closing it does nothing."""
        view = copy.copy(self)
        vars(view).pop("aio", None)
        view._prefix, view._is_view = check_id(prefix, "prefix"), True
        return view

    def _tenant(self, context: Context | None) -> str:
        self._runtime.require_open()
        if isinstance(self._prefix, str):
            return self._prefix
        prefix = self._prefix({} if context is None else context)
        return check_id(prefix, "the result of the prefix function")

    # Reading

    def get_snapshot(
        self,
        *,
        snapshot_id: str | None = None,
        session_id: str | None = None,
        last: int | None = None,
        context: Context | None = None,
    ) -> SessionSnapshot[Any] | None:
        """Give a snapshot by its id, or a session's latest. `last` reads only so many messages."""
        _check_last(last)
        snapshot = self._runtime.snapshot
        return self._select(snapshot_id, session_id, context, lambda s, n: snapshot(s, n, last))

    def get_info(
        self,
        *,
        snapshot_id: str | None = None,
        session_id: str | None = None,
        context: Context | None = None,
    ) -> SnapshotInfo | None:
        """Like `get_snapshot`, without reading the state."""
        return self._select(snapshot_id, session_id, context, lambda s, node: s.info(node))

    def _select(
        self,
        snapshot_id: str | None,
        session_id: str | None,
        context: Context | None,
        read: Callable[[Session[Any], Any], T],
    ) -> T | None:
        if (snapshot_id is None) == (session_id is None):
            raise InvalidArgumentError("give exactly one of snapshot_id and session_id")
        tenant = self._tenant(context)
        if snapshot_id is not None:
            return self._runtime.read_snapshot(tenant, check_id(snapshot_id, "snapshot_id"), read)

        def read_latest(session: Session[Any]) -> T | None:
            node = edits.latest(session, self.settings)
            return None if node is None else read(session, node)

        return self._runtime.read(tenant, check_id(session_id, "session_id"), read_latest)

    def get_messages(
        self, session_id: str, *, last: int | None = None, context: Context | None = None
    ) -> list[JsonObject]:
        """Give the messages that the next turn builds on, or the last so many."""
        _check_last(last)

        def read(session: Session[Any]) -> list[JsonObject]:
            node = edits.resume_point(session, self.settings)
            return [] if node is None else session.messages(node, last)

        return self._runtime.read(self._tenant(context), check_id(session_id, "session_id"), read)

    def list_snapshots(
        self, session_id: str, *, context: Context | None = None
    ) -> Iterator[SnapshotInfo]:
        """Give the metadata of a session's snapshots, newest first."""

        def read(session: Session[Any]) -> Iterator[SnapshotInfo]:
            return reversed([session.info(n) for n in sorted(session.nodes(), key=rules.instant)])

        return self._runtime.read(self._tenant(context), check_id(session_id, "session_id"), read)

    def list_sessions(
        self, *, starts_with: str = "", context: Context | None = None
    ) -> Iterator[str]:
        """Give the ids of the sessions that begin with this very text, sorted."""
        if starts_with != "":
            check_id(starts_with, "starts_with")
        return self._runtime.storage.session_ids(self._tenant(context), starts_with)

    def on_snapshot_state_change(
        self,
        snapshot_id: str,
        callback: Callback,
        *,
        on_error: Callable[[SessionStoreError], object] | None = None,
        context: Context | None = None,
    ) -> Watch:
        """Call back, on another thread, with the snapshot as it is and then at each new status.

        `on_error` hears when the snapshot disappears or is damaged, or the store closes.
        """
        if inspect.iscoroutinefunction(callback):
            raise InvalidArgumentError("an async callback needs store.aio.on_snapshot_state_change")
        return self._runtime.watcher.add(self._new_watch(snapshot_id, callback, on_error, context))

    def _new_watch(
        self,
        snapshot_id: str,
        callback: Callback,
        on_error: Callable[[SessionStoreError], object] | None,
        context: Context | None,
    ) -> Watch:
        check_id(snapshot_id, "snapshot_id")
        return Watch(self._runtime.watcher, self._tenant(context), snapshot_id, callback, on_error)

    # Writing

    def save_snapshot(
        self,
        snapshot_id: str | None,
        mutator: Mutator,
        *,
        if_latest: str | Unset | None = UNSET,
        context: Context | None = None,
    ) -> SessionSnapshot[Any] | None:
        """Read, mutate and write one snapshot atomically, and give what was stored.

        The mutator may run more than once. With `if_latest`, write only while that is the
        session's latest snapshot (None: while the session is empty), else raise `ConflictError`.
        """
        runtime, tenant = self._runtime, self._tenant(context)
        if snapshot_id is None:
            saved = saving.save_new(runtime, tenant, mutator, if_latest)
        else:
            check_id(snapshot_id, "snapshot_id")
            saved = saving.save_named(runtime, tenant, snapshot_id, mutator, if_latest)
        if saved is not None:
            runtime.watcher.poke(saved.snapshot_id)
        return saved

    def append(
        self,
        session_id: str,
        messages: Iterable[JsonObject],
        *,
        update_custom: Callable[[Any], Any] | None = None,
        snapshot_id: str | None = None,
        if_latest: str | Unset | None = UNSET,
        context: Context | None = None,
    ) -> SnapshotInfo:
        """Add a turn as the session's new latest snapshot, without reading the history.

        `update_custom(old)` gives a new `custom` for the same snapshot. It may run more than once.
        `snapshot_id` names the new snapshot, in place of a minted id.
        """
        new, states = checked_list(messages, "messages"), self._runtime.states
        update = update_custom and (
            lambda old: states.dump_custom(update_custom(states.load_custom(old)))
        )
        settings = self.settings

        def edit(session: Session[Any], new_id: str) -> SnapshotInfo:
            edits.require_latest(session, if_latest)
            base = edits.resume_point(session, settings)
            return edits.add_turn(
                session, settings, new_id, base, lambda i: session.extend(i, base, new, update)
            )

        return saving.save_turn(self._runtime, self._tenant(context), session_id, snapshot_id, edit)

    def update_session(
        self,
        session_id: str,
        fn: Callable[[SessionState[Any]], SessionState[Any] | None],
        *,
        snapshot_id: str | None = None,
        context: Context | None = None,
    ) -> SnapshotInfo | None:
        """Store `fn(state)` as the session's new latest snapshot, unless that is None.

        A new session's state is empty. `fn` may run more than once.
        """
        settings, states = self.settings, self._runtime.states

        def edit(session: Session[Any], new_id: str) -> SnapshotInfo | None:
            base = edits.resume_point(session, settings)
            before = states.load(session.state(base)) if base else None
            state = states.dump(fn(before or new_state(session_id, [], None, [])))
            if state is None:
                return None
            return edits.add_turn(
                session, settings, new_id, base, lambda info: session.add(info, state)
            )

        return saving.save_turn(self._runtime, self._tenant(context), session_id, snapshot_id, edit)

    def fork(
        self,
        snapshot_id: str,
        session_id: str,
        *,
        new_snapshot_id: str | None = None,
        context: Context | None = None,
    ) -> SnapshotInfo:
        """Start a new session with a copy of any snapshot's state."""
        found = self._select(snapshot_id, None, context, lambda s, node: [s.state(node)])
        if found is None:
            raise FailedPreconditionError(f"there is no snapshot {shown(snapshot_id)} to fork")
        [state] = found
        if state is not None and state.session_id is not None:
            state.session_id = session_id

        def edit(session: Session[Any], new_id: str) -> SnapshotInfo:
            if session.latest is not None:
                raise FailedPreconditionError(
                    f"session {shown(session_id)} already exists: fork into a new one"
                )
            return edits.add_turn(
                session, self.settings, new_id, None, lambda info: session.add(info, state)
            )

        tenant = self._tenant(context)
        return saving.save_turn(self._runtime, tenant, session_id, new_snapshot_id, edit)

    def update_info(
        self,
        snapshot_id: str,
        fn: Callable[[SnapshotInfo], SnapshotInfo | None],
        *,
        context: Context | None = None,
    ) -> SnapshotInfo | None:
        """Rewrite a snapshot's metadata as `fn(info)`, unless that is None, and keep its state.

        Gives the metadata as it then stands, or None if there is no such snapshot.
        """
        tenant = self._tenant(context)
        info = saving.save_info(self._runtime, tenant, check_id(snapshot_id, "snapshot_id"), fn)
        self._runtime.watcher.poke(snapshot_id)
        return info

    def heartbeat(
        self, snapshot_id: str, *, context: Context | None = None
    ) -> SnapshotStatus | None:
        """Mark an unfinished snapshot as alive now. Gives its status, or None if it is absent."""
        return self._touch(snapshot_id, context, heartbeat_at=datetime.now(UTC))

    def abort(self, snapshot_id: str, *, context: Context | None = None) -> SnapshotStatus | None:
        """Abort an unfinished snapshot. Gives the resulting status, or None if it is absent."""
        now = datetime.now(UTC)
        return self._touch(snapshot_id, context, status=SnapshotStatus.ABORTED, updated_at=now)

    def _touch(
        self, snapshot_id: str, context: Context | None, **changes: object
    ) -> SnapshotStatus | None:
        def change(info: SnapshotInfo) -> SnapshotInfo | None:
            if info.status is None or info.status.is_terminal:
                return None
            vars(info).update(changes)
            return info

        info = self.update_info(snapshot_id, change, context=context)
        return None if info is None else info.status

    def delete_session(
        self,
        session_id: str,
        *,
        if_latest: str | Unset | None = UNSET,
        context: Context | None = None,
    ) -> None:
        """Delete a session with all its snapshots, if it exists."""
        storage, tenant = self._runtime.storage, self._tenant(context)
        check_id(session_id, "session_id")

        def attempt(_: bool) -> None:
            session = None
            if if_latest is not UNSET:
                session = storage.open(tenant, session_id)
                edits.require_latest(session, if_latest)
            storage.delete(tenant, session_id, session)

        self._runtime.retry(attempt)
        self._runtime.watcher.poke(None)

    # Upkeep

    def prune(
        self, session_id: str, keep: int, *, dry_run: bool = False, context: Context | None = None
    ) -> list[str]:
        """Cut each of a session's branches to its newest `keep` snapshots; give the ids removed."""
        check_count(keep, "keep", least=1)

        def edit(session: Session[Any]) -> list[str]:
            if session.latest is None:
                return []
            nodes = session.nodes()
            doomed = rules.prunable(nodes, session.latest, rules.leaves(nodes), keep)
            if doomed and not dry_run:
                session.remove(doomed, scrub=True)
            return [node.id for node in doomed]

        return self._runtime.edit(self._tenant(context), check_id(session_id, "session_id"), edit)

    def sweep(self, *, context: Context | None = None) -> int:
        """Free what expiry, pruning or a crash left behind, and count the records removed.

        A store whose prefix is a function sweeps every tenant, unless it is given a `context`.
        """
        self._runtime.require_open()
        everyone = context is None and callable(self._prefix)
        return self._runtime.storage.sweep(None if everyone else self._tenant(context))

    def check(self, *, context: Context | None = None) -> Iterator[SessionHealth]:
        """Read everything from the backend, and report on each session."""
        return self._runtime.storage.check(self._tenant(context))

    def list_tenants(self) -> Iterator[str]:
        """Give every prefix that has a session, sorted, whatever this store's own prefix is."""
        self._runtime.require_open()
        return iter(sorted(self._runtime.storage.tenants()))

    def list_strays(self, *, all_tenants: bool = False) -> Iterator[tuple[str, str]]:
        """Give the prefix and id of each session that damage has taken out of `list_sessions`."""
        self._runtime.require_open()
        return self._runtime.storage.strays(None if all_tenants else self._tenant(None))

    def create_schema(self) -> None:
        """Create the table, container or folder, if it is missing."""
        self._runtime.require_open()
        self._runtime.storage.create_schema()

    def describe_schema(self) -> str:
        """Say what `create_schema` makes, without connecting."""
        return self._runtime.storage.describe_schema()


def _check_last(last: int | None) -> None:
    if last is not None:
        check_count(last, "last")
