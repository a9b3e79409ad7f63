"""A state machine: random mixed sequences of calls, checked against a list after each."""

from collections.abc import Sequence

from hypothesis import strategies as st

from sessionstore_testkit.harness.explore import explore
from sessionstore_testkit.transcripts.client import Bench, Chat, Transcripts, turns

Move = tuple[str, int, int, int]
"""What to do, to which conversation, through which instance, and with how many messages."""


def explore_machine(kit: Bench, stores: Sequence[Transcripts]) -> None:
    """Play random sequences through these instances of one store."""
    kinds = ["add"] * 3 + [kind for kind in ("replacing", "limit", "delete") if kit.offers(kind)]

    def make(kind: str, store: Transcripts, chat: Chat, count: int) -> None:
        if kind == "add":
            store.add(chat, turns(kit, count))
        elif kind == "replacing":
            chat.entries = chat.entries[count:] + turns(kit, 1)
            store.write(chat.id, chat.entries)
        elif kind == "limit":
            store.expect(chat, f"These are not the last {count} messages", last=count)
        elif chat.entries:
            store.delete(chat)

    def play(moves: list[Move]) -> None:
        chats = [stores[0].new_chat() for _ in range(2)]
        for kind, which, through, count in moves:
            make(kind, stores[through], chats[which], count)
            for reader in stores:
                with kit.trace.aside():
                    reader.expect(chats[which], "The conversation is not as these calls leave it")
        for chat in chats:
            stores[0].expect(chat, "The conversation is not as these calls leave it")

    move = st.tuples(
        st.sampled_from(kinds),
        st.integers(0, 1),
        st.integers(0, len(stores) - 1),
        st.integers(1, 3),
    )
    explore(kit, st.lists(move, min_size=2, max_size=12), play)
