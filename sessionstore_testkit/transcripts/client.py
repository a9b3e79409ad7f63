"""Message histories as the rules see them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from operator import methodcaller
from typing import Any, ClassVar, Literal

from sessionstore_testkit.harness.client import Client
from sessionstore_testkit.harness.compare import require_same, show
from sessionstore_testkit.harness.instance import Call
from sessionstore_testkit.harness.kit import Kit
from sessionstore_testkit.harness.loop import Cancellation
from sessionstore_testkit.transcripts.gaps import HOLD
from sessionstore_testkit.transcripts.port import Entry

Bench = Kit["Transcripts"]

LONG_BATCH = 130
"""More messages than a database's usual batch or page."""


def entry(content: str, role: str = "user", **more: Any) -> Entry:
    """A message."""
    return {"role": role, "content": content, **more}


def turns(kit: Kit[Any], count: int) -> list[Entry]:
    """Messages that are all different, and whose order no sorting would restore."""
    numbers = [kit.tick("message") for _ in range(count)]
    return [entry(f"{'mzb'[n % 3]}{n}", "user" if n % 2 else "assistant") for n in numbers]


def brief(entries: Any) -> str:
    """Messages, each as just its text if it has nothing else of note."""

    def short(item: Any) -> Any:
        is_plain = isinstance(item, dict) and item.keys() == {"role", "content"}
        return item["content"] if is_plain else item

    return show(list(map(short, entries)) if isinstance(entries, list) else entries)


@dataclass
class Chat:
    """A conversation's id, and the messages that it should hold."""

    id: str
    entries: list[Entry] = field(default_factory=list)


class Transcripts(Client):
    """One instance of a store. A protocol's subclass says how its calls are spelt."""

    reading: ClassVar[str]
    writing: ClassVar[str]
    deleting: ClassVar[str]
    limiting: ClassVar[str] = ""
    """Formats of the protocol's calls, with `{id}`, `{messages}` and `{last}`."""
    editing: ClassVar[str] = (
        "the caller then empties every list and dict in what it {}, and adds a message"
    )

    def call(
        self,
        text: str,
        kind: Literal["read", "write"],
        call: Call,
        show_result: Callable[[Any], str] = show,
    ) -> Any:
        """Make a call. If this racer is being held, the call may stop in one of its gaps."""
        if hold := HOLD.get():
            call = replace(call, action=partial(hold.perform, call.action))
        return super().call(text, kind, call, show_result)

    def new_chat(self) -> Chat:
        """A conversation that no store has seen."""
        return Chat(self.kit.fresh("chat"))

    def is_own_id(self, chat_id: str) -> bool:
        """Whether the protocol takes this string as it is, and not as a spelling of another id."""
        return True

    def key_of(self, chat_id: str) -> object:
        """What the port knows a conversation by."""
        return chat_id

    def holder_of(self, chat_id: str) -> Client:
        """The instance that serves a conversation."""
        return self

    def send(
        self,
        chat_id: str,
        text: str,
        kind: Literal["read", "write"],
        method: str,
        *arguments: Any,
        cancellation: Cancellation | None = None,
    ) -> Any:
        """Call a method of the port, for one conversation."""
        action = methodcaller(method, self.key_of(chat_id), *arguments)
        call = Call(action, cancellation=cancellation)
        return self.holder_of(chat_id).call(text, kind, call, brief)

    def read(self, chat_id: str, last: int | None = None, edit: bool = False) -> list[Entry]:
        """The messages, or the last few; none if the conversation is absent."""
        text = (self.reading if last is None else self.limiting).format(id=show(chat_id), last=last)
        entries: list[Entry] = self.send(chat_id, text, "read", "read", last, edit)
        if edit:
            self.kit.trace.remark(self.editing.format("was given"))
        return entries

    def write(
        self,
        chat_id: str,
        entries: list[Entry],
        edit: bool = False,
        cancellation: Cancellation | None = None,
    ) -> None:
        """Make the protocol's one write, which adds these messages or replaces all with them."""
        text = self.writing.format(id=show(chat_id), messages=brief(entries))
        self.send(chat_id, text, "write", "write", entries, edit, cancellation=cancellation)
        if edit:
            self.kit.trace.remark(self.editing.format("passed"))

    def delete(self, chat: Chat) -> None:
        """Remove a conversation."""
        self.send(chat.id, self.deleting.format(id=show(chat.id)), "write", "delete")
        chat.entries = []

    def add(self, chat: Chat, entries: list[Entry], **how: Any) -> None:
        """Make a conversation longer, in one write, whichever way the protocol does that."""
        whole = chat.entries + entries
        self.write(chat.id, entries if self.kit.offers("appending") else whole, **how)
        chat.entries = whole

    def start(self, entries: list[Entry] | int) -> Chat:
        """A new conversation with these messages, or this many."""
        chat = self.new_chat()
        self.add(chat, turns(self.kit, entries) if isinstance(entries, int) else entries)
        return chat

    def expect(self, chat: Chat, happened: str, last: int | None = None) -> None:
        """Fail unless the conversation, or its end, is as it should be."""
        want = chat.entries if last is None else chat.entries[max(len(chat.entries) - last, 0) :]
        require_same({"messages": want}, {"messages": self.read(chat.id, last)}, happened)

    def carries(self, message: Entry) -> bool:
        """Whether the framework itself keeps this message whole."""
        return bool(self.kit.subject.sample.carries(message))
