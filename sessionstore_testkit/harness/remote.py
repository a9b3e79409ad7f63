"""A store in a second process, which can be killed at a chosen step.

Starting Python and importing a store is slow, so one nursery process does it once and then forks
a fresh process for each instance. See `nursery.py` for that side.
"""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from sessionstore_testkit.harness.failures import Killed
from sessionstore_testkit.harness.instance import Call, Instance

CAN_FORK = hasattr(os, "fork")

_START = (
    "import sys; sys.path[:] = sys.argv[2:];"
    "from sessionstore_testkit.harness.nursery import main; main(int(sys.argv[1]))"
)


class Nursery:
    """The parent of a store's second processes, which run one at a time."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), *sys.path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._control = ours

    def connect(self) -> Connection:
        """A connection for one process. It is not reused: a kill can leave half a message in it."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            socket.send_fds(self._control, [b"+"], [theirs.fileno()])
            return Connection(ours.detach())

    def close(self) -> None:
        """End the nursery and its child."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._control.close()


class RemoteInstance:
    """A store in a process of its own. It takes one call at a time."""

    def __init__(self, nursery: Nursery, open_instance: Callable[[], Instance]) -> None:
        job = pickle.dumps(open_instance)
        self._connection = nursery.connect()
        self._alive = True
        self._lock = threading.Lock()
        try:
            self._ask("open", job)
        except Exception:
            self.close()
            raise

    def perform(self, call: Call) -> Any:
        """Make the call over there. Raises `Killed` if the process dies first."""
        return self._ask("perform", pickle.dumps(call))

    def die_at_step(self, step: int) -> None:
        """Have the process killed after that many I/O steps of the next call."""
        self._ask("die_at_step", step)

    def steps_taken(self) -> int:
        """How many I/O steps were counted since `die_at_step`."""
        return int(self._ask("steps_taken", None))

    def die_in(self, seconds: float) -> None:
        """Have the process killed that long from now, whatever it is doing."""
        self._ask("die_in", seconds)

    def close(self) -> None:
        """Close the store and end the process."""
        if self._alive:
            with suppress(Killed):
                self._ask("close", None)

    def _ask(self, request: str, argument: object) -> Any:
        with self._lock:
            if not self._alive:
                raise Killed
            try:
                self._connection.send((request, argument))
                reply, value = self._connection.recv()
            except (EOFError, OSError):
                self._alive = False
                self._connection.close()
                raise Killed from None
        if reply == "raised":
            raise value
        return value
