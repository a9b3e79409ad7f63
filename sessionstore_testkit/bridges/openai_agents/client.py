"""Many sessions behind one client, though each is an object of its own."""

from typing import Any

from sessionstore_testkit.harness.client import Client
from sessionstore_testkit.harness.compare import show
from sessionstore_testkit.harness.failures import require
from sessionstore_testkit.harness.instance import Instance
from sessionstore_testkit.harness.kit import Kit
from sessionstore_testkit.harness.remote import RemoteInstance
from sessionstore_testkit.transcripts.client import Chat, Transcripts
from sessionstore_testkit.transcripts.port import Entry, Port

Bench = Kit["Sessions"]

_OPEN_AT_ONCE = 16
"""More sessions than any rule uses together. Each may hold connections, so old ones are closed."""


class SessionPort(Port):
    """The session knows its own id, so the key is not used."""

    def fetch(self, key: str, last: int | None) -> Any:
        """Get the items."""
        return self.store.get_items() if last is None else self.store.get_items(limit=last)

    def put(self, key: str, messages: list[Any]) -> Any:
        """Add the items."""
        return self.store.add_items(messages)

    def delete(self, key: str) -> Any:
        """Clear the session."""
        return self.store.clear_session()

    def pop(self, key: str) -> Any:
        """Remove and give the newest item."""
        return self.store.pop_item()


class Sessions(Transcripts):
    """Builds a session object the first time that it is asked about an id."""

    reading = "get_items()"
    limiting = "get_items(limit={last})"
    writing = "add_items({messages})"
    deleting = "clear_session()"

    def __init__(self, kit: Kit[Any], instance: Instance, name: str) -> None:
        super().__init__(kit, instance, name)
        require(
            kit.subject.takes("session_id"),
            "it gives an OpenAI Agents session, but has no session_id parameter; add one",
        )
        self._sessions: dict[str, Client] = {}
        if isinstance(instance, RemoteInstance):
            self._keep(kit.options.get("session_id", ""), Client(kit, instance, name))

    def new_chat(self) -> Chat:
        """A new session, which is also the one that the next second process is built for."""
        chat = super().new_chat()
        self.kit.options["session_id"] = chat.id
        return chat

    def holder_of(self, chat_id: str) -> Client:
        """The object for one session."""
        if chat_id not in self._sessions:
            is_remote = isinstance(self.instance, RemoteInstance)
            if len(self._sessions) == (1 if is_remote else _OPEN_AT_ONCE):
                self._close_oldest()
            build = self.kit.remote if is_remote else self.kit.open
            self._keep(chat_id, build(session_id=chat_id))
        return self._sessions[chat_id]

    def pop(self, chat_id: str) -> Entry | None:
        """Remove and give the newest item."""
        popped: Entry | None = self.send(chat_id, "pop_item()", "write", "pop")
        return popped

    def close(self) -> None:
        """Close every session object."""
        while self._sessions:
            Client.close(self._sessions.popitem()[1])
        super().close()

    def _close_oldest(self) -> None:
        """Make room, which is no part of a failure's story."""
        first = len(self.kit.trace.steps)
        Client.close(self._sessions.pop(next(iter(self._sessions))))
        del self.kit.trace.steps[first : first + 1]

    def _keep(self, chat_id: str, session: Client) -> None:
        session.name = f"{self.name}[{show(chat_id)}]"
        self._sessions[chat_id] = session
