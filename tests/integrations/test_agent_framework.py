import asyncio
import uuid
from collections import ChainMap, OrderedDict, UserDict, defaultdict, namedtuple
from datetime import UTC, datetime
from types import MappingProxyType

import pytest
from agent_framework import AgentSession, Content, Message, register_state_type

from sessionstore import InMemorySessionStore, InvalidArgumentError
from sessionstore.integrations.agent_framework import (
    AgentFrameworkHistory,
    AgentFrameworkSessionStore,
)
from sessionstore.integrations.rebuilding import RUN
from tests.integrations import agent_framework_agent as agent
from tests.integrations.support import OFTEN, assert_separate, synchronously


@pytest.mark.parametrize("kept_in", ["history", "session"])
def test_a_new_process_resumes_an_agent(store_url, fresh_id, run_script, kept_in):
    first = asyncio.run(agent.converse(store_url, fresh_id, kept_in, 2))
    assert first == ["sunny after 3", "sunny after 7"]
    assert run_script(agent.__name__, store_url, fresh_id, kept_in, "1") == ["sunny after 11"]


@synchronously
async def test_a_session_comes_back_as_it_was_set(any_store):
    sessions = AgentFrameworkSessionStore(any_store)
    session = AgentSession(session_id="inner", service_session_id="remote")
    plain = {"type": "message", "~type": [{"type": "text"}], "messages": []}
    session.state = {"plain": plain, "in_memory": {"messages": [Message("user", ["Hi"])]}}
    before = session.to_dict()
    await sessions.set("s", AgentSession())
    await sessions.set("s", session)
    loaded = await sessions.get("s")
    assert loaded.to_dict() == session.to_dict() == before
    assert loaded.state["plain"] == plain
    assert loaded.state["in_memory"]["messages"][0].text == "Hi"
    (key,) = any_store.list_sessions()
    assert len(list(any_store.list_snapshots(key))) == len(any_store.get_messages(key)) == 1
    await sessions.delete("s")
    assert await sessions.get("s") is None
    with pytest.raises(ValueError, match="non-empty"):
        await sessions.get("")


@synchronously
async def test_setting_a_session_again_keeps_it_from_looking_idle(any_store):
    sessions = AgentFrameworkSessionStore(any_store)
    await sessions.set("s", AgentSession())
    between = datetime.now(UTC)
    await sessions.set("s", AgentSession())
    (key,) = any_store.list_sessions()
    assert any_store.get_info(session_id=key).updated_at >= between


@synchronously
async def test_identical_turns_are_all_kept_and_sources_stay_apart(any_store):
    history, audit = AgentFrameworkHistory(any_store), AgentFrameworkHistory(any_store, "audit")
    turn = [Message("user", ["Again"]), Message("assistant", ["Yes"])]
    await asyncio.gather(*(history.save_messages("s", turn) for _ in range(3)))
    await AgentFrameworkSessionStore(any_store).set("s", AgentSession())
    assert [m.text for m in await history.get_messages("s")] == ["Again", "Yes"] * 3
    assert await audit.get_messages("s") == await history.get_messages(None) == []
    await history.clear("s")
    assert await history.get_messages("s") == []


@synchronously
async def test_excluded_messages_can_be_skipped(any_store):
    old = Message("user", ["Old"], additional_properties={"_excluded": True})
    await AgentFrameworkHistory(any_store).save_messages("s", [old, Message("user", ["New"])])
    found = await AgentFrameworkHistory(any_store, skip_excluded=True).get_messages("s")
    assert [message.text for message in found] == ["New"]


@pytest.mark.parametrize(
    "kind", [OrderedDict, UserDict, ChainMap, lambda items: defaultdict(list, items)]
)
@synchronously
async def test_any_plain_mapping_keeps_its_type_keys(any_store, kind):
    sessions, session = AgentFrameworkSessionStore(any_store), AgentSession()
    plain = {"type": "message", "~type": 1}
    session.state = {"plain": kind(plain), "within": namedtuple("Box", "item")(kind(plain))}
    await sessions.set("s", session)
    assert (await sessions.get("s")).state == {"plain": plain, "within": [plain]}


@synchronously
async def test_a_registered_mapping_and_a_structured_service_id(any_store):
    class Basket(UserDict):
        pass

    register_state_type(
        Basket,
        type_id=uuid.uuid4().hex,
        encoder=lambda basket: {"items": basket.data},
        decoder=lambda stored: Basket(stored["items"]),
    )
    sessions = AgentFrameworkSessionStore(any_store)
    session = AgentSession(service_session_id=MappingProxyType({"thread": "t"}))
    session.state = {"basket": Basket(type="message")}
    await sessions.set("s", session)
    loaded = await sessions.get("s")
    assert (type(loaded.state["basket"]), loaded.state) == (Basket, session.state)
    assert loaded.service_session_id == {"thread": "t"}


@synchronously
async def test_a_long_session_follows_edits_in_place_and_shares_nothing(any_store):
    sessions, session = AgentFrameworkSessionStore(any_store), AgentSession()
    result = Content.from_function_result("call", result="sunny")
    messages = [Message("tool", [f"text {n}", result]) for n in range(2 * RUN + 1)]
    messages[RUN] = {"type": "message", "plain": []}
    session.state = {"in_memory": {"messages": messages, "after": 1}}
    reads = []
    for value in [1] * OFTEN + [True] * OFTEN + [1.0]:
        messages[3].contents[0].additional_properties["value"] = value
        await sessions.set("s", session)
        reads.append(await sessions.get("s"))
        assert repr(reads[-1].to_dict()) == repr(session.to_dict())
        assert reads[-1].state["in_memory"]["messages"][RUN] == messages[RUN]
    assert_separate([each.state for each in (session, *reads)])


def test_a_store_whose_state_type_would_drop_the_session_is_refused():
    with pytest.raises(InvalidArgumentError, match="state_type"):
        AgentFrameworkSessionStore(InMemorySessionStore(state_type=dict[str, int]))
