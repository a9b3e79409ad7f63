"""The wrong latest, and branches that touch each other."""

from datetime import UTC, datetime

from sessionstore import FailedPreconditionError, SnapshotStatus
from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import Full, Minimal


@caught_by("branching")
class LatestByTimeAlone(Minimal):
    """A child whose clock stepped back stays behind its parent."""

    def takes_over(self, new, latest):
        return new.created_at >= latest.created_at


@caught_by("branching")
class TieKeepsTheParent(Minimal):
    """A child with its parent's very instant stays behind (compare openai-agents-python#1900)."""

    def takes_over(self, new, latest):
        return new.created_at != latest.created_at and super().takes_over(new, latest)


@caught_by("branching")
class LatestByGreatestId(Minimal):
    """Among leaves, the greatest id wins (compare langchain-ai/langgraph#6821)."""

    def is_later(self, new, latest):
        return new.snapshot_id > latest.snapshot_id


@caught_by("branching")
class LatestByArrival(Minimal):
    """The last insert wins, even an older leaf on another branch."""

    def is_later(self, new, latest):
        return True


@caught_by("branching")
class ComparesTimesAsText(Minimal):
    """ISO strings are compared, whatever their offsets."""

    def is_later(self, new, latest):
        return new.created_at.isoformat() > latest.created_at.isoformat()


@caught_by("branching")
class ComparesWholeSeconds(Minimal):
    """The index holds whole seconds."""

    def is_later(self, new, latest):
        return int(new.created_at.timestamp()) > int(latest.created_at.timestamp())


@caught_by("branching")
class FailedIsNeverLatest(Minimal):
    """A failed leaf is passed over."""

    def takes_over(self, new, latest):
        return new.status != SnapshotStatus.FAILED and super().takes_over(new, latest)


@caught_by("branching")
class RewriteBecomesLatest(Minimal):
    """Rewriting another leaf moves the pointer to it."""

    def place(self, tenant, session, old, new):
        super().place(tenant, session, old, new)
        if old is not None and self.is_leaf(session, new):
            session.latest = new.snapshot_id


@caught_by("branching")
class UnstableTie(Minimal):
    """Tied leaves come back in turn, as from ORDER BY with no tie-breaker."""

    reads = 0

    def latest(self, tenant, session):
        instant = self.info(tenant, session.latest).created_at
        tied = sorted(id for id in session.leaves() if self.info(tenant, id).created_at == instant)
        self.reads += 1
        return tied[self.reads % len(tied)] if tied else session.latest


@caught_by("branching")
class ChildrenAreDeltas(Minimal):
    """A child stores only its new messages, so rewriting the parent changes the child."""

    def write(self, tenant, new):
        parent = new.parent_id and self.read(tenant, new.parent_id)
        inherited = parent.state.messages if parent and parent.state and new.state else []
        is_delta = bool(inherited) and repr(new.state.messages[: len(inherited)]) == repr(inherited)
        if is_delta:
            new = new.model_copy(deep=True)
            del new.state.messages[: len(inherited)]
        self.table.dump(("is delta", new.snapshot_id), is_delta)
        super().write(tenant, new)

    def read(self, tenant, snapshot_id):
        found = super().read(tenant, snapshot_id)
        if found and self.table.load(("is delta", snapshot_id)):
            parent = self.read(tenant, found.parent_id)
            found.state.messages[:0] = parent.state.messages if parent.state else []
        return found


@caught_by("branching")
class SiblingsShareABlob(Minimal):
    """State is filed by parent, so a sibling gets the first one's (compare langgraphjs#1812)."""

    def write(self, tenant, new):
        key = ("blob", new.session_id, new.parent_id)
        if new.parent_id and self.header(tenant, new.snapshot_id) is None:
            new.state = self.table.load(key) or new.state
            self.table.dump(key, new.state)
        super().write(tenant, new)


@caught_by("single_branch")
class BranchesAreAccepted(Full):
    """The option is taken and ignored."""

    def is_branched(self, tenant, session):
        return False


@caught_by("single_branch")
class SecondRootIsNoBranch(Full):
    """Only two children of one parent count as a branch."""

    def is_branched(self, tenant, session):
        parents = [parent for parent in session.parents.values() if parent]
        return len(set(parents)) < len(parents)


@caught_by("single_branch")
class ChainCountsAsBranched(Full):
    """Snapshots are counted instead of leaves, once there are more than two."""

    def is_branched(self, tenant, session):
        return len(session.parents) > 2 or super().is_branched(tenant, session)


@caught_by("single_branch")
class BranchBlocksReadsById(Full):
    """A branched session cannot be read by id either."""

    def get_snapshot(self, **selector):
        found = super().get_snapshot(**selector)
        if found and self.single_branch:
            super().get_snapshot(session_id=found.session_id, context=selector.get("context"))
        return found


@caught_by("single_branch")
class BranchedLooksAbsent(Full):
    """A branched session gives None instead of an error."""

    def read_latest(self, tenant, session_id):
        try:
            return super().read_latest(tenant, session_id)
        except FailedPreconditionError:
            return None


@caught_by("branching")
class NoStateNoTakeOver(Minimal):
    """A snapshot with no state is taken for a placeholder, which cannot be the latest."""

    def takes_over(self, new, latest):
        return new.state is not None and super().takes_over(new, latest)


@caught_by("branching")
class OrphansNeverTakeOver(Minimal):
    """A later leaf is passed over while its parent is missing."""

    def is_later(self, new, latest):
        is_rooted = not new.parent_id or self.header("global", new.parent_id)
        return is_rooted and super().is_later(new, latest)


@caught_by("branching")
class ComparesSecondsWithoutDays(Minimal):
    """`timedelta.seconds` stands in for `total_seconds()`."""

    def is_later(self, new, latest):
        gap = new.created_at - latest.created_at
        return gap.days >= 0 and bool(gap.seconds or gap.microseconds)


@caught_by("branching")
class CutsTimesOffAtThePresent(Minimal):
    """A time in the future counts as now, but only for the newcomer."""

    def is_later(self, new, latest):
        return min(new.created_at, datetime.now(UTC)) > latest.created_at
