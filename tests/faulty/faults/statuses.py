"""Faults that show for one status only."""

import threading

from sessionstore import SnapshotStatus
from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import Full, Minimal, Optimistic, Sqlite


@caught_by("races")
class AbortRequestSkipsTheCheck(Optimistic):
    """Setting `aborting` is urgent, so it is written over whatever came in between."""

    local = threading.local()

    def mutate(self, mutator, current):
        self.local.draft = mutator(current)
        return self.local.draft

    def is_unchanged(self, seen, now, attempt):
        return seen == now or self.local.draft.status == SnapshotStatus.ABORTING


@caught_by("shared")
class OpeningSettlesAborts(Sqlite):
    """A new instance takes a turn that was aborting when it started for aborted."""

    def __init__(self, directory):
        super().__init__(directory)
        for session_id in self.list_sessions():
            for info in self.list_snapshots(session_id):
                if info.status == SnapshotStatus.ABORTING:
                    self.save_snapshot(info.snapshot_id, self.aborted)

    def aborted(self, snapshot):
        return snapshot.model_copy(update={"status": SnapshotStatus.ABORTED})


@caught_by("delete")
class DeleteSparesTheAborting(Full):
    """A turn that is being aborted is left for its worker to remove."""

    def owned(self, tenant, session):
        infos = (self.info(tenant, id) for id in super().owned(tenant, session))
        return [info.snapshot_id for info in infos if info.status != SnapshotStatus.ABORTING]


@caught_by("single_branch")
class AbortingLeavesAreNotCounted(Full):
    """A leaf that is being aborted does not count as a branch."""

    def is_branched(self, tenant, session):
        statuses = [self.info(tenant, id).status for id in session.leaves()]
        return len(statuses) - statuses.count(SnapshotStatus.ABORTING) > 1


@caught_by("branching")
class CompletingPromotes(Minimal):
    """A leaf that completes becomes the latest, though a later one exists."""

    def place(self, tenant, session, old, new):
        super().place(tenant, session, old, new)
        completes = old and old.status != new.status == SnapshotStatus.COMPLETED
        if completes and new.snapshot_id in session.leaves():
            session.latest = new.snapshot_id


@caught_by("history")
class HistoryFollowsTheStatus(Full):
    """The listing's row is written again only when the status changes."""

    def write(self, tenant, new):
        super().write(tenant, new)
        row = self.table.load(key := ("row", tenant, new.snapshot_id))
        if row is None or row.status != new.status:
            self.table.dump(key, self.info(tenant, new.snapshot_id))

    def newest_first(self, infos):
        with self.table.transaction():
            rows = [self.table.load(("row", "global", info.snapshot_id)) for info in infos]
        return super().newest_first(rows)


@caught_by("lifecycle")
class GuardsOnlyTheLatest(Minimal):
    """The status is checked against a copy in the session's pointer, so only for the latest."""

    def keep_status(self, old, new):
        if self.session("global", old.session_id).latest == old.snapshot_id:
            super().keep_status(old, new)


@caught_by("races")
class EarlierTurnsSkipTheCheck(Optimistic):
    """A snapshot that has ended and has a child is taken to have no rival writers."""

    def version(self, tenant, snapshot_id):
        info = self.info(tenant, snapshot_id)
        is_past = info and snapshot_id not in self.session(tenant, info.session_id).leaves()
        return None if is_past and info.status.is_terminal else super().version(tenant, snapshot_id)
