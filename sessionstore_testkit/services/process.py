"""Local server processes that end with the run."""

import json
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from . import launchers
from .accounts import Account, open_to_all
from .service import ServiceError

HOST = "127.0.0.1"
START_SECONDS = 120

Command = Sequence[str | Path]


def free_port() -> int:
    """Pick a port below those given to clients, which could take it while a server restarts."""
    for port in random.SystemRandom().sample(range(20000, 32000), 100):
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, port))
            return port
    raise ServiceError(f"no port is free on {HOST}")


def run(
    *command: str | Path, user: Account | None = None, env: Mapping[str, str] | None = None
) -> str:
    """Run a set-up command to its end, and give its output."""
    result = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        cwd="/",
        env={**os.environ, **(env or {})},
        user=user.uid if user else None,
        group=user.gid if user else None,
        extra_groups=[] if user else None,
    )
    if result.returncode:
        raise ServiceError(f"{Path(command[0]).name} failed: {_complaint(result.stdout)}")
    return result.stdout


def version_of(program: Path) -> str:
    """Give the version number that a program reports."""
    found = re.search(r"(?<![\w/.-])v?(\d+(\.\d+)+)", run(program, "--version"))
    return found[1] if found else "(version unknown)"


def _complaint(output: str) -> str:
    """Pick the line of a program's output that most likely says what went wrong."""
    lines = [line.strip() for line in output.splitlines() if line.strip()] or ["no output"]
    errors = (line for line in lines if re.search(r"(?i)\b(error|fatal|failed)\b", line))
    return next(errors, lines[-1])[:300]


@dataclass
class Server:
    """One server, watched by a guard process that ends it if we die."""

    name: str
    command: Command
    ready: str
    """A pattern that its output matches once it serves."""
    directory: Path
    log: Path
    user: Account | None
    stop_signal: str
    greeting: str = ""
    """The text that matched `ready`."""
    _guard: subprocess.Popen[bytes] | None = field(default=None, init=False)

    def start(self) -> None:
        """Start the server, and wait until it says that it is ready."""
        settings = {
            "parent": os.getpid(),
            "command": [str(word) for word in self.command],
            "directory": str(self.directory),
            "stop_signal": self.stop_signal,
            "user": self.user,
        }
        self.log.unlink(missing_ok=True)
        with self.log.open("xb") as log:
            self._guard = guard = subprocess.Popen(
                [sys.executable, "-IS", launchers.DIRECTORY / "guard.py", json.dumps(settings)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, "LC_ALL": "C"},
                start_new_session=True,  # Ctrl-C reaches us alone, so teardown has its server.
            )
        deadline = time.monotonic() + START_SECONDS
        while not (found := re.search(self.ready, self._output())):
            if guard.poll() is not None:
                raise ServiceError(f"{self.name} exited: {_complaint(self._output())}")
            if time.monotonic() > deadline:
                raise ServiceError(f"{self.name} was not ready after {START_SECONDS} s")
            time.sleep(0.03)
        self.greeting = found[0]

    def stop(self) -> None:
        """End the server, if it is running."""
        if self._guard:
            self._guard.terminate()
            self._guard.wait()

    def _output(self) -> str:
        return self.log.read_text(errors="replace")


class Workspace:
    """A private temporary directory and the servers that run in it. Leaving it ends them."""

    def __init__(self, user: Account | None = None) -> None:
        self.user = user
        self.servers: list[Server] = []
        self._owner = os.getpid()
        hidden = user and not open_to_all(Path(tempfile.gettempdir()))
        self.path = Path(tempfile.mkdtemp(prefix="sessionstore-", dir="/tmp" if hidden else None))
        self._hand_over(self.path)

    def write(self, name: str, text: str) -> Path:
        """Make a file that the servers can read."""
        path = self.path / name
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
        self._hand_over(path)
        return path

    def launch(
        self, name: str, command: Command, ready: str, stop_signal: str = "SIGKILL"
    ) -> Server:
        """Start a server, and wait until its output matches `ready`."""
        log = self.path / f"server-{len(self.servers)}.log"
        server = Server(name, command, ready, self.path, log, self.user, stop_signal)
        self.servers.append(server)
        server.start()
        return server

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if os.getpid() != self._owner:  # A forked child only borrows the servers.
            return
        for server in reversed(self.servers):
            server.stop()
        shutil.rmtree(self.path, ignore_errors=True)

    def _hand_over(self, path: Path) -> None:
        if self.user:
            os.chown(path, *self.user, follow_symlinks=False)
