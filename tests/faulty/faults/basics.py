"""Faults in plain reads and writes, and in a snapshot's lifecycle."""

import time
from datetime import UTC, datetime

from sessionstore import InvalidArgumentError, SessionState, SnapshotStatus
from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import Minimal


@caught_by("basics")
class AcceptsBothSelectors(Minimal):
    """Given both selectors, it quietly uses the snapshot id."""

    def check_selectors(self, snapshot_id, session_id):
        if snapshot_id is None:
            super().check_selectors(snapshot_id, session_id)


@caught_by("basics")
class AcceptsNoSelector(Minimal):
    """Given no selector, it answers None."""

    def check_selectors(self, snapshot_id, session_id):
        if snapshot_id is not None:
            super().check_selectors(snapshot_id, session_id)


@caught_by("basics")
class AbsentSessionRaises(Minimal):
    """An unknown session is an error instead of None."""

    def read_latest(self, tenant, session_id):
        return self.read(tenant, self.session(tenant, session_id).latest)


@caught_by("basics")
class ReturnsTheDraft(Minimal):
    """Save returns the mutator's snapshot with its id, but without the filled fields."""

    def result(self, tenant, draft, new):
        return draft.model_copy(update={"snapshot_id": new.snapshot_id}, deep=True)


@caught_by("basics")
class OwnIdWins(Minimal):
    """The snapshot's own id beats the id argument."""

    def choose_id(self, snapshot_id, draft):
        return draft.snapshot_id or snapshot_id or self.mint()


@caught_by("basics", "races")
class MintsFromTheClock(Minimal):
    """Minted ids are the time in seconds, so two in a row collide."""

    def mint(self):
        return f"snapshot-{int(time.time())}"


@caught_by("basics", "lifecycle")
class CreateOverwrites(Minimal):
    """A save with no id replaces the snapshot whose id the draft carries."""

    def refuse_existing(self, old):
        pass


@caught_by("basics")
class StampsCreatedAt(Minimal):
    """A given created_at is replaced by the server's time."""

    def fill(self, new):
        new.created_at = None
        super().fill(new)


@caught_by("basics")
class DefaultsToPending(Minimal):
    """A missing status becomes pending."""

    def fill(self, new):
        new.status = new.status or SnapshotStatus.PENDING
        super().fill(new)


@caught_by("basics")
class IgnoresStateSessionId(Minimal):
    """A session named only in the state is refused."""

    def choose_session(self, new):
        return super().choose_session(new.model_copy(update={"state": None}))


@caught_by("basics")
class StateSessionIdWins(Minimal):
    """The state's session id beats the snapshot's own."""

    def choose_session(self, new):
        return (new.state and new.state.session_id) or super().choose_session(new)


@caught_by("basics")
class InventsASession(Minimal):
    """A snapshot with no session goes into a default one."""

    def choose_session(self, new):
        return new.session_id or (new.state and new.state.session_id) or "default"


@caught_by("basics")
class NoHeartbeatColumn(Minimal):
    """heartbeat_at is not stored."""

    def to_document(self, snapshot):
        return snapshot.model_dump(by_alias=True, exclude={"heartbeat_at"})


@caught_by("basics", "values")
class DropsUnknownFields(Minimal):
    """Fields of the state that the model does not declare are lost."""

    def to_document(self, snapshot):
        unknown = set(snapshot.state.model_extra) if snapshot.state else set()
        return snapshot.model_dump(by_alias=True, exclude={"state": unknown})


@caught_by("basics", "branching")
class DropsTheOffset(Minimal):
    """Times lose their offset and are read as UTC (compare google/adk-python#5085)."""

    def fill(self, new):
        super().fill(new)
        new.created_at = new.created_at.replace(tzinfo=UTC)


@caught_by("basics", "branching")
class WholeSeconds(Minimal):
    """Times are kept to the second."""

    def fill(self, new):
        super().fill(new)
        new.created_at = new.created_at.replace(microsecond=0)


@caught_by("basics")
class ParentIsAForeignKey(Minimal):
    """A parent that is not stored is refused."""

    def write(self, tenant, new):
        if new.parent_id and self.header(tenant, new.parent_id) is None:
            raise InvalidArgumentError("no such parent")
        super().write(tenant, new)


