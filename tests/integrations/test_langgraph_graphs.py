"""Real graphs on the saver."""

import copy
import operator
import random
import sqlite3
import time
from contextlib import closing
from typing import Annotated, TypedDict

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt

from sessionstore import (
    FailedPreconditionError,
    InMemorySessionStore,
    IsolatedSessionStore,
    SqliteSessionStore,
    open_store,
)
from sessionstore.integrations.langgraph import LangGraphSaver, threads
from tests.integrations.langgraph_agent import build_agent

CONFIG = {"configurable": {"thread_id": "t"}}


class Items(TypedDict):
    items: Annotated[list, operator.add]


def extend(items, batches):
    return [*items, *(item for batch in batches for item in batch)]


class DeltaItems(TypedDict):
    items: Annotated[list, DeltaChannel(extend, snapshot_frequency=7)]


class Cipher:
    aes = AESGCM(bytes(32))

    def encrypt(self, plaintext):
        nonce = random.randbytes(12)
        return "gcm", nonce + self.aes.encrypt(nonce, plaintext, None)

    def decrypt(self, ciphername, ciphertext):
        return self.aes.decrypt(ciphertext[:12], ciphertext[12:], None)


def chain(state_type, *nodes, saver=None):
    graph = StateGraph(state_type)
    graph.add_sequence([(f"node{n}", node) for n, node in enumerate(nodes)])
    graph.add_edge(START, "node0")
    return graph.compile(checkpointer=saver)


def count(state):
    return {"items": [len(state["items"])]}


def ask(state):
    return {"items": [interrupt("sure?")]}


def noise():
    return random.randbytes(300).hex()


def reply(state):
    return {"messages": [AIMessage(noise())]}


def reply_and_trim(state):
    return {
        "messages": [AIMessage(noise()), *(RemoveMessage(m.id) for m in state["messages"][:-40])]
    }


@pytest.fixture
def store():
    with InMemorySessionStore() as store:
        yield store


def test_a_new_process_resumes_an_agent(store_url, fresh_id, run_script):
    config = {"configurable": {"thread_id": fresh_id}}
    with open_store(store_url) as store:
        agent = build_agent(LangGraphSaver(store))
        agent.invoke({"messages": [HumanMessage("weather?")]}, config)
        agent.invoke({"messages": [HumanMessage("thanks")]}, config)
        resumed = run_script("tests.integrations.langgraph_agent", store_url, fresh_id, "again")
        seen_here = agent.get_state(config).values["messages"]
    assert resumed == [
        ["human", "weather?"],
        ["ai", ""],
        ["tool", "snow in Oslo"],
        ["ai", "saw 3"],
        ["human", "thanks"],
        ["ai", "saw 5"],
        ["human", "again"],
        ["ai", "saw 7"],
    ]
    assert [[message.type, message.content] for message in seen_here] == resumed
    assert seen_here[1].tool_calls[0]["args"] == {"city": "Oslo"}


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_an_interrupt_in_a_subgraph_resumes_on_another_saver(store, durability):
    def build():
        return chain(Items, count, chain(Items, count, ask), saver=LangGraphSaver(store))

    paused = build().invoke({"items": []}, CONFIG, durability=durability)
    assert paused["__interrupt__"][0].value == "sure?"
    assert build().get_state(CONFIG, subgraphs=True).tasks[0].state.values == {"items": [0, 1]}
    done = build().invoke(Command(resume="yes"), CONFIG, durability=durability)
    assert done == {"items": [0, 0, 1, "yes"]}


def test_parallel_tasks_that_finished_are_not_run_again(store):
    ran = []

    def work(n):
        answer = interrupt("last") if n == 7 else n
        ran.append(n)
        return {"items": [answer]}

    graph = StateGraph(Items).add_node("work", work)
    graph.add_conditional_edges(START, lambda _: [Send("work", n) for n in range(8)])
    graph.compile(checkpointer=LangGraphSaver(store)).invoke({"items": []}, CONFIG)
    done = graph.compile(checkpointer=LangGraphSaver(store)).invoke(Command(resume=7), CONFIG)
    assert done["items"] == sorted(ran) == list(range(8))


