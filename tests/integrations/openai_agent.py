"""Takes turns with an OpenAI Agents agent: `URL SESSION_ID TURNS`."""

import asyncio
import json
import sys
import uuid

from agents import Agent, RunConfig, Runner, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

from sessionstore import open_store
from sessionstore.integrations.openai_agents import OpenAISession


@function_tool
def weather() -> str:
    """Give the weather."""
    return "sunny"


async def converse(url, session_id, turns):
    """Gives the kinds of the items that the model was last sent."""
    with open_store(url) as store:
        for _ in range(int(turns)):
            call = function_call("weather", {}, call_id=uuid.uuid4().hex)
            model = ScriptedModel([[call], [assistant_message("Sunny.", item_id=uuid.uuid4().hex)]])
            await Runner.run(
                Agent(name="host", model=model, tools=[weather]),
                "Weather?",
                session=OpenAISession(store, session_id),
                run_config=RunConfig(tracing_disabled=True),
            )
    return [
        item.get("role") or item.get("output") or item["name"] for item in model.last_call.input
    ]


if __name__ == "__main__":
    print(json.dumps(asyncio.run(converse(*sys.argv[1:]))))
