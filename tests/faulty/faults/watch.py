"""Watchers that miss, disorder or outlive their events."""

import threading
import time
from contextlib import suppress

from sessionstore import SnapshotStatus
from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import Full, Sqlite
from tests.faulty.sound.watching import Polled, Pushed, Subscription


@caught_by("watch")
class NoFirstEvent(Full):
    """The current snapshot is not sent on subscribing."""

    class subscription(Pushed):
        def start(self):
            pass


@caught_by("watch")
class NothingIfAlreadyFinished(Full):
    """Subscribing to a finished snapshot sends nothing."""

    class subscription(Pushed):
        def is_news(self, snapshot):
            return super().is_news(snapshot) and bool(self.seen or not snapshot.status.is_terminal)


@caught_by("watch")
class CannotWatchAhead(Full):
    """Watching an id that does not exist yet ends at once."""

    class subscription(Pushed):
        def start(self):
            self.check()
            if self.seen is None:
                self.close()


@caught_by("watch")
class StopsAtAborting(Full):
    """Anything but pending is taken for the end, so aborted never follows aborting."""

    class subscription(Pushed):
        def is_news(self, snapshot):
            return self.seen in (None, SnapshotStatus.PENDING) and super().is_news(snapshot)


@caught_by("watch")
class FailureIsNotAnnounced(Full):
    """A change to failed notifies nobody."""

    def notify(self, saved):
        if saved.status != SnapshotStatus.FAILED:
            super().notify(saved)


@caught_by("watch")
class WatchesUpdatedAt(Sqlite):
    """The poller looks for a new updated_at, which a status change need not bring."""

    class subscription(Polled):
        stamp = ()

        def is_news(self, snapshot):
            before, self.stamp = self.stamp, snapshot.updated_at
            return before != self.stamp


@caught_by("watch")
class TrustsUpdatedAt(Sqlite):
    """The same, but it looks at the status of a snapshot that has no updated_at."""

    class subscription(Polled):
        stamp = ()

        def is_news(self, snapshot):
            before, self.stamp = self.stamp, snapshot.updated_at or snapshot.status
            return before != self.stamp


@caught_by("watch", "shared")
class HearsOnlyItsOwnInstance(Sqlite):
    """An abort written by another instance is missed."""

    subscription = Pushed
    notify = Full.notify


@caught_by("watch")
class SecondWatcherReplacesTheFirst(Full):
    """There is one slot an id."""

    def watchers_of(self, saved):
        return super().watchers_of(saved)[-1:]


@caught_by("watch")
class CloseEndsEveryWatcher(Full):
    """Closing one subscription closes all those on the same id."""

    class subscription(Pushed):
        def close(self):
            for watcher in self.store.watchers_of(self):
                Pushed.close(watcher)


@caught_by("watch")
class CloseDoesNothing(Full):
    """Events go on after close()."""

    class subscription(Pushed):
        def close(self):
            pass


@caught_by("watch")
class ExitDoesNotClose(Full):
    """Leaving the with block does not close the subscription."""

    class subscription(Pushed):
        def __exit__(self, *exc_info):
            pass


@caught_by("watch")
class OneMorePollAfterClose(Sqlite):
    """The poller checks for close() before its sleep, not after it."""

    class subscription(Polled):
        def poll(self):
            super().poll()
            for _ in range(60):  # However late the write comes on a busy machine.
                time.sleep(0.005)
                with suppress(Exception):
                    snapshot = self.store.current(self.tenant, self.snapshot_id)
                    if self.is_news(snapshot):
                        self.deliver(snapshot)
                        break


@caught_by("watch")
class HearsIdsWithTheSameStart(Full):
    """The channel is a pattern, so watching "a" also hears "ab"."""

    def notify(self, saved):
        super().notify(saved)
        for watcher in self.watchers:
            longer = saved.snapshot_id != watcher.snapshot_id and not watcher.closed.is_set()
            if longer and saved.snapshot_id.startswith(watcher.snapshot_id):
                watcher.deliver(saved.model_copy(deep=True))


@caught_by("watch")
class CallbackErrorReachesTheWriter(Full):
    """A callback's exception comes out of save_snapshot."""

    class subscription(Pushed):
        started = False

        def start(self):
            self.check()
            self.started = True

        def deliver(self, snapshot):
            (self.callback if self.started else super().deliver)(snapshot)


