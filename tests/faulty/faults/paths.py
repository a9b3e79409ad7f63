"""Capabilities that work on the usual path, but not for some kind of save or second instance."""

import pickle
import time

from sessionstore import ConflictError
from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import Full, Minimal, Sqlite
from tests.faulty.sound.full import ANY
from tests.faulty.sound.variants import Retrying


@caught_by("atomicity")
class UnknownFieldsAreShared(Minimal):
    """The declared fields are encoded, but the others are kept as the objects that they are."""

    def __init__(self):
        super().__init__()
        self.extras = {}

    def write(self, tenant, new):
        super().write(tenant, new)
        self.extras[new.snapshot_id] = dict(new.model_extra)

    def read(self, tenant, snapshot_id):
        found = super().read(tenant, snapshot_id)
        return found and found.model_copy(update=self.extras[snapshot_id])


@caught_by("atomicity")
class CreatingCannotBeDeclined(Minimal):
    """With no id argument, the mutator is taken to give a snapshot."""

    def save(self, tenant, snapshot_id, mutator):
        if snapshot_id is None:
            return super().save(tenant, None, lambda _: mutator(None).model_copy())
        return super().save(tenant, snapshot_id, mutator)


@caught_by("watch")
class NotifiesByTheIdArgument(Full):
    """A snapshot that is saved under its own id is announced under None."""

    def save_snapshot(self, snapshot_id, mutator, *, context=None, if_latest=ANY):
        saved = self.save(self.tenant(context), snapshot_id, mutator, if_latest=if_latest)
        if saved and self.announces(snapshot_id, if_latest):
            self.notify(saved)
        return saved

    def announces(self, snapshot_id, if_latest):
        return snapshot_id is not None


@caught_by("watch")
class ConditionalSavesAreSilent(NotifiesByTheIdArgument):
    """A conditional save has a path of its own, which tells no watcher."""

    def announces(self, snapshot_id, if_latest):
        return if_latest is ANY


@caught_by("conditional")
class ConditionNeedsAnIdArgument(Full):
    """A save with no id argument has a path of its own, which ignores the condition."""

    def save(self, tenant, snapshot_id, mutator, if_latest):
        return super().save(
            tenant, snapshot_id, mutator, if_latest=if_latest if snapshot_id else ANY
        )


@caught_by("conditional")
class ConditionIsCheckedBeforeTheDefaults(Full):
    """A session that is named only in the state is taken to be empty."""

    def commit(self, tenant, snapshot_id, draft, if_latest):
        if draft.session_id is None and if_latest is not ANY:
            if if_latest is not None:
                raise ConflictError("the session has moved on")
            if_latest = ANY
        return super().commit(tenant, snapshot_id, draft, if_latest=if_latest)


@caught_by("conditional")
class OnlyConditionalSavesConflict(Retrying, Full):
    """The latest is read before the mutator, and only other conditional saves are noticed later."""

    def save(self, tenant, snapshot_id, mutator, if_latest):
        with self.table.transaction():
            before = dict(self.table.rows)
        return super().save(tenant, snapshot_id, mutator, if_latest=if_latest, before=before)

    def place(self, tenant, session, old, new, if_latest, before):
        if if_latest is not ANY:
            key, turn = self.session_key(tenant, session.id), ("turn", tenant, session.id)
            if before.get(key) and before.get(turn) == self.table.get(turn):
                session.latest = pickle.loads(before[key]).latest
            self.table.dump(turn, new.snapshot_id)
        super().place(tenant, session, old, new, if_latest)


@caught_by("delete")
class ConditionOutlivesTheSession(Full):
    """`if_latest` is compared with a record of its own, which deleting leaves behind."""

    def write_session(self, tenant, session):
        super().write_session(tenant, session)
        self.table.dump(("head", session.id), session.latest)

    def check_latest(self, session, old, if_latest):
        if self.table.load(("head", session.id)) != if_latest:
            raise ConflictError("the session has moved on")


@caught_by("single_branch")
class PruningHidesABranch(Full):
    """A leaf whose parent has been pruned is no longer counted."""

    def prune(self, tenant, session, snapshot_id):
        super().prune(tenant, session, snapshot_id)
        session.pruned = {snapshot_id, *getattr(session, "pruned", ())}

    def is_branched(self, tenant, session):
        pruned = getattr(session, "pruned", ())
        return sum(session.parents[leaf] not in pruned for leaf in session.leaves()) > 1


@caught_by("pruning")
class EachInstanceCountsItsOwn(Sqlite):
    """An instance that has met a session prunes only the turns that it wrote or found then."""

    def prunable(self, tenant, session):
        known = vars(self).setdefault("known", {}).setdefault(session.id, set(session.parents))
        known.add(session.latest)
        return [id for id in super().prunable(tenant, session) if id in known]


@caught_by("ttl")
class EachInstanceHasItsOwnTimers(Sqlite):
    """An instance expires a session by its own last write, though another has written since."""

    def touch(self, session):
        super().touch(session)
        vars(self).setdefault("timers", {})[session.id] = time.time()

    def is_expired(self, session):
        session.written_at = vars(self).get("timers", {}).get(session.id, session.written_at)
        return super().is_expired(session)


@caught_by("ttl")
class OnlyTheWriterExpires(EachInstanceHasItsOwnTimers):
    """Times of writing are kept in memory, so for any other instance a session lasts for ever."""

    def is_expired(self, session):
        return session.id in vars(self).get("timers", {}) and Sqlite.is_expired(self, session)


@caught_by("basics")
class MintedIdIsNotTheLatest(Minimal):
    """The session's pointer is set from the draft, before its id is minted."""

    def result(self, tenant, draft, new):
        if draft.snapshot_id is None and self.was_minted:
            session = self.session(tenant, new.session_id)
            session.latest = None
            self.write_session(tenant, session)
        return super().result(tenant, draft, new)

    def choose_id(self, snapshot_id, draft):
        self.was_minted = snapshot_id is None
        return super().choose_id(snapshot_id, draft)


@caught_by("tenants")
class CreatingDropsTheContext(Full):
    """A save with no id argument goes to the default tenant."""

    def save_snapshot(self, snapshot_id, mutator, *, context=None, if_latest=ANY):
        context = context if snapshot_id else None
        return super().save_snapshot(snapshot_id, mutator, context=context, if_latest=if_latest)


@caught_by("ttl")
class ConditionSeesTheExpired(ConditionOutlivesTheSession):
    """Deleting removes the record that `if_latest` is compared with, but expiry does not."""

    def delete_session(self, session_id, *, context=None):
        with self.table.transaction():
            self.table.put(("head", session_id), None)
            super().delete_session(session_id, context=context)


@caught_by("ttl")
class DeletingLeavesTheTimer(Full):
    """A deleted session's timer still fires, and takes a new session of the same id."""

    def delete_session(self, session_id, *, context=None):
        with self.table.transaction():
            if session := self.session(self.tenant(context), session_id):
                self.table.dump(("timer", session_id), session)
            super().delete_session(session_id, context=context)

    def is_expired(self, session):
        return super().is_expired(self.table.load(("timer", session.id)) or session)
