"""Takes turns with an ADK agent, or a VeADK one: `URL SESSION_ID adk|veadk TURNS`."""

import asyncio
import json
import sys

from google.adk.agents import LlmAgent
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import Runner
from google.adk.tools import ToolContext
from google.genai.types import Content, Part

from sessionstore import open_store
from sessionstore.integrations.adk import AdkSessionService


class Scripted(BaseLlm):
    """Calls the tool, and then says what it returned and how many messages it was sent."""

    async def generate_content_async(self, llm_request, stream=False):
        if result := llm_request.contents[-1].parts[0].function_response:
            part = Part(text=f"{result.response['visits']} after {len(llm_request.contents)}")
        else:
            part = Part.from_function_call(name="visit", args={})
        yield LlmResponse(content=Content(role="model", parts=[part]))


def visit(tool_context: ToolContext):
    """Count a visit."""
    tool_context.state["user:visits"] = tool_context.state.get("user:visits", 0) + 1
    return {"visits": tool_context.state["user:visits"]}


async def converse(url, session_id, flavour, turns):
    agent = {"name": "host", "model": Scripted(model="scripted"), "tools": [visit]}
    with open_store(url) as store:
        options = {"session_service": AdkSessionService(store), "auto_create_session": True}
        if flavour == "veadk":
            import veadk

            agent = veadk.Agent(**agent, model_api_key="unused")
            runner = veadk.Runner(agent=agent, app_name=session_id, **options)
        else:
            runner = Runner(agent=LlmAgent(**agent), app_name=session_id, **options)
        answers = []
        for _ in range(int(turns)):
            hello = Content(role="user", parts=[Part(text="Hello")])
            run = runner.run_async(user_id="ann", session_id=session_id, new_message=hello)
            answers.append([event async for event in run][-1].content.parts[0].text)
        return answers


if __name__ == "__main__":
    print(json.dumps(asyncio.run(converse(*sys.argv[1:]))))