@caught_by("watch")
class CallbackErrorSkipsTheRest(CallbackErrorReachesTheWriter):
    """One try block surrounds all the callbacks."""

    def notify(self, saved):
        with suppress(Exception):
            super().notify(saved)


@caught_by("watch")
class FirstEventComesLate(Full):
    """The current snapshot is sent from a timer, and can arrive after a later status."""

    class subscription(Pushed):
        first = None

        def start(self):
            if first := self.store.current(self.tenant, self.snapshot_id):
                self.seen, self.first = first.status, first
                threading.Timer(0.3, self.send_first).start()

        def deliver(self, snapshot):
            super().deliver(snapshot)
            self.send_first()

        def send_first(self):
            with self.lock:
                first, self.first = self.first, None
                if first and not self.closed.is_set():
                    super().deliver(first)


@caught_by("watch")
class ReadsThenSubscribes(Full):
    """A change between the first event and the start of listening is missed."""

    def on_snapshot_state_change(self, snapshot_id, callback, *, context=None):
        watcher = Subscription(self, self.tenant(context), snapshot_id, callback)
        watcher.start()
        threading.Event().wait(0.002)
        self.watchers = [*self.watchers, watcher]
        return watcher


@caught_by("watch")
class EventsHaveNoState(Full):
    """The callback gets the metadata only."""

    class subscription(Pushed):
        def deliver(self, snapshot):
            super().deliver(snapshot.model_copy(update={"state": None}))


@caught_by("watch", "atomicity")
class AnnouncesBeforeTheCommit(Full):
    """Watchers hear of a status that the store then refuses."""

    def commit(self, tenant, snapshot_id, draft, **conditions):
        for watcher in self.watchers_of(draft):
            if not watcher.closed.is_set() and draft.status and watcher.seen:
                watcher.deliver(draft.model_copy(deep=True))
        return super().commit(tenant, snapshot_id, draft, **conditions)


@caught_by("watch")
class QueuedEventsOutliveClose(Full):
    """Events are sent in order from a queue, which close() does not empty."""

    class subscription(Pushed):
        sender = None

        def deliver(self, snapshot):
            self.sender = threading.Thread(target=self.send, args=[self.sender, snapshot])
            self.sender.start()

        def send(self, previous, snapshot):
            if previous:
                previous.join()
                self.closed.wait(0.2)  # However late close() comes on a busy machine.
                time.sleep(0.02)
            super().deliver(snapshot)


@caught_by("watch")
class FirstEventIsUnguarded(Full):
    """The first event has no try block, even when it is the writer that creates the snapshot."""

    class subscription(Pushed):
        def deliver(self, snapshot):
            self.deliver = super().deliver
            self.callback(snapshot)


@caught_by("watch")
class HeartbeatsAreUnguarded(Full):
    """A repeated status is sent by a path that has no try block."""

    def notify(self, saved):
        for watcher in self.watchers_of(saved):
            if watcher.seen == saved.status and not watcher.closed.is_set():
                watcher.callback(saved.model_copy(deep=True))
        super().notify(saved)


@caught_by("watch")
class ChannelNamesAreCut(Full):
    """It listens on the id's first 63 characters, as PostgreSQL does, and notifies all of it."""

    def watchers_of(self, saved):
        return [w for w in self.watchers if w.snapshot_id[:63] == saved.snapshot_id]


@caught_by("watch")
class GoesThroughTheLiveList(Full):
    """A subscription that closes meanwhile shifts the list, so the next watcher is passed over."""

    class subscription(Subscription):
        def close(self):
            self.closed.set()
            self.store.watchers.remove(self)

    def watchers_of(self, saved):
        return (w for w in self.watchers if w.snapshot_id == saved.snapshot_id)


@caught_by("watch")
class LongIdsShareAChannel(Full):
    """Only 63 bytes of an id fit in a channel's name, and the event carries the snapshot."""

    def notify(self, saved):
        for watcher in self.watchers:
            if watcher.snapshot_id[:63] == saved.snapshot_id[:63] and not watcher.closed.is_set():
                watcher.deliver(saved.model_copy(deep=True))
