"""A session service as the rules see it."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from operator import methodcaller
from typing import Any, Literal

from sessionstore_testkit.bridges.adk.port import Key, event, is_a, text_of
from sessionstore_testkit.harness.compare import require_same, show
from sessionstore_testkit.harness.failures import StoreRaised, Violation, describe, refusal
from sessionstore_testkit.harness.instance import Call
from sessionstore_testkit.harness.kit import Kit
from sessionstore_testkit.transcripts.client import Transcripts

Bench = Kit["Service"]


def texts(session: Any) -> list[str | None]:
    """What a session's events say."""
    return list(map(text_of, session.events))


def require_error(action: Callable[[], object], name: str, situation: str) -> None:
    """Fail unless the call raises ADK's error of that name."""
    refused = refusal(action)
    if refused is None:
        raise Violation(f"{situation} raised nothing. It must raise {name}.")
    require_kind(refused, name, situation)


def require_kind(refused: StoreRaised, name: str, situation: str) -> None:
    """Fail unless this is ADK's error of that name."""
    if not is_a(refused.error, name):
        raise Violation(
            f"{situation} raised {describe(refused.error)}. Callers catch {name} by its type."
        )


def _show_session(session: Any) -> str:
    if not hasattr(session, "events"):
        return show(session)
    return f"Session(state={show(session.state)}, events={show(texts(session))})"


def _arguments(key: Sequence[object], **named: object) -> str:
    return ", ".join([*map(show, key), *(f"{name}={show(value)}" for name, value in named.items())])


class Service(Transcripts):
    """The shared rules keep to one app and one user. ADK's own rules name all three."""

    reading = "get_session({id}).events"
    limiting = "get_session({id}, num_recent_events={last}).events"
    writing = "append_event(<{id}, got or created just now>, each of {messages})"
    deleting = "delete_session({id})"

    def is_own_id(self, chat_id: str) -> bool:
        """ADK's services strip the white space around a session's id."""
        return chat_id == chat_id.strip()

    def key_of(self, chat_id: str) -> Key:
        """A session of this rule's app and user."""
        return Key(f"app{self.kit.suffix}", f"user{self.kit.suffix}", chat_id)

    def new_key(self) -> Key:
        """A session of a new app and user."""
        return Key(*map(self.kit.fresh, ("app", "user", "chat")))

    def beside(self, key: Key, **others: str) -> Key:
        """A new session of the same app and user, unless others are named."""
        return key._replace(session_id=self.kit.fresh("chat"), **others)

    def invoke(
        self, text: str, kind: Literal["read", "write"], action: Callable[[Any], Any]
    ) -> Any:
        """Do something with the service itself."""
        return self.call(text, kind, Call(lambda port: action(port.store)), _show_session)

    def create(self, key: Key, state: dict[str, Any] | None = None) -> Any:
        """Create a session. An empty `session_id` asks for a new one."""
        arguments = {name: value for name, value in key._asdict().items() if value}
        options = {} if state is None else {"state": state}
        text = f"create_session({_arguments(list(arguments.values()), **options)})"
        return self.invoke(text, "write", lambda it: it.create_session(**arguments, **options))

    def get(self, key: Key, **config: Any) -> Any:
        """The session, or None."""
        call = Call(methodcaller("get", key, **config))
        return self.call(f"get_session({_arguments(key, **config)})", "read", call, _show_session)

    def existing(self, key: Key, **config: Any) -> Any:
        """The session, which must be there."""
        if (session := self.get(key, **config)) is None:
            raise Violation(f"The session {show(key.session_id)} was created, but is not found.")
        return session

    def append(
        self,
        session: Any,
        text: str,
        delta: dict[str, Any] | None = None,
        called: str = "session",
        **fields: Any,
    ) -> Any:
        """Append an event through a session object, which failures show as `called`."""
        made = event(text, deepcopy(delta), **fields)
        shown = _arguments([text], **({"state_delta": delta} if delta else {}), **fields)
        call = Call(lambda port: port.store.append_event(session, made))
        return self.call(f"append_event({called}, Event({shown}))", "write", call, lambda _: "done")

    def change(self, key: Key, text: str, delta: dict[str, Any]) -> None:
        """Get the session afresh and append an event that changes the state, in any process."""
        shown = f"<{_arguments(key)}, got just now>, Event({_arguments([text], state_delta=delta)})"
        self.call(f"append_event({shown})", "write", Call(methodcaller("change", key, text, delta)))

    def remove(self, key: Key) -> None:
        """Delete a session."""
        self.call(f"delete_session({_arguments(key)})", "write", Call(methodcaller("delete", key)))

    def listed(self, app_name: str, user_id: str | None) -> list[Any]:
        """A user's sessions, or with None the whole app's."""
        arguments = {"app_name": app_name} | ({} if user_id is None else {"user_id": user_id})
        call = Call(lambda port: port.store.list_sessions(**arguments))
        text = f"list_sessions({_arguments(list(arguments.values()))})"
        response = self.call(text, "read", call, lambda got: show([s.id for s in got.sessions]))
        return list(response.sessions)

    def expect_state(self, key: Key, state: dict[str, Any], happened: str) -> None:
        """Fail unless the stored session has exactly this state."""
        require_same({"state": state}, {"state": dict(self.existing(key).state)}, happened)

    def expect_events(self, key: Key, said: list[str], happened: str, **config: Any) -> None:
        """Fail unless the stored session's events say exactly this."""
        require_same({"events": said}, {"events": texts(self.existing(key, **config))}, happened)
