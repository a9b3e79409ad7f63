"""A running service, and the error for one that cannot run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol


class ServiceError(Exception):
    """A service could not start. The message is one line, with a remedy."""


class Restartable(Protocol):
    """One of the processes behind a service."""

    def start(self) -> None: ...

    def stop(self) -> None: ...


@dataclass(frozen=True)
class Service:
    """A server to test against: `open_store(service.url)` reaches it."""

    url: str = field(repr=False)
    description: str
    """What is running, such as "PostgreSQL 18.1, local process"."""
    environment: Mapping[str, str | None] = field(default_factory=dict, repr=False)
    """Variables that are set (or, for None, unset) while the service runs."""
    processes: Sequence[Restartable] = field(default=(), repr=False)
    """Empty unless the service runs as local processes."""
    durable: bool = True
    """Whether data survives `restart()`. Emulators and stand-ins keep theirs in memory."""

    def stop(self) -> None:
        """End the server abruptly, as a crash would. Its files and its address are kept."""
        if not self.processes:
            raise ServiceError(f"Only a local process can be stopped, not {self.description}.")
        for process in reversed(self.processes):
            process.stop()

    def restart(self) -> None:
        """Stop the server if it is running, start it at the same address, and wait for it."""
        self.stop()
        for process in self.processes:
            process.start()
