"""Kills a writer in a second process: after each I/O step of one write, and mid-stream."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from sessionstore_testkit.harness.client import Client
from sessionstore_testkit.harness.failures import Killed
from sessionstore_testkit.harness.histories import History, Log
from sessionstore_testkit.harness.kit import Kit
from sessionstore_testkit.harness.remote import RemoteInstance

C = TypeVar("C", bound=Client)

_LEASE = 1.5
"""How many extra timeouts a dead writer's lock is given to expire."""

Scenario = tuple[Callable[[C], object], Callable[[C], object]]
"""A write to interrupt, and what to check afterwards through a new instance."""


def kill_at_each_step(kit: Kit[C], prepare: Callable[[], Scenario[C]]) -> None:
    """Kill a fresh scenario's write after each of its I/O steps, as far as time allows."""
    kit.allowance = _LEASE * kit.pace.timeout

    patience = time.monotonic() + 5 * kit.profile.seconds  # Each kill may cost a whole lease.

    def attempt(step: int) -> int:
        kit.trace.restart()
        write, check = prepare()
        doomed, taken = kit.remote(), 0
        with suppress(Killed):
            _process(doomed).die_at_step(step)
            write(doomed)
            taken = _process(doomed).steps_taken()
        doomed.close()
        survivor = kit.open("reopened")
        check(survivor)
        survivor.close()
        return taken

    steps = range(attempt(step=-1), 0, -1)  # Writes come last, so start from the end.
    for step in kit.while_time_lasts(steps, at_least=16, share=0.6):
        attempt(step)
        if time.monotonic() > patience:
            return


def kill_mid_stream(kit: Kit[C], new_log: Callable[[], Callable[[C], Log]]) -> None:
    """Kill a process that appends without pause, and check that what it was promised is there."""
    kit.allowance = _LEASE * kit.pace.timeout
    for _ in kit.cases(kit.while_time_lasts(range(2 * kit.profile.rounds))):
        log, history, doomed = new_log(), History(kit), kit.remote()
        history.append(log(doomed).append)
        with suppress(Killed):
            _process(doomed).die_in(kit.random.uniform(0.2, 1) * kit.pace.moment)
            while True:
                history.append(log(doomed).append)
        survivor = kit.open("reopened")
        history.check(log(survivor))
        history.append(log(survivor).append)
        history.check(log(survivor))
        survivor.close()


def _process(client: Client) -> RemoteInstance:
    instance: Any = client.instance
    assert isinstance(instance, RemoteInstance)
    return instance
