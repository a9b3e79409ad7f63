"""One tenant's folder, where several files change as one: an intent, then renames and removals."""

import errno
import hashlib
import json
import os
import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from sessionstore.contract.errors import FailedPreconditionError, UnavailableError
from sessionstore.contract.values import utf8
from sessionstore.core.retry import RetryError

HASHED = "h."
"""How a hashed name starts. No plain one has a dot."""
_PLAIN = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_-]{1,128}")
_DRAFT = re.compile(r"[0-9a-f]{16}")
_DRAFTS, _INTENT, _LOCK = ".drafts", ".intent", ".lock"
_LASTING = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST, errno.EISDIR)


def file_name(name: str) -> str:
    """A name as it is if every file system keeps it apart from others, else its hash."""
    return name if _PLAIN.fullmatch(name) else HASHED + hashlib.sha256(utf8(name)).hexdigest()


@contextmanager
def disk(may_have_landed: bool = False) -> Iterator[None]:
    """Turn the system's errors into ours. The path is left out, as it holds the prefix."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename2 = None
        message = f"the store's directory cannot be used: {error.strerror or 'its lock is busy'}"
        if error.errno in _LASTING and not may_have_landed:
            raise FailedPreconditionError(message) from None
        raise UnavailableError(message, may_have_landed) from None


def make_directory(path: Path) -> None:
    """Make a directory that only its owner can open, durably."""
    if not path.is_dir():
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        _sync_directory(path.parent)


def _sync_directory(path: str | Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _write(path: str, data: bytes) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


class Folder:
    """Names here are relative to the folder. Readers take no lock unless they see something odd."""

    def __init__(self, path: Path, timeout: float) -> None:
        self.path = path
        self._base = f"{path}{os.sep}"
        self._timeout = timeout
        self._turn = threading.RLock()  # Threads queue here; the file lock can only be polled.
        self._lock = FileLock(self._base + _LOCK, timeout=timeout, mode=0o600)

    def read(self, name: str) -> bytes | None:
        """Give a file's bytes, or None, after finishing any change that is under way."""
        if os.path.exists(self._base + _INTENT):
            with self.locked():
                pass
        with disk(), suppress(FileNotFoundError), open(self._base + name, "rb") as file:
            return file.read()
        return None

    def exists(self, name: str) -> bool:
        return os.path.exists(self._base + name)

    def names(self, directory: str = "") -> list[str]:
        """List a subfolder."""
        self.read(_INTENT)
        with disk(), suppress(FileNotFoundError):
            return os.listdir(self._base + directory)
        return []

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out, in every process, with no change half made."""
        if not self._turn.acquire(timeout=self._timeout):
            raise UnavailableError("the store's directory cannot be used: its lock is busy")
        try:
            with disk(), self._lock.acquire(poll_interval=0.002):
                self._recover()
                yield
        finally:
            self._turn.release()

    @contextmanager
    def drafted(self, files: Mapping[str, bytes]) -> Iterator[dict[str, str]]:
        """Write files under temporary names, without the lock, and give those names."""
        drafts = {name: f"{_DRAFTS}/{os.urandom(8).hex()}" for name in files}
        try:
            with disk():
                make_directory(self.path)
                for directory in {_DRAFTS, *map(os.path.dirname, files)} - {""}:
                    make_directory(self.path / directory)
                for name, data in files.items():
                    _write(self._base + drafts[name], data)
                _sync_directory(self._base + _DRAFTS)
            yield drafts
        except BaseException:
            if not self.exists(_INTENT):  # Otherwise it may need them.
                self._unlink(drafts.values())
            raise

    def change(
        self, drafts: Mapping[str, str], removals: Sequence[str], marks: Mapping[str, str]
    ) -> None:
        """With the lock: put drafts in place, remove files and write marks, all or nothing.

        A mark's text is not synced: it is only for salvage.
        """
        if not all(map(self.exists, drafts.values())):
            raise RetryError  # A sweep took them for a crash's.
        with disk(may_have_landed=True):
            _write(self._base + _INTENT, json.dumps([drafts, removals, marks]).encode())
            _sync_directory(self.path)
            self._finish(drafts, removals, marks)

    def _recover(self) -> None:
        try:
            with open(self._base + _INTENT, "rb") as file:
                drafts, removals, marks = json.load(file)
        except FileNotFoundError:
            return
        except ValueError:  # Torn, so nothing was done on the strength of it.
            drafts, removals, marks = {}, [], {}
        self._finish(drafts, removals, marks)

    def _finish(
        self, drafts: Mapping[str, str], removals: Sequence[str], marks: Mapping[str, str]
    ) -> None:
        for name, draft in drafts.items():
            with suppress(FileNotFoundError):
                os.replace(self._base + draft, self._base + name)
        for name, text in marks.items():
            make_directory((path := self.path / name).parent)
            path.touch(mode=0o600)
            path.write_text(text, "ascii")
        self._unlink(removals)
        for directory in {*map(os.path.dirname, [*drafts, *removals])}:
            with suppress(FileNotFoundError):
                _sync_directory(self._base + directory)
        os.unlink(self._base + _INTENT)

    def _unlink(self, names: Iterable[str]) -> None:
        for name in names:
            with suppress(FileNotFoundError, NotADirectoryError):
                os.unlink(self._base + name)

    def sweep_drafts(self) -> int:
        """Remove the drafts that crashes left. A writer that is still alive makes its own again."""
        drafts = [f"{_DRAFTS}/{name}" for name in self.names(_DRAFTS) if _DRAFT.fullmatch(name)]
        if drafts:
            with self.locked():
                self._unlink(drafts)
        return len(drafts)
