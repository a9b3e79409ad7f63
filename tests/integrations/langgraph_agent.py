"""A LangGraph agent with a scripted model. `python -m ... URL THREAD TEXT` takes a turn."""

import asyncio
import json
import sys

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from sessionstore import open_store
from sessionstore.integrations.langgraph import LangGraphSaver


class ScriptedModel(BaseChatModel):
    """Calls the tool when asked about the weather; otherwise says how much it was sent."""

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        if messages[-1].content == "weather?":
            call = {"name": "weather", "args": {"city": "Oslo"}, "id": "call-1"}
            reply = AIMessage("", tool_calls=[call])
        else:
            reply = AIMessage(f"saw {len(messages)}")
        return ChatResult(generations=[ChatGeneration(message=reply)])


def weather(city: str) -> str:
    """Give a city's weather."""
    return f"snow in {city}"


def build_agent(saver):
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": ScriptedModel().invoke(state["messages"])})
    graph.add_node("tools", ToolNode([weather]))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return graph.compile(checkpointer=saver)


async def main(url, thread_id, text):
    with open_store(url) as store:
        state = await build_agent(LangGraphSaver(store)).ainvoke(
            {"messages": [HumanMessage(text)]}, {"configurable": {"thread_id": thread_id}}
        )
    print(json.dumps([[message.type, message.content] for message in state["messages"]]))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
