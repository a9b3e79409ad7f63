"""A session service's calls, made beside it."""

from typing import Any, NamedTuple

from sessionstore import ConflictError
from sessionstore_testkit.transcripts.port import Entry, Port


class Key(NamedTuple):
    """What names a session."""

    app_name: str
    user_id: str
    session_id: str


class StaleSessionError(ConflictError):
    """Stands for ADK's error of this name, which also means that nothing was written."""


def is_a(error: BaseException, name: str) -> bool:
    """Whether an error is one of ADK's. It goes by name, as their modules vary with the version."""
    return any(kind.__name__ == name for kind in type(error).__mro__)


def event(text: str, delta: dict[str, Any] | None = None, role: str = "user", **more: Any) -> Any:
    """An `Event` that says something, and perhaps changes the state."""
    from google.adk.events import Event, EventActions

    content = {"role": "user" if role == "user" else "model", "parts": [{"text": text}]}
    fields: dict[str, Any] = {"author": role, "invocation_id": "turn", "content": content}
    fields["actions"] = EventActions(state_delta=delta or {})
    return Event(**fields | more)


def text_of(stored: Any) -> str | None:
    """What an event says."""
    parts = stored.content and stored.content.parts
    return parts[0].text if parts else None


class ServicePort(Port):
    """Each write gets the session afresh, as a runner does at the start of a turn."""

    @property
    def has_batches(self) -> bool:
        """Whether it overrides `append_events`, which must then be all or nothing."""
        method = getattr(self.store, "append_events", None)
        return method is not None and not method.__qualname__.startswith("BaseSessionService.")

    def get(self, key: Key, **config: Any) -> Any:
        """The `Session`, or None."""
        from google.adk.sessions.base_session_service import GetSessionConfig

        options = {"config": GetSessionConfig(**config)} if config else {}
        return self.store.get_session(**key._asdict(), **options)

    async def fetch(self, key: Key, last: int | None) -> Any:
        """Get the events."""
        session = await (self.get(key) if last is None else self.get(key, num_recent_events=last))
        return [] if session is None else session.events

    async def put(self, key: Key, messages: list[Any]) -> None:
        """Append the events, to a session that is created if need be."""
        session = await self.get(key) or await self._create(key)
        try:
            if len(messages) != 1 and self.has_batches:
                await self.store.append_events(session, messages)
            else:
                for message in messages:
                    await self.store.append_event(session, message)
        except Exception as error:
            if is_a(error, "StaleSessionError"):
                raise StaleSessionError(str(error)) from None
            raise

    def change(self, key: Key, text: str, delta: dict[str, Any]) -> Any:
        """Append an event that changes the state."""
        return self.put(key, [event(text, delta)])

    def delete(self, key: Key) -> Any:
        """Delete the session."""
        return self.store.delete_session(**key._asdict())

    def encode(self, entry: Entry) -> Any:
        """An event. The entry's data is a tool's response."""
        from google.genai.types import Part

        made = event(entry["content"], role=entry["role"])
        if "data" in entry:
            response = Part.from_function_response(name="tool", response={"data": entry["data"]})
            made.content.parts.append(response)
        return made

    def decode(self, message: Any) -> Entry:
        """The entry for an event."""
        responses = [found.response or {} for found in message.get_function_responses()]
        return {"role": message.author, "content": text_of(message), **next(iter(responses), {})}

    def serialise(self, message: Any) -> Any:
        """An event after a trip through JSON."""
        return type(message).model_validate_json(message.model_dump_json(exclude_none=True))

    async def _create(self, key: Key) -> Any:
        try:
            return await self.store.create_session(**key._asdict())
        except Exception as error:
            if is_a(error, "AlreadyExistsError") and (session := await self.get(key)):
                return session
            raise
