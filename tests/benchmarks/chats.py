"""One turn through each interface: read the whole history, then add two messages.

A chat knows an interface, not a store, so that ours and a peer's run the very same code. Each
imports its framework itself, so that a cold process loads only one.
"""

import operator
import uuid
from datetime import UTC, datetime
from typing import Annotated, TypedDict

from sessionstore import SessionSnapshot, SessionState


class Chat:
    """`read` gives the history in the interface's own form, and `add` gets that back."""

    rewrites_history = False

    def __init__(self, store, session_id, bulk=None):
        """`bulk` is state that never changes, by the name of its field."""
        self.store, self.id, self.bulk = store, session_id, bulk or {}

    async def seed(self, turns):
        """Store earlier turns: one by one, unless that would take quadratic time."""
        if self.rewrites_history:
            turns = [[message for turn in turns for message in turn]]
        history = await self.read()
        for turn in turns:
            await self.add(history, turn)

    def texts(self, history):
        return [message["content"] for message in history]


class Append(Chat):
    async def read(self):
        return self.store.get_messages(self.id)

    async def add(self, history, new):
        self.store.append(self.id, new)


class AioAppend(Chat):
    async def read(self):
        return await self.store.aio.get_messages(self.id)

    async def add(self, history, new):
        await self.store.aio.append(self.id, new)


class Snapshots(Chat):
    async def seed(self, turns):
        await Append(self.store, self.id).seed(turns)
        if self.bulk:
            self.store.update_session(self.id, lambda state: state.model_copy(update=self.bulk))

    async def read(self):
        return self.store.get_snapshot(session_id=self.id)

    def new_id(self):
        return None

    async def add(self, latest, new):
        old = latest.state
        state = SessionState(
            messages=old.messages + new, custom=old.custom, artifacts=old.artifacts
        )
        snapshot = SessionSnapshot(session_id=self.id, parent_id=latest.snapshot_id, state=state)
        self.store.save_snapshot(self.new_id(), lambda _: snapshot)

    def texts(self, latest):
        return super().texts(latest.state.messages)


class NamedSnapshots(Snapshots):
    def new_id(self):
        return str(uuid.uuid4())


class OpenAI(Chat):
    def __init__(self, make_session, session_id, bulk=None):
        self.id, self.session = session_id, make_session(session_id)

    async def read(self):
        return await self.session.get_items()

    async def add(self, history, new):
        await self.session.add_items(new)


class Checkpoints(Chat):
    """A LangGraph saver alone, with one checkpoint a turn. A graph would write more."""

    rewrites_history = True

    def config(self):
        return {"configurable": {"thread_id": self.id, "checkpoint_ns": ""}}

    async def read(self):
        return self.store.get_tuple(self.config())

    def arguments(self, latest, new):
        from langgraph.checkpoint.base import empty_checkpoint

        values = latest.checkpoint["channel_values"] if latest else {}
        versions = latest.checkpoint["channel_versions"] if latest else {}
        changes = {"messages": values.get("messages", []) + new}
        if not latest:
            changes |= self.bulk
        bumped = {name: self.store.get_next_version(versions.get(name), None) for name in changes}
        checkpoint = empty_checkpoint()
        checkpoint.update(channel_values=values | changes, channel_versions=versions | bumped)
        return latest.config if latest else self.config(), checkpoint, {"source": "loop"}, bumped

    async def add(self, latest, new):
        self.store.put(*self.arguments(latest, new))

    def texts(self, latest):
        return super().texts(latest.checkpoint["channel_values"]["messages"])


class AsyncCheckpoints(Checkpoints):
    async def read(self):
        return await self.store.aget_tuple(self.config())

    async def add(self, latest, new):
        await self.store.aput(*self.arguments(latest, new))


class Graph(Chat):
    """A whole one-node LangGraph run, which reads and writes in one call."""

    rewrites_history = True

    def channel(self):
        return operator.add

    def __init__(self, store, session_id, bulk=None):
        from langgraph.graph import START, StateGraph

        state = TypedDict("State", {"messages": Annotated[list, self.channel()]})  # noqa: UP013
        builder = StateGraph(state).add_node("reply", lambda _: {"messages": self.reply})
        self.graph = builder.add_edge(START, "reply").compile(checkpointer=store)
        self.config = {"configurable": {"thread_id": session_id}}

    async def read(self):
        return None

    async def add(self, _, new):
        from langchain_core.messages import convert_to_messages

        new = convert_to_messages([message | {"id": uuid.uuid4().hex} for message in new])
        self.reply = new[-1:]
        self.graph.invoke({"messages": new[:-1]}, self.config)

    def texts(self, _):
        return [each.content for each in self.graph.get_state(self.config).values["messages"]]


class DeltaGraph(Graph):
    rewrites_history = False

    def channel(self):
        from langgraph.channels import DeltaChannel

        return DeltaChannel(lambda held, writes: held + [m for write in writes for m in write])


class Adk(Chat):
    async def read(self):
        names = {"app_name": "app", "user_id": "user", "session_id": self.id}
        return await self.store.get_session(**names) or await self.store.create_session(**names)

    async def add(self, session, new):
        from google.adk.events import Event
        from google.genai.types import Content, Part

        for message in new:
            content = Content(role=message["role"], parts=[Part(text=message["content"])])
            await self.store.append_event(session, Event(author=message["role"], content=content))

    def texts(self, session):
        return [event.content.parts[0].text for event in session.events]


class Genkit(Chat):
    rewrites_history = True

    async def read(self):
        return await self.store.get_snapshot(session_id=self.id)

    async def add(self, latest, new):
        from genkit import Message, Part
        from genkit.exp import agent

        roles = {"user": "user", "assistant": "model"}
        added = [
            Message(role=roles[m["role"]], content=[Part.from_text(m["content"])]) for m in new
        ]
        snapshot = agent.SessionSnapshot(
            snapshot_id=str(uuid.uuid4()),
            session_id=self.id,
            parent_id=latest and latest.snapshot_id,
            created_at=datetime.now(UTC).isoformat(),
            status="completed",
            state=agent.SessionState(messages=(latest.state.messages if latest else []) + added),
        )
        await self.store.save_snapshot(snapshot.snapshot_id, lambda _: snapshot)

    def texts(self, latest):
        return [
            m.model_dump(exclude_none=True)["content"][0]["text"] for m in latest.state.messages
        ]


class AgentFramework(Chat):
    async def read(self):
        return await self.store.get_messages(self.id)

    async def add(self, history, new):
        await self.store.save_messages(self.id, self.messages(new))

    def messages(self, new):
        from agent_framework import Message

        return [Message(m["role"], [m["content"]]) for m in new]

    def texts(self, history):
        return [message.text for message in history]


class AgentFrameworkSessions(AgentFramework):
    """A whole session, which holds its history where the framework's default provider puts it."""

    rewrites_history = True

    async def read(self):
        from agent_framework import AgentSession

        return await self.store.get(self.id) or AgentSession(session_id=self.id)

    async def add(self, session, new):
        session.state.setdefault("in_memory", {"messages": []})["messages"] += self.messages(new)
        await self.store.set(self.id, session)

    def texts(self, session):
        return super().texts(session.state["in_memory"]["messages"])
