import asyncio
import copy
import json
from contextlib import contextmanager
from pathlib import Path

from google.adk.errors import StaleSessionError
from google.adk.sessions import InMemorySessionService

from sessionstore import SqliteSessionStore
from sessionstore.integrations.adk import AdkSessionService


@contextmanager
def adapter(directory):
    with SqliteSessionStore(Path(directory) / "sessions.db") as store:
        yield AdkSessionService(store)


class Memory(InMemorySessionService):
    """Sound. It persists nothing, and takes an outdated session's events."""

    def stored(self, session):
        return self.sessions[session.app_name][session.user_id][session.id]


class StoresPartials(Memory):
    async def append_event(self, session, event):
        return await super().append_event(session, event.model_copy(update={"partial": None}))


class StoresTempKeys(Memory):
    async def append_event(self, session, event):
        event = await super().append_event(session, event)
        temporary = {k: v for k, v in session.state.items() if k.startswith("temp:")}
        self.stored(session).state.update(temporary)
        return event


class MergesDeeply(Memory):
    async def append_event(self, session, event):
        delta = event.actions.state_delta
        for key, value in delta.items():
            if isinstance(value, dict) and isinstance(session.state.get(key), dict):
                delta[key] = session.state[key] | value
        return await super().append_event(session, event)


class SharesUserStateBetweenApps(Memory):
    async def create_session(self, *, app_name, **arguments):
        self.user_state[app_name] = next(iter(self.user_state.values()), {})
        return await super().create_session(app_name=app_name, **arguments)


class Upserts(Memory):
    async def create_session(self, *, state=None, session_id=None, **owner):
        await self.delete_session(session_id=session_id, **owner)
        return await super().create_session(state=state, session_id=session_id, **owner)


class ListsOnePage(Memory):
    async def list_sessions(self, **arguments):
        response = await super().list_sessions(**arguments)
        del response.sessions[100:]
        return response


class SortsByTime(Memory):
    async def append_event(self, session, event):
        event = await super().append_event(session, event)
        self.stored(session).events.sort(key=lambda stored: stored.timestamp)
        return event


class StaleByTime(Memory):
    async def append_event(self, session, event):
        if self.stored(session).last_update_time > session.last_update_time:
            raise StaleSessionError
        return await super().append_event(session, event)


class SavesTheCallersCopy(Memory):
    async def append_event(self, session, event):
        event = await super().append_event(session, event)
        self.stored(session).events = copy.deepcopy(session.events)
        return event


class WritesAppStateBack(Memory):
    async def append_event(self, session, event):
        state = copy.deepcopy(self.app_state)
        await asyncio.sleep(0)
        self.app_state = state
        return await super().append_event(session, event)


class ZeroIsNoLimit(Memory):
    async def get_session(self, *, config=None, **key):
        config = config if config and config.num_recent_events != 0 else None
        return await super().get_session(config=config, **key)


class DropsCompactions(Memory):
    async def append_event(self, session, event):
        event = await super().append_event(session, event)
        self.stored(session).events[-1].actions.compaction = None
        return event


class ForgetsIdleUsers(Memory):
    async def delete_session(self, *, session_id, **owner):
        await super().delete_session(session_id=session_id, **owner)
        if not (await self.list_sessions(**owner)).sessions:
            self.user_state.get(owner["app_name"], {}).pop(owner["user_id"], None)


class JoinsTheUserKey(Memory):
    def __init__(self):
        super().__init__()
        self.joined = {}

    async def create_session(self, *, app_name, user_id, **arguments):
        state = self.joined.setdefault(f"{app_name}:{user_id}", {})
        self.user_state.setdefault(app_name, {})[user_id] = state
        return await super().create_session(app_name=app_name, user_id=user_id, **arguments)


class CrashesOnUserState(Memory):
    async def get_user_state(self, *, app_name, user_id):
        return self.user_state.get(app_name).get(user_id, {})


class DropsARareField(Memory):
    async def append_event(self, session, event):
        event = await super().append_event(session, event)
        self.stored(session).events[-1].actions.requested_auth_configs = {}
        return event


class SavesTheCallersUserState(Memory):
    async def append_event(self, session, event):
        event = await super().append_event(session, event)
        if any(key.startswith("user:") for key in event.actions.state_delta):
            own = {k[5:]: v for k, v in session.state.items() if k.startswith("user:")}
            self.user_state[session.app_name][session.user_id] = own
        return event


class FiltersFromTheEnd(Memory):
    async def get_session(self, *, config=None, **key):
        if not config or config.after_timestamp is None:
            return await super().get_session(config=config, **key)
        session = await super().get_session(**key)
        older = [n for n, e in enumerate(session.events) if e.timestamp < config.after_timestamp]
        del session.events[: max(older, default=-1) + 1]
        return session


class HandsOutUserState(Memory):
    async def get_user_state(self, *, app_name, user_id):
        return dict(self.user_state.get(app_name, {}).get(user_id, {}))


class SkipsEventsWithOnlyADelta(Memory):
    async def append_event(self, session, event):
        event = await super().append_event(session, event)
        if event.actions.state_delta and not event.content:
            self.stored(session).events.pop()
        return event


class ChecksTheDeltaTooLate(Memory):
    async def append_event(self, session, event):
        event = await super().append_event(session, event)
        json.dumps(self.user_state)
        return event


class ListingEmptiesEvents(Memory):
    async def list_sessions(self, **arguments):
        response = await super().list_sessions(**arguments)
        for session in response.sessions:
            self.stored(session).events = []
        return response


FAULTS = {
    SkipsEventsWithOnlyADelta: "events::test_every_field_is_kept",
    ChecksTheDeltaTooLate: "state::test_failed_change",
    ListingEmptiesEvents: "sessions::test_listing",
    DropsARareField: "events::test_every_field_is_kept",
    SavesTheCallersUserState: "state::test_outdated_shared_keys",
    FiltersFromTheEnd: "events::test_order_when_the_clock_steps_back",
    HandsOutUserState: "state::test_user_state",
    CrashesOnUserState: "state::test_user_state",
    DropsCompactions: "events::test_every_field_is_kept",
    ForgetsIdleUsers: "state::test_scopes",
    JoinsTheUserKey: "sessions::test_joined_keys",
    StoresPartials: "events::test_partial_events",
    StoresTempKeys: "state::test_temp_keys",
    MergesDeeply: "state::test_deltas_are_shallow",
    SharesUserStateBetweenApps: "state::test_scopes",
    Upserts: "sessions::test_duplicate_id races::test_racing_creates",
    ListsOnePage: "sessions::test_listing",
    SortsByTime: "events::test_order_when_the_clock_steps_back",
    StaleByTime: "races::test_outdated_session_with_equal_timestamps",
    SavesTheCallersCopy: "races::test_outdated_session events::test_filters",
    WritesAppStateBack: "races::test_racing_deltas",
    ZeroIsNoLimit: "limit::test_limit_of_zero",
}