@pytest.mark.parametrize("state_type", [Items, DeltaItems])
@pytest.mark.parametrize("roll_over_size", [threads.ROLL_OVER_SIZE, 1], ids=["one log", "archives"])
def test_time_travel_matches_langgraphs_own_saver(store, monkeypatch, state_type, roll_over_size):
    monkeypatch.setattr(threads, "ROLL_OVER_SIZE", roll_over_size)

    def play(make_saver):
        graph = chain(state_type, count, count, saver=make_saver())
        for turn in range(5):
            graph.invoke({"items": [f"{turn}" * 600]}, CONFIG)
        past = list(graph.get_state_history(CONFIG))
        graph.invoke(None, past[9].config)
        graph.invoke(None, graph.update_state(past[13].config, {"items": ["edit" * 200]}))
        graph.invoke({"items": ["last"]}, CONFIG)
        history = chain(state_type, count, count, saver=make_saver()).get_state_history(CONFIG)
        return [(state.values, state.next, state.metadata["step"]) for state in history]

    theirs = InMemorySaver()
    assert play(lambda: LangGraphSaver(store)) == play(lambda: theirs)


@pytest.mark.parametrize(
    ("node", "serde"),
    [
        (reply, None),
        (reply, EncryptedSerializer(Cipher())),
        (reply_and_trim, None),
        (chain(MessagesState, reply), None),
    ],
    ids=["plain", "encrypted", "trimmed", "subgraph"],
)
def test_storage_grows_linearly(tmp_path, node, serde):
    path, sizes = tmp_path / "sessions.db", [0]
    with SqliteSessionStore(path) as store:
        graph = chain(MessagesState, node, saver=LangGraphSaver(store, serde=serde))
        for _ in range(2):
            for _ in range(25):
                graph.invoke({"messages": [HumanMessage(noise())]}, CONFIG)
            with closing(sqlite3.connect(path)) as database:
                sizes.append(len(database.serialize()))
    assert sizes[2] - sizes[1] < 1.3 * sizes[1]  # Whole states would make it three times as much.
    assert sizes[2] < 50 * 24_000


def test_an_encrypted_thread_is_unreadable_without_its_key(store):
    def build(serde):
        return chain(Items, count, saver=LangGraphSaver(store, serde=serde))

    build(EncryptedSerializer(Cipher())).invoke({"items": ["secret" * 200]}, CONFIG)
    assert "secret" not in str(store.get_messages("langgraph:t"))
    state = build(EncryptedSerializer(Cipher())).get_state(CONFIG)
    assert state.values == {"items": ["secret" * 200, 1]}
    with pytest.raises(FailedPreconditionError, match="encrypted"):
        build(None).get_state(CONFIG)


@pytest.mark.parametrize("roll_over_size", [threads.ROLL_OVER_SIZE, 1], ids=["one log", "archives"])
def test_a_pruning_store_keeps_a_delta_channel_whole(monkeypatch, roll_over_size):
    monkeypatch.setattr(threads, "ROLL_OVER_SIZE", roll_over_size)
    with InMemorySessionStore(
        max_persisted_chain_length=1, reject_branching_sessions=True
    ) as store:
        for _ in range(12):
            state = chain(DeltaItems, count, saver=LangGraphSaver(store)).invoke(
                {"items": ["in"]}, CONFIG
            )
    assert state["items"] == [item for n in range(12) for item in ("in", 2 * n + 1)]


def test_prune_keeps_what_a_delta_channel_needs(store):
    saver = LangGraphSaver(store)
    graph = chain(DeltaItems, count, saver=saver)
    for _ in range(5):
        graph.invoke({"items": ["in"]}, CONFIG)
    graph.update_state(CONFIG, {"items": ["edit"]})
    before = graph.get_state(CONFIG).values
    saver.prune(["t"])
    assert 1 < len(list(saver.list(CONFIG))) < 16
    assert graph.get_state(CONFIG).values == before


