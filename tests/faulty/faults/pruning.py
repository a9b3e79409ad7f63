"""Pruning that takes too much or too little."""

from dataclasses import replace

from sessionstore import SnapshotStatus
from tests.faulty.faults.branching import ChildrenAreDeltas
from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import Full
from tests.faulty.sound.full import ANY


@caught_by("pruning")
class KeepsOneTooMany(Full):
    """N + 1 snapshots remain."""

    def kept(self, path):
        return super().kept(path) + 1


@caught_by("pruning")
class KeepsOneTooFew(Full):
    """N - 1 snapshots remain, when N is more than one."""

    def kept(self, path):
        needed = super().kept(path)
        whole = all(info.status == SnapshotStatus.COMPLETED for info in path)
        return max(1, needed - 1) if whole else needed


@caught_by("pruning")
class PrunesUnfinished(Full):
    """An old snapshot that is still aborting is pruned."""

    def may_prune(self, info):
        return info.status != SnapshotStatus.PENDING


@caught_by("pruning")
class PrunesTheLastGoodTurn(Full):
    """A run of failed turns pushes out the nearest completed ancestor."""

    def kept(self, path):
        return self.keep


@caught_by("pruning")
class PruningMakesALeaf(Full):
    """It skips an unfinished snapshot but takes its child, which leaves it a leaf."""

    def prunable(self, tenant, session):
        path = self.path(tenant, session)
        return [info.snapshot_id for info in path[self.kept(path) :] if self.may_prune(info)]


@caught_by("pruning")
class PrunesOtherBranches(Full):
    """Once the chain is too long, whatever is finished and off it goes too."""

    def prunable(self, tenant, session):
        old = list(super().prunable(tenant, session))
        path = {info.snapshot_id for info in self.path(tenant, session)}
        others = [id for id in session.parents if id not in path] if old else []
        return old + [id for id in others if self.may_prune(self.info(tenant, id))]


@caught_by("pruning")
class PrunesByTimestamp(Full):
    """The chain is ordered by created_at, so a clock that stepped back loses the wrong turn."""

    def path(self, tenant, session):
        latest, *rest = super().path(tenant, session)
        return [latest, *sorted(rest, key=lambda info: info.created_at, reverse=True)]


@caught_by("pruning")
class PrunesIntoAnotherSession(Full):
    """It follows parent links out of the session."""

    def prune(self, tenant, session, snapshot_id):
        parent = session.parents[snapshot_id]
        super().prune(tenant, session, snapshot_id)
        if parent and parent not in session.parents:
            self.remove(tenant, parent)


@caught_by("pruning")
class PruningBreaksDeltas(ChildrenAreDeltas, Full):
    """What remains was stored as changes to a parent that is gone."""


@caught_by("pruning")
class OnlyCreatesPrune(Full):
    """The rewrite that completes a turn prunes nothing."""

    def place(self, tenant, session, old, new, if_latest=ANY):
        self.is_exempt = self.exempts(old, if_latest)
        super().place(tenant, session, old, new, if_latest)

    def exempts(self, old, if_latest):
        return old is not None

    def prunable(self, tenant, session):
        return () if self.is_exempt else super().prunable(tenant, session)


@caught_by("pruning")
class ConditionalSavesDoNotPrune(OnlyCreatesPrune):
    """A conditional save has a path of its own, which prunes nothing."""

    def exempts(self, old, if_latest):
        return if_latest is not ANY


@caught_by("pruning")
class PrunesFromTheSavedSnapshot(Full):
    """The path that is kept starts at the snapshot just saved, which need not be the latest."""

    def write(self, tenant, new):
        self.saved = new.snapshot_id
        super().write(tenant, new)

    def path(self, tenant, session):
        return super().path(tenant, replace(session, latest=self.saved))


@caught_by("pruning")
class ClearsTheSurvivorsParent(Full):
    """ON DELETE SET NULL."""

    def read(self, tenant, snapshot_id):
        found = super().read(tenant, snapshot_id)
        if self.keep and found and not self.header(tenant, found.parent_id):
            found.parent_id = None
        return found
