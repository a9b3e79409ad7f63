"""Firestore's change signal: every watched document on one Listen stream."""

import contextlib
import itertools
import queue
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import grpc
from google.cloud.firestore_v1.types import ListenRequest, Target

from sessionstore.backends.firestore.fork import using_grpc
from sessionstore.core.signals import Emit, Signals
from sessionstore.engine.driver import Key

_IDLE_CHECK = 0.5


class Listener:
    """Adds and removes the stream's targets as subscribers come and go.

    The SDK's `on_snapshot` takes a stream and a thread for each document, and a connection has
    room for only so many streams before ordinary requests queue behind them.
    """

    def __init__(
        self,
        open_stream: Callable[[Iterator[ListenRequest]], Any],
        database: str,
        name: Callable[[Key], str],
    ) -> None:
        self._open_stream = open_stream
        self._database = database
        self._name = name
        self._signals = Signals(self._listen)
        self._changed = threading.Condition()
        self._wanted: Counter[Key] = Counter()

    def subscribe(self, key: Key, wake: Callable[[], None]) -> Callable[[], None]:
        """Implement `Driver.subscribe`."""
        self._count(key, 1)
        unsubscribe = self._signals.subscribe(key.partition, wake)
        once = threading.Lock()

        def cancel() -> None:
            if once.acquire(blocking=False):
                unsubscribe()
                self._count(key, -1)

        return cancel

    def _count(self, key: Key, change: int) -> None:
        with self._changed:
            self._wanted += Counter({key: change})  # In-place addition drops zero counts.
            self._changed.notify_all()

    def _listen(self, emit: Emit, stop: threading.Event) -> None:
        forking = threading.Event()

        def interrupt() -> None:
            with self._changed:
                forking.set()
                self._changed.notify_all()

        with using_grpc(interrupt):
            self._stream(emit, lambda: stop.is_set() or forking.is_set())

    def _stream(self, emit: Emit, done: Callable[[], bool]) -> None:
        requests: queue.SimpleQueue[ListenRequest | None] = queue.SimpleQueue()
        stream = self._open_stream(iter(requests.get, None))
        targets: dict[int, Key] = {}
        receiver = threading.Thread(
            target=_receive, args=(stream, targets, emit), name="sessionstore-listen", daemon=True
        )
        receiver.start()
        ids = itertools.count(1)
        try:
            with self._changed:
                while receiver.is_alive() and not done():
                    for request in self._catch_up(targets, ids):
                        requests.put(request)
                    self._changed.wait(_IDLE_CHECK)
        finally:
            stream.cancel()
            requests.put(None)
            receiver.join()

    def _catch_up(self, targets: dict[int, Key], ids: Iterator[int]) -> Iterator[ListenRequest]:
        for number, key in list(targets.items()):
            if key not in self._wanted:
                del targets[number]
                yield ListenRequest(database=self._database, remove_target=number)
        for key in self._wanted.keys() - targets.values():
            number = next(ids)
            targets[number] = key
            target = Target(documents={"documents": [self._name(key)]}, target_id=number)
            yield ListenRequest(database=self._database, add_target=target)


def _receive(stream: Any, targets: dict[int, Key], emit: Emit) -> None:
    """Wake the subscribers of each target that a response names, until the stream ends."""
    with contextlib.suppress(grpc.RpcError):
        for response in stream:
            for number in (
                *response.target_change.target_ids,
                *response.document_change.target_ids,
            ):
                if key := targets.get(number):
                    emit(key.partition)
