import asyncio

from genkit import GenkitError
from genkit.exp.agent import InMemorySessionStore


class Polls(InMemorySessionStore):
    """Sound, as far as its stream goes."""

    last_statuses = ("completed", "failed", "aborted")

    def __init__(self, poll_interval):
        super().__init__()
        self.poll_interval = poll_interval

    async def on_snapshot_status_change(self, snapshot_id, *, context=None):
        async def statuses():
            while True:
                status = (await self.get_snapshot(snapshot_id=snapshot_id)).status
                yield status
                if status in self.last_statuses:
                    return
                await asyncio.sleep(self.poll_interval)

        return statuses()


class GoesOnAfterFailure(Polls):
    last_statuses = ("completed", "aborted")


class EndsWhileAborting(Polls):
    last_statuses = (*Polls.last_statuses, "aborting")


class Filters(InMemorySessionStore):
    async def save_snapshot(self, snapshot_id, fn, *, context=None):
        return await super().save_snapshot(snapshot_id, lambda current: self.filter(fn(current)))


class DropsPartMetadata(Filters):
    def filter(self, snapshot):
        for message in snapshot.state.messages:
            for part in message.content:
                part.metadata = None
        return snapshot


class RefusesAnEmptyParent(Filters):
    def filter(self, snapshot):
        if snapshot.parent_id == "":
            raise GenkitError(status="INVALID_ARGUMENT", message="The parent's id is empty.")
        return snapshot


FAULTS = {
    GoesOnAfterFailure: "runtime::test_stream_ends",
    EndsWhileAborting: "runtime::test_stream_ends",
    DropsPartMetadata: "runtime::test_typed_content",
    RefusesAnEmptyParent: "runtime::test_empty_parent_id",
}
