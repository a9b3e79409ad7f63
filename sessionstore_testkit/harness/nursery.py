"""The far side of `remote.py`: forks a process for each instance, and serves calls to it."""

import os
import pickle
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from multiprocessing.connection import Connection
from types import CoroutineType, FrameType, GeneratorType
from typing import Any, NoReturn

from sessionstore_testkit.harness.failures import describe
from sessionstore_testkit.harness.instance import Instance

IO_STEPS = {
    *("open", "write", "writelines", "flush", "close", "__exit__", "truncate", "ftruncate"),
    *("fsync", "replace", "rename", "link", "symlink", "unlink", "remove", "mkdir", "rmdir"),
    *("execute", "executemany", "executescript", "commit", "send", "sendall", "sendmsg", "sleep"),
}
"""Built-in functions after which the outside world may have changed."""
_NOT_IO = (str, bytes, list, set, datetime, GeneratorType, CoroutineType, type(threading.RLock()))
"""Types whose methods have some of the same names."""
_PLUMBING = (Connection.__module__, "threading")


def is_io_step(frame: FrameType, function: Any) -> bool:
    """Whether a built-in function, called from this frame, is one of a store's I/O steps."""
    return (
        function.__name__ in IO_STEPS
        and not isinstance(getattr(function, "__self__", None), _NOT_IO)
        and frame.f_globals.get("__name__") not in _PLUMBING
        and frame.f_code.co_name != "_write_to_self"  # How asyncio wakes its loop.
    )


class _Executioner:
    """Counts a call's I/O steps, in every thread, and kills the process at the chosen one."""

    def __init__(self) -> None:
        self.steps = 0
        self.fatal_step: int | None = None

    def __call__(self, frame: FrameType, event: str, function: Any) -> None:
        if self.fatal_step is not None and event == "c_return" and is_io_step(frame, function):
            self.steps += 1
            if self.steps == self.fatal_step:
                _die()


def main(descriptor: int) -> None:
    """Fork a process for each connection that is handed over, and hang up once it has ended."""
    control = socket.socket(fileno=descriptor)
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        with Connection(descriptors[0]) as connection, suppress(EOFError, OSError):
            _, job = connection.recv()
            try:
                open_instance = pickle.loads(job)  # Imports the store, once for all forks.
            except Exception as error:
                connection.send(("raised", _portable(error)))
                continue
            if (child := os.fork()) == 0:
                _serve(connection, open_instance)
            os.waitpid(child, 0)


def _serve(connection: Connection, open_instance: Callable[[], Instance]) -> NoReturn:
    executioner = _Executioner()
    threading.setprofile(executioner)

    def arm(step: int) -> None:
        executioner.steps, executioner.fatal_step = 0, step
        sys.setprofile(executioner)

    def answer(action: Callable[[], object]) -> None:
        try:
            connection.send(("returned", action()))
        except Exception as error:
            connection.send(("raised", _portable(error)))

    try:
        opened: list[Instance] = []
        answer(lambda: opened.append(open_instance()))
        handlers: dict[str, Callable[[Any], object]] = {
            "perform": lambda call: opened[0].perform(pickle.loads(call)),
            "die_at_step": arm,
            "steps_taken": lambda _: executioner.steps,
            "die_in": lambda seconds: threading.Timer(seconds, _die).start(),
        }
        while (message := connection.recv())[0] != "close":
            answer(lambda: handlers[message[0]](message[1]))
        executioner.fatal_step = None
        opened[0].close()
    finally:
        os._exit(0)


def _portable(error: Exception) -> Exception:
    """The exception itself if it survives pickling, or else its description."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(describe(error))
    return error


def _die() -> None:
    os.kill(os.getpid(), signal.SIGKILL)