def test_a_run_that_a_delta_channel_needs_is_not_deleted(store):
    saver = LangGraphSaver(store)
    graph = chain(DeltaItems, count, saver=saver)
    for run in "ab":
        graph.invoke({"items": [run]}, {**CONFIG, "metadata": {"run_id": run}})
    with pytest.raises(FailedPreconditionError, match="DeltaChannel"):
        saver.delete_for_runs(["a"])
    assert graph.get_state(CONFIG).values == {"items": ["a", 1, "b", 3]}
    saver.delete_for_runs(["b"])
    assert graph.get_state(CONFIG).values == {"items": ["a", 1]}


def test_a_thread_expires_whole():
    with InMemorySessionStore(ttl=0.5) as store:
        saver = LangGraphSaver(store)
        graph = chain(Items, chain(Items, count), saver=saver)
        graph.invoke({"items": ["old" * 300]}, CONFIG)
        time.sleep(0.6)
        assert list(saver.list(CONFIG)) == []
        assert graph.invoke({"items": []}, CONFIG) == {"items": [0]}


def test_a_thread_that_vanishes_during_a_run_is_whole_or_refused(store):
    def vanish(state):
        if len(state["items"]) > 1:
            store.delete_session("langgraph:t")
        return count(state)

    def run(state_type):
        graph = chain(state_type, vanish, saver=LangGraphSaver(store))
        for text in "ab":
            graph.invoke({"items": [text * 600]}, CONFIG, durability="sync")
        return chain(state_type, vanish, saver=LangGraphSaver(store)).get_state(CONFIG).values

    assert run(Items) == {"items": ["a" * 600, 1, "b" * 600, 3]}
    store.delete_session("langgraph:t")
    with pytest.raises(FailedPreconditionError, match="earlier writes are gone"):
        run(DeltaItems)


def test_a_transcript_channel_is_refused(store):
    class Transcript(TypedDict):
        messages: Annotated[list, TranscriptChannel(list)]

    graph = chain(Transcript, reply, saver=LangGraphSaver(store))
    with pytest.raises(TypeError, match="does not store transcripts"):
        graph.invoke({"messages": [HumanMessage("hello")]}, CONFIG)


@pytest.mark.parametrize("scoping", ["isolated", "prefix"])
def test_a_tenants_delta_channel_is_read_outside_a_run(scoping):
    if scoping == "isolated":
        store = IsolatedSessionStore(InMemorySessionStore(), lambda context: context.get("user"))
    else:
        store = InMemorySessionStore(prefix=lambda context: context.get("user", "anonymous"))
    graph = chain(DeltaItems, count, saver=LangGraphSaver(store))
    ann = {"configurable": {"thread_id": "t", "user": "ann"}}
    graph.invoke({"items": ["a"]}, ann)
    graph.update_state(ann, {"items": ["b"]})

    state = graph.get_state(ann)
    assert state.values == next(graph.get_state_history(ann)).values == {"items": ["a", 1, "b"]}
    assert "ann" not in repr(state.config)
    assert type(copy.deepcopy(state.config)) is dict


def test_a_thread_copied_from_another_saver_goes_on():
    old, new = InMemorySaver(), LangGraphSaver(InMemorySessionStore())
    chain(Items, count, saver=old).invoke({"items": ["a"]}, CONFIG)
    found = old.get_tuple(CONFIG)
    new.put(CONFIG, found.checkpoint, found.metadata, found.checkpoint["channel_versions"])
    graph = chain(Items, count, saver=new)
    graph.invoke({"items": ["b"]}, CONFIG)
    assert graph.invoke({"items": ["c"]}, CONFIG) == {"items": ["a", 1, "b", 3, "c", 5]}
