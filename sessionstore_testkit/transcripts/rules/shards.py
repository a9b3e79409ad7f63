"""Size changes nothing."""

from sessionstore_testkit.harness import corpus
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import LONG_BATCH, Bench, entry, turns
from sessionstore_testkit.transcripts.rules.values import kept_or_refused


@rule(cause="A message goes into one record, column or request, which has a limit. Split it.")
def test_large_messages(kit: Bench) -> None:
    """Incompressible messages of 70 KB, 0.5, 1.1 and 2.5 MB, in one conversation, come back whole.
    One of 17 MB does too, or is refused with nothing changed, which is an advisory."""
    *usual, huge = corpus.RECORD_LIMITS
    kit.allowance = 2 * huge / 1e6
    chat = kit.store.new_chat()
    for length in (70_000, *usual):
        kit.store.add(chat, [entry(corpus.noise(kit.random, length))])
        kit.store.expect(chat, f"With a message of {length:,} characters, it came back changed")
    kit.store.add(chat, turns(kit, 1))
    kit.store.expect(chat, "A large conversation did not go on from its end")
    if not kept_or_refused(kit, entry(corpus.noise(kit.random, huge))):
        kit.advise("It refuses a very large message", f"{huge:,} characters")


@rule(cause="Each chunk is decoded by itself, or sizes are counted in characters and cut in bytes.")
def test_character_across_a_boundary(kit: Bench) -> None:
    """A long text of multi-byte characters, spaces or escapes comes back whole."""
    kit.allowance += 10
    for text in kit.cases(corpus.fragile_texts(kit.random, 270_000)):
        kit.store.expect(kit.store.start([entry(text)]), "A long text came back changed")


@rule(cause="Only one page of results is read, a default limit applies, or old messages are cut.")
def test_many_messages(kit: Bench) -> None:
    """A conversation of more than a thousand messages comes back whole and in order, and is
    removed whole."""
    kit.allowance += 120
    chat = kit.store.new_chat()
    for count in (LONG_BATCH, 920):
        kit.store.add(chat, turns(kit, count))
        kit.store.expect(chat, "A long conversation came back changed")
    if kit.offers("limit"):
        kit.store.expect(chat, "These are not the last 1,020 messages", last=1020)
    if kit.offers("delete"):
        kit.store.delete(chat)
        kit.store.expect(chat, "A long conversation was removed, but still has messages")


@rule(
    cause="The only copy is in a cache of bounded size, or a lookup scans one page of results.",
    needs="many_conversations",
)
def test_many_conversations(kit: Bench) -> None:
    """Conversations are still there after more than a page of others have been written."""
    chats = [kit.store.start(1) for _ in kit.past_a_page()]
    kit.trace.remark(f"that was the last of {len(chats):,} conversations")
    for chat in (*chats[:: len(chats) // 8], chats[-1]):
        with kit.trace.aside():
            kit.store.expect(chat, "One of many conversations is not as written")
