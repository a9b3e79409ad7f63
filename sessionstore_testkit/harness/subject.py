"""The store under test, for the length of a run: how to build it, and what it offers."""

import inspect
import shutil
import tempfile
import threading
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from sessionstore_testkit.harness.failures import StoreRaised, TargetError, Violation, describe
from sessionstore_testkit.harness.instance import Instance, LocalInstance
from sessionstore_testkit.harness.kit import Kit
from sessionstore_testkit.harness.loop import Loop
from sessionstore_testkit.harness.pace import Pace, Profile
from sessionstore_testkit.harness.remote import Nursery, RemoteInstance
from sessionstore_testkit.harness.suite import Bridge, Rule, Suite
from sessionstore_testkit.harness.supervise import supervise
from sessionstore_testkit.harness.target import POLL_INTERVAL, Target


class Subject:
    """A target that has been built once, to see that it can be and what it is."""

    def __init__(
        self,
        target: Target,
        profile: Profile,
        seed: int,
        timeout: float,
        choose_bridge: Callable[[Any], Bridge],
    ) -> None:
        self.target = target
        self.name = target.name
        self.profile = profile
        self.seed = seed
        self.pace = Pace(timeout)
        self.is_async = False
        self.is_singleton = False
        """Whether the target gives the same object every time."""
        self.sample: Any = None
        """A closed instance, adapted, for looking at its methods."""
        self.hung_groups: list[str] = []
        """The group of each rule that has unexpectedly hung."""
        self._choose_bridge = choose_bridge
        self.bridge = choose_bridge(target.factory)
        self._reasons: dict[str, str | None] = {}
        self._loops: dict[bool, Loop] = {}
        self._nursery: Nursery | None = None
        self._lock = threading.Lock()
        if violation := self.run(self._meet)[1]:
            self.close()
            raise TargetError(self._cannot_build(violation))

    @property
    def suite(self) -> Suite:
        """The rules that apply."""
        return self.bridge.suite

    @property
    def poll_interval(self) -> float:
        """How often the store may be polling: as it was told to, or else the usual default."""
        told = self.target.arguments.get("poll_interval", POLL_INTERVAL)
        return float(told) if self.takes("poll_interval") else 2.0

    def takes(self, option: str) -> bool:
        """Whether the target names one of the contract's constructor options."""
        return self.bridge.parameters.get(option, option) in self.target.parameters

    def why_not(self, feature: str) -> str | None:
        """Why the store lacks a capability or feature; None if it has it. Probed at first need."""
        if feature not in self._reasons:
            probe = {**self.suite.capabilities, **self.suite.features}[feature]
            self._reasons[feature] = self.bridge.lacks.get(feature) or probe(self)
        return self._reasons[feature]

    def why_skip(self, rule: Rule) -> str | None:
        """Why a rule does not apply to this store; None if it does."""
        reasons = ((need, self.why_not(need)) for need in self.suite.needs(rule))
        return next((f"{need}: {reason}" for need, reason in reasons if reason), None)

    def run(self, check: Callable[[Kit[Any]], object]) -> tuple[Kit[Any], Violation | None]:
        """Run a check on a fresh bench, under the deadline."""
        sandbox = Path(tempfile.mkdtemp(prefix="sessionstore-"))
        try:
            kit: Kit[Any] = Kit(self, sandbox)
            return kit, supervise(kit, check)
        finally:
            shutil.rmtree(sandbox, ignore_errors=True)

    def loop(self, second: bool = False) -> Loop:
        """One loop serves the whole run, as in an application; a second runs beside it."""
        with self._lock:
            if second not in self._loops:
                self._loops[second] = Loop()
            return self._loops[second]

    def open(self, options: Mapping[str, Any], second_loop: bool = False) -> LocalInstance:
        """Build an instance in this process."""
        loop = partial(self.loop, second_loop and not self.is_singleton)
        instance = LocalInstance(self._builder(options), self.bridge.adapt, loop, self.is_async)
        if self.is_singleton:
            instance.keep_open()
        return instance

    def open_remote(self, options: Mapping[str, Any]) -> RemoteInstance:
        """Build an instance in a new process."""
        job = partial(_open_there, self._builder(options), self.bridge.adapt, self.is_async)
        self._nursery = self._nursery or Nursery()
        return RemoteInstance(self._nursery, job)

    def recover_from_hang(self) -> None:
        """Leave behind whatever may be blocked. Later rules get new loops and processes."""
        self.pace.hangs += 1
        self.close(timeout=0)

    def close(self, timeout: float = 2.0) -> None:
        """Stop the loops and processes."""
        while self._loops:
            self._loops.popitem()[1].close(timeout)
        if self._nursery:
            self._nursery.close()
            self._nursery = None

    def _builder(self, options: Mapping[str, Any]) -> Callable[[], Any]:
        renamed = {self.bridge.parameters.get(key, key): value for key, value in options.items()}
        return self.target.builder(renamed, self.bridge.defaults)

    def _meet(self, kit: Kit[Any]) -> None:
        kit.allowance = 30
        first = kit.open().instance
        self.bridge = self._choose_bridge(type(first.store))
        methods = [getattr(first.store, name, None) for name in self.bridge.methods]
        if not all(map(callable, methods)):
            raise Violation(
                f"it gives a {type(first.store).__name__}, which lacks "
                f"{' or '.join(self.bridge.methods)}; name a store, or a factory of one"
            )
        self.sample = self.bridge.adapt(first.store)
        try:
            second = kit.open().instance
        except StoreRaised:
            pass  # It allows one instance at a time, so it is not shared.
        else:
            self.is_singleton = second.store is first.store
            if self.is_singleton:
                first.keep_open()
                second.keep_open()
        kit.clean_up()
        self.is_async = _is_async(methods[0])

    def _cannot_build(self, violation: Violation) -> str:
        if not isinstance(violation, StoreRaised):
            return self.target.redact(f"cannot build {self.target.spec}: {violation.happened}")
        cause = violation.error
        if isinstance(cause, TargetError):
            return str(cause)
        remedy = (
            "install what it needs"
            if isinstance(cause, ImportError)
            else "mend it, or pass what it needs with --sessionstore-arg KEY=VALUE"
        )
        return self.target.redact(f"cannot build {self.target.spec}: {describe(cause)}; {remedy}")


def _is_async(method: Any) -> bool:
    return inspect.iscoroutinefunction(method) or inspect.iscoroutinefunction(
        inspect.unwrap(method)
    )


def _open_there(build: Callable[[], Any], adapt: Callable[[Any], Any], is_async: bool) -> Instance:
    return LocalInstance(build, adapt, cache(Loop), is_async)
