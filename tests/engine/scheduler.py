"""Runs actors one driver step at a time, in a seeded order, with seeded faults.

A step is one record read or written, which is finer than any real driver's. At every step the
actor may crash. A write may also lose its reply, be lost itself, arrive late, or be sent twice.
"""

import random
import threading
from dataclasses import dataclass

from sessionstore import Driver, EngineStore, UnavailableError
from sessionstore.backends.memory import MemoryDriver


class Crash(BaseException):
    """The actor's process is gone."""


@dataclass
class Outcome:
    value: object = None
    error: BaseException | None = None

    @property
    def acknowledged(self):
        return self.error is None

    @property
    def in_doubt(self):
        return isinstance(self.error, Crash) or getattr(self.error, "may_have_landed", False)


class World:
    """One backend, and the actors that use it. Outside `run`, calls go straight through."""

    def __init__(self, seed, **options):
        self.random = random.Random(seed)
        self.backend = MemoryDriver()
        self.options = {"shard_size": 96, "timeout": 60} | options
        self.atomic = self.random.random() < 0.3
        self.fault_rate = self.random.choice([0, 0.02, 0.1])
        self._stickiness = self.random.choice([0, 0.6, 0.9])
        self._batons = {}
        self._idle = threading.Semaphore(0)

    def store(self, **options):
        """A new process's store, with its own cache."""
        return EngineStore(_SteppedDriver(self), **self.options | options)

    def run(self, *actors):
        outcomes = [self.spawn(actor) for actor in actors]
        current = None
        for _ in range(100_000):
            if not self._batons:
                return outcomes
            if current not in self._batons or self.random.random() >= self._stickiness:
                current = self.random.choice(list(self._batons))
            self._batons[current].release()
            assert self._idle.acquire(timeout=30), "an actor blocked outside the driver"
        raise AssertionError("the actors never finished")

    def spawn(self, actor):
        outcome, baton = Outcome(), threading.Semaphore(0)

        def main():
            baton.acquire()
            try:
                outcome.value = actor()
            except BaseException as error:
                outcome.error = error
            del self._batons[thread]
            self._idle.release()

        thread = threading.Thread(target=main, daemon=True)
        self._batons[thread] = baton
        thread.start()
        return outcome

    def step(self):
        """Let another actor run, and perhaps crash this one."""
        if baton := self._batons.get(threading.current_thread()):
            self._idle.release()
            baton.acquire()
            if self.random.random() < self.fault_rate / 8:
                raise Crash

    def fault(self):
        scheduled = threading.current_thread() in self._batons
        if scheduled and self.random.random() < self.fault_rate * 2:
            return self.random.choice(["lost reply", "lost request", "late request", "resent"])
        return None


class _SteppedDriver(Driver):
    def __init__(self, world):
        self._world = world
        self.atomic = world.atomic

    def read(self, keys):
        records = []
        for key in keys:
            self._world.step()
            records += self._world.backend.read([key])
        return records

    def write(self, ops):
        fault = self._world.fault()
        if fault == "late request":
            self._world.spawn(lambda: self._apply(ops))
        elif fault != "lost request":
            stamps = self._apply(ops)
            if fault is None:
                return stamps
            if fault == "resent":
                return self._apply(ops)
        raise UnavailableError(fault, may_have_landed=True)

    def _apply(self, ops):
        stamps = []
        for group in [ops] if self.atomic else [[op] for op in ops]:
            self._world.step()
            if (applied := self._world.backend.write(group)) is None:
                return None
            stamps += applied
        self._world.step()
        return stamps

    def scan(self, partition, start=""):
        self._world.step()
        return self._world.backend.scan(partition, start)

    def survey(self, start):
        self._world.step()
        return self._world.backend.survey(start)
