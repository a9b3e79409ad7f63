"""A Genkit agent with a scripted model. `python -m ... URL send|abort ID` is another process."""

import asyncio
import json
import sys

from genkit import FinishReason, Message, ModelResponse, Part
from genkit.exp import Genkit

from sessionstore import open_store
from sessionstore.integrations.genkit import GenkitSessionStore


def build_agent(store, stopped=None):
    """Its model calls the tool for "weather?", and for "wait" hangs until the turn is aborted."""
    ai = Genkit()

    async def model(request, ctx):
        said = request.messages[-1].text
        if said == "wait":
            try:
                await ctx.abort_signal.wait()
            finally:
                stopped.set()
        if said == "weather?":
            part = Part.from_tool_request("weather", "Oslo", ref="call-1")
        else:
            part = Part.from_text(f"saw {len(request.messages)}")
        reply = Message(role="model", content=[part])
        return ModelResponse(message=reply, finish_reason=FinishReason.STOP)

    @ai.tool()
    async def weather(city: str) -> str:
        """Give a city's weather."""
        return f"snow in {city}"

    ai.define_model("scripted", model)
    return ai.define_agent("agent", model="scripted", tools=[weather], store=store)


async def main(url, action, target):
    with open_store(url) as store:
        agent = build_agent(GenkitSessionStore(store))
        if action == "abort":
            print(json.dumps(await agent.abort(target)))
        else:
            chat = await agent.load_chat(session_id=target)
            print(json.dumps((await chat.send("again")).text))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