@caught_by("basics")
class NoStateBecomesEmpty(Minimal):
    """No state reads back as an empty state."""

    def fill(self, new):
        super().fill(new)
        new.state = new.state or SessionState()


@caught_by("basics")
class EmptyStateBecomesNone(Minimal):
    """An empty state reads back as no state."""

    def fill(self, new):
        super().fill(new)
        if new.state == SessionState():
            new.state = None


@caught_by("basics", "values", "lifecycle")
class RewriteCannotClearAField(Minimal):
    """The upsert uses COALESCE, so a rewrite cannot clear `error` or `finish_reason`."""

    def keep_status(self, old, new):
        super().keep_status(old, new)
        new.error = new.error or old.error
        new.finish_reason = new.finish_reason or old.finish_reason


@caught_by("lifecycle")
class TerminalCanReopen(Minimal):
    """Only changes between terminal statuses are refused; going back to pending is not."""

    def keep_status(self, old, new):
        if new.status != SnapshotStatus.PENDING:
            super().keep_status(old, new)


@caught_by("lifecycle")
class FailedIsNotTerminal(Minimal):
    """The list of terminal statuses leaves out failed."""

    def keep_status(self, old, new):
        if old.status != SnapshotStatus.FAILED:
            super().keep_status(old, new)


@caught_by("lifecycle")
class DefaultStatusSkipsTheGuard(Minimal):
    """A rewrite with no status passes the guard, and then turns aborted into completed."""

    def keep_status(self, old, new):
        if new.status is not None:
            super().keep_status(old, new)


@caught_by("lifecycle")
class AbortingIsTerminal(Minimal):
    """Anything but pending counts as finished, so an abort never ends."""

    def keep_status(self, old, new):
        super().keep_status(old, new)
        if old.status == SnapshotStatus.ABORTING:
            new.status = old.status


@caught_by("lifecycle")
class TerminalIsFrozen(Minimal):
    """An aborted snapshot's state cannot be rewritten."""

    def keep_status(self, old, new):
        if old.status == SnapshotStatus.ABORTED:
            raise InvalidArgumentError("the snapshot is finished")
        super().keep_status(old, new)


@caught_by("lifecycle")
class MovesBetweenSessions(Minimal):
    """A rewrite may name another session."""

    def keep_session(self, old, new):
        new.session_id = new.session_id or old.session_id


@caught_by("lifecycle", "basics", "branching")
class RewriteRestampsCreatedAt(Minimal):
    """The upsert sets created_at again."""

    def keep_session(self, old, new):
        super().keep_session(old, new)
        new.created_at = datetime.now(UTC)


@caught_by("basics")
class RewriteInheritsTheStatus(Minimal):
    """A rewrite with no status leaves a pending snapshot pending."""

    def keep_status(self, old, new):
        new.status = new.status or old.status
        super().keep_status(old, new)


@caught_by("basics")
class HeartbeatOnlyMovesOn(Minimal):
    """The upsert keeps the greater heartbeat_at."""

    def keep_status(self, old, new):
        super().keep_status(old, new)
        if old.heartbeat_at and new.heartbeat_at:
            new.heartbeat_at = max(old.heartbeat_at, new.heartbeat_at)


@caught_by("basics")
class TimesEndIn2038(Minimal):
    """created_at is clamped to what 32 bits hold."""

    def fill(self, new):
        super().fill(new)
        new.created_at = min(new.created_at, datetime.fromtimestamp(2**31 - 1, UTC))


@caught_by("basics")
class UnknownFieldsAreMerged(Minimal):
    """A rewrite sets the fields that it has, and unsets none that the model does not declare."""

    def write(self, tenant, new):
        old = self.read(tenant, new.snapshot_id)
        kept = old.model_extra if old else {}
        super().write(tenant, new.model_copy(update=kept | new.model_extra))


@caught_by("basics")
class StripsTheRecordsOwnFields(Minimal):
    """Unknown fields that are named like the database's own are dropped."""

    def to_document(self, snapshot):
        document = super().to_document(snapshot)
        return {name: value for name, value in document.items() if name not in ("_id", "version")}


@caught_by("basics")
class OverwritesTheStatesSession(Minimal):
    """A state's `session_id` is made to agree with the snapshot's."""

    def fill(self, new):
        super().fill(new)
        if new.state and new.state.session_id:
            new.state = new.state.model_copy(update={"session_id": new.session_id})
