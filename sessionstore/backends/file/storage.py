"""Opening, committing, listing and deleting sessions in a directory of tenants' folders."""

import json
import os
import random
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

from sessionstore.backends.errors import missing
from sessionstore.backends.file import documents
from sessionstore.backends.file.documents import FileNode, Pointer
from sessionstore.backends.file.folder import HASHED, Folder, disk, file_name, make_directory
from sessionstore.backends.file.owners import (
    TENANT,
    json_files,
    named,
    prefixes_in,
    salvaged,
    snapshots_of,
)
from sessionstore.backends.file.session import (
    POINTERS,
    SESSIONS,
    SNAPSHOTS,
    FileSession,
    json_file,
    witness,
)
from sessionstore.contract.errors import CorruptDataError, FailedPreconditionError
from sessionstore.contract.values import shown
from sessionstore.core.cache import Cache
from sessionstore.core.expiry import Reaper, has_expired, next_expiry
from sessionstore.core.options import Settings
from sessionstore.core.retry import RetryError, until_won
from sessionstore.core.signals import Emit, Signals
from sessionstore.core.storage import SessionHealth, Storage

_POLL = 0.02


class FileStorage(Storage):
    """Mutators run without the lock. It is held only to check the pointer and to rename."""

    def __init__(self, directory: Path, settings: Settings) -> None:
        self._directory = directory
        self._settings = settings
        self.after_fork()

    def after_fork(self) -> None:
        self._cache = Cache(self._settings.cache_size)
        self._folders = lru_cache(256)(
            lambda tenant: Folder(self._directory / file_name(tenant), self._settings.timeout)
        )
        self._signals = Signals(self._listen)
        self._reaper = Reaper(self._settings.ttl, self._walk, self._living)
        self._removed = 0

    def _folder(self, tenant: str) -> Folder:
        self._require_directory()
        return self._folders(tenant)

    def _require_directory(self) -> None:
        if self._settings.create_if_not_exists is False:
            with disk():
                if not self._directory.is_dir():
                    raise missing(f"directory {str(self._directory)!r}")

    # Opening

    def open(self, tenant: str, session_id: str, guess: bool = False) -> FileSession:
        folder = self._folder(tenant)
        pointer = self._pointer(folder, json_file(session_id))
        return FileSession(folder, tenant, session_id, pointer, self._settings.max_snapshot_size)

    def _pointer(self, folder: Folder, file: str) -> Pointer:
        """Read a session's pointer, after deleting the session if it has expired."""
        with suppress(CorruptDataError):  # It may only be changing.
            if not has_expired((pointer := self._parsed(folder, file)).expires):
                return pointer
        with folder.locked():
            if not has_expired((pointer := self._parsed(folder, file)).expires):
                return pointer
            self._erase(folder, file, (json_file(node.id) for node in pointer.nodes))
        return Pointer()

    def _parsed(self, folder: Folder, file: str) -> Pointer:
        name = f"{POINTERS}/{file}"
        if (data := folder.read(name)) is None:
            _require_absent(folder, name, witness(SESSIONS, file))
            return Pointer()
        pointer: Pointer | None = self._cache.get((folder.path, file))
        if pointer is None or pointer.data != data:
            pointer = documents.read_pointer(data, name)
            if json_file(pointer.session_id) != file:
                raise CorruptDataError(f"{name!r} is the pointer of another session")
            self._remember(folder, file, pointer)
        return pointer

    def _remember(self, folder: Folder, file: str, pointer: Pointer) -> None:
        self._cache.put((folder.path, file), pointer, 6 * len(pointer.data or b""))

    def locate(
        self, tenant: str, snapshot_id: str, guess: bool = False
    ) -> tuple[FileSession, FileNode] | None:
        if owner := self._cache.get((tenant, snapshot_id)):
            with suppress(CorruptDataError):  # The id may be in another session by now.
                return self._within(tenant, owner, snapshot_id)
        with suppress(CorruptDataError):  # It may only be changing.
            return self._locate(tenant, snapshot_id)
        with self._folder(tenant).locked():
            return self._locate(tenant, snapshot_id)

    def _locate(self, tenant: str, snapshot_id: str) -> tuple[FileSession, FileNode] | None:
        folder, file = self._folder(tenant), json_file(snapshot_id)
        if (owner := named(folder, file, "sessionId")) is None:
            _require_absent(folder, file, witness(SNAPSHOTS, file))
            return None
        self._cache.put((tenant, snapshot_id), owner, 4 * len(snapshot_id + owner))
        return self._within(tenant, owner, snapshot_id)

    def _within(self, tenant: str, owner: str, snapshot_id: str) -> tuple[FileSession, FileNode]:
        session = self.open(tenant, owner)
        if (node := session.find(snapshot_id)) is None:
            raise CorruptDataError(
                f"{json_file(snapshot_id)!r} is not listed by session {shown(owner)}: it is "
                "damaged, or another store's, which `sessionstore import` reads"
            )
        return session, node

    # Changing

    def commit(self, session: FileSession, contended: bool) -> None:
        assert session.latest is not None
        folder, file, before = session.folder, json_file(session.id), session.pointer
        created = session.created
        expires = session.pinned_expiry or next_expiry(
            session.expires, self._settings.ttl, bool(session.files), bool(created)
        )
        pointer = Pointer(None, session.id, session.latest.id, expires, tuple(session.nodes()))
        data = documents.write_pointer(pointer)
        files = session.files | {f"{POINTERS}/{file}": data}
        if before.data is None:
            names = {"prefix": session.tenant, "sessionId": session.id}
            files[witness(SESSIONS, file)] = documents.render(names)
            if not folder.exists(TENANT):
                self.create_schema()
                files[TENANT] = documents.render({"prefix": session.tenant})
        new = [json_file(created)] if created else []
        marks = {witness(SNAPSHOTS, name): json.dumps({"sessionId": session.id}) for name in new}
        with folder.drafted(files) as drafts, folder.locked():
            session.require_unchanged()
            if any(map(folder.exists, [*new, *marks])):
                raise RetryError
            folder.change(drafts, _with_witnesses(session.removals), marks)
        self._remember(folder, file, pointer._replace(data=data))
        self._reaper.after_write(session.tenant, before.data is None)

    def delete(self, tenant: str, session_id: str, opened: FileSession | None) -> None:
        folder, file = self._folder(tenant), json_file(session_id)
        with disk():
            if not folder.path.exists():
                return
        with folder.locked():
            if opened is not None:
                opened.require_unchanged()
            try:
                snapshots = [json_file(node.id) for node in self._parsed(folder, file).nodes]
            except CorruptDataError:
                snapshots = list(snapshots_of(folder, session_id))
            self._erase(folder, file, snapshots)

    def _erase(self, folder: Folder, file: str, snapshots: Iterable[str]) -> None:
        names = [witness(SESSIONS, file), f"{POINTERS}/{file}", *_with_witnesses(snapshots)]
        folder.change({}, names, {})
        self._removed += len(names)

    # Listing

    def _walk(self, tenant: str) -> Iterator[tuple[str, str]]:
        """Each session's file, shuffled so that short-lived processes look at different ones."""
        folder = self._folder(tenant)
        witnessed = (f"{name}.json" for name in folder.names(SESSIONS) if name[0] != ".")
        files = list({*json_files(folder, POINTERS), *witnessed})
        random.SystemRandom().shuffle(files)
        return ((tenant, file) for file in files)

    def _living(self, listed: Iterable[tuple[str, str]]) -> Iterator[str]:
        """The ids of the sessions that exist, damaged ones included. Expired ones are deleted."""
        for tenant, file in listed:
            folder = self._folder(tenant)
            try:
                session_id = self._pointer(folder, file).session_id
            except CorruptDataError:
                session_id = salvaged(folder, witness(SESSIONS, file)) or file.removesuffix(".json")
            if session_id:
                yield session_id

    def session_ids(self, tenant: str, starts_with: str) -> Iterator[str]:
        likely = (each for each in self._walk(tenant) if each[1].startswith((starts_with, HASHED)))
        return iter(sorted(each for each in self._living(likely) if each.startswith(starts_with)))

    def _prefixes(self) -> Iterator[str]:
        self._require_directory()
        return prefixes_in(self._directory, self._settings.timeout)

    def tenants(self) -> Iterator[str]:
        return (tenant for tenant in self._prefixes() if any(self._living(self._walk(tenant))))

    # Upkeep

    def sweep(self, tenant: str | None) -> int:
        before, drafts = self._removed, 0
        for each in self._prefixes() if tenant is None else [tenant]:
            list(self._living(self._walk(each)))
            drafts += self._folder(each).sweep_drafts()
        return self._removed - before + drafts

    def check(self, tenant: str) -> Iterator[SessionHealth]:
        for session_id in self.session_ids(tenant, ""):
            yield until_won(partial(self._check, tenant, session_id), self._settings.timeout)

    def _check(self, tenant: str, session_id: str, _again: bool) -> SessionHealth:
        try:
            session = self.open(tenant, session_id)
        except (CorruptDataError, FailedPreconditionError) as error:
            return SessionHealth(session_id, 0, [str(error)])
        problems = []
        for node in session.nodes():
            try:
                session.document(node)
            except CorruptDataError as error:
                problems.append(str(error))
        return SessionHealth(session_id, len(session.nodes()), problems)

    def create_schema(self) -> None:
        with disk():
            make_directory(self._directory)

    def describe_schema(self) -> str:
        return "A directory that only its owner can open. The store makes all that is in it."

    def subscribe(
        self, tenant: str, session_id: str, wake: Callable[[], None]
    ) -> Callable[[], None]:
        path = self._folder(tenant).path / POINTERS / json_file(session_id)
        return self._signals.subscribe(str(path), wake)

    def _listen(self, emit: Emit, stop: threading.Event) -> None:
        seen: dict[str, object] = {}
        while not stop.wait(_POLL):
            before, seen = seen, {path: _signature(path) for path in self._signals.topics()}
            for path, signature in seen.items():
                if before.get(path) != signature:
                    emit(path)

    def close(self) -> None:
        """Nothing stays open between calls."""


def _signature(path: str) -> tuple[int, ...]:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_ino, status.st_mtime_ns, status.st_size
    return ()


def _require_absent(folder: Folder, name: str, its_witness: str) -> None:
    if folder.exists(its_witness):
        raise CorruptDataError(f"{name!r} is missing")


def _with_witnesses(snapshots: Iterable[str]) -> list[str]:
    return [name for file in snapshots for name in (witness(SNAPSHOTS, file), file)]
