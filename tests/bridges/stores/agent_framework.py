import asyncio
import copy
import json
import pickle
from collections import deque
from contextlib import contextmanager
from pathlib import Path

from agent_framework import AgentSession, HistoryProvider, Message, SessionStore

from sessionstore import SqliteSessionStore
from sessionstore.integrations.agent_framework import (
    AgentFrameworkHistory,
    AgentFrameworkSessionStore,
)
from tests.bridges.stores.load_save import Files


@contextmanager
def store_adapter(directory):
    with SqliteSessionStore(Path(directory) / "sessions.db") as store:
        yield AgentFrameworkSessionStore(store)


@contextmanager
def history_adapter(directory):
    with SqliteSessionStore(Path(directory) / "sessions.db") as store:
        yield AgentFrameworkHistory(store)


class JsonStore(SessionStore):
    """Sound. The last writer wins."""

    def __init__(self, directory):
        self.files = Files(directory)

    async def get(self, session_id):
        data = self.files.load(session_id)
        return AgentSession.from_dict(data) if data else None

    async def set(self, session_id, session):
        self.files.save(session_id, session.to_dict())

    async def delete(self, session_id):
        self.files.path(session_id).unlink(missing_ok=True)


class JsonHistory(HistoryProvider):
    """Sound. It persists nothing, and saves a message at a time."""

    def __init__(self, source_id):
        super().__init__(source_id)
        self.lines = {}

    async def get_messages(self, session_id, **kwargs):
        return [Message.from_dict(json.loads(line)) for line in self.lines.get(session_id, [])]

    async def save_messages(self, session_id, messages, **kwargs):
        for message in messages:
            await asyncio.sleep(0)
            self.lines.setdefault(session_id, []).append(json.dumps(message.to_dict()))


class LosesTypes(JsonStore):
    async def get(self, session_id):
        if session := await super().get(session_id):
            session.state = self.files.load(session_id)["state"]
        return session


class LosesServiceId(JsonStore):
    async def set(self, session_id, session):
        self.files.save(session_id, session.to_dict() | {"service_session_id": None})


class HandsOutItsOwn(SessionStore):
    async def get(self, session_id):
        return copy.copy(self._sessions.get(session_id))


class DropsRepeats(JsonHistory):
    async def save_messages(self, session_id, messages, **kwargs):
        known = [message.text for message in await self.get_messages(session_id)]
        await super().save_messages(session_id, [m for m in messages if m.text not in known])


class TextOnly(JsonHistory):
    async def save_messages(self, session_id, messages, **kwargs):
        await super().save_messages(session_id, [Message(m.role, [m.text]) for m in messages])


class WritesBack(JsonHistory):
    async def save_messages(self, session_id, messages, **kwargs):
        lines = self.lines.get(session_id, []) + [json.dumps(m.to_dict()) for m in messages]
        await asyncio.sleep(0)
        self.lines[session_id] = lines


class ServiceIdAsText(JsonStore):
    async def set(self, session_id, session):
        service_id = session.service_session_id and str(session.service_session_id)
        self.files.save(session_id, session.to_dict() | {"service_session_id": service_id})


class DropsSignatures(JsonHistory):
    async def get_messages(self, session_id, **kwargs):
        messages = await super().get_messages(session_id)
        for message in messages:
            for content in message.contents:
                content.protected_data = None
        return messages


class KeyedByMessageId(JsonHistory):
    async def save_messages(self, session_id, messages, **kwargs):
        known = {json.loads(line).get("message_id") for old in self.lines.values() for line in old}
        new = [m for m in messages if not m.message_id or m.message_id not in known]
        await super().save_messages(session_id, new)


class DequeInState(JsonHistory):
    async def get_messages(self, session_id, *, state, **kwargs):
        return list(state.get("messages", []))

    async def save_messages(self, session_id, messages, *, state, **kwargs):
        state.setdefault("messages", deque()).extend(messages)


class SkipsEmptyMessages(JsonHistory):
    async def save_messages(self, session_id, messages, **kwargs):
        await super().save_messages(session_id, [m for m in messages if m.contents])


class Pickles(SessionStore):
    """Sound. It loses what the framework leaves out of a pickle."""

    async def set(self, session_id, session):
        await super().set(session_id, pickle.loads(pickle.dumps(session)))


FAULTS = {
    SkipsEmptyMessages: "messages::test_typed_messages",
    ServiceIdAsText: "state::test_session_ids",
    DropsSignatures: "messages::test_typed_messages",
    KeyedByMessageId: "messages::test_message_ids_in_two_sessions",
    DequeInState: "messages::test_resumed_session",
    LosesTypes: "state::test_typed_state",
    LosesServiceId: "state::test_session_ids",
    HandsOutItsOwn: "atomicity::test_read_objects_are_copies state::test_sessions_are_independent",
    DropsRepeats: "basics::test_identical_turns",
    TextOnly: "messages::test_typed_messages",
    WritesBack: "races::test_lost_append",
}
