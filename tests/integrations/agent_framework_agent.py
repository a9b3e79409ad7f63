"""Takes turns with an Agent Framework agent: `URL SESSION_ID history|session TURNS`."""

import asyncio
import json
import sys
import uuid

from agent_framework import (
    Agent,
    BaseChatClient,
    ChatResponse,
    Content,
    FunctionInvocationLayer,
    InMemoryHistoryProvider,
    Message,
)

from sessionstore import open_store
from sessionstore.integrations.agent_framework import (
    AgentFrameworkHistory,
    AgentFrameworkSessionStore,
)


class Scripted(FunctionInvocationLayer, BaseChatClient):
    """Calls the tool, and then says what it returned and how many messages it was sent."""

    async def _inner_get_response(self, *, messages, **kwargs):
        last = messages[-1].contents[0]
        if last.type == "function_result":
            content = Content.from_text(f"{last.result} after {len(messages)}")
        else:
            content = Content.from_function_call(uuid.uuid4().hex, "weather", arguments={})
        return ChatResponse(messages=[Message("assistant", [content])])


def weather() -> str:
    """Give the weather."""
    return "sunny"


async def converse(url, session_id, kept_in, turns):
    with open_store(url) as store:
        sessions = AgentFrameworkSessionStore(store)
        history = (
            AgentFrameworkHistory(store) if kept_in == "history" else InMemoryHistoryProvider()
        )
        agent = Agent(client=Scripted(), tools=[weather], context_providers=[history])
        answers = []
        for _ in range(int(turns)):
            session = await sessions.get(session_id) or agent.create_session(session_id=session_id)
            answers.append((await agent.run("Weather?", session=session)).text)
            await sessions.set(session_id, session)
        return answers


if __name__ == "__main__":
    print(json.dumps(asyncio.run(converse(*sys.argv[1:]))))
