"""Conversations in each provider's shape, built from exchanges whose messages belong together."""

from hypothesis import strategies as st


def openai_chat(ids):
    calls = [
        {"id": i, "type": "function", "function": {"name": "f", "arguments": "{}"}} for i in ids
    ]
    results = [{"role": "tool", "tool_call_id": i, "content": "ok"} for i in ids]
    return [{"role": "assistant", "content": None, "tool_calls": calls}, *results]


def openai_functions(_):
    call = {"role": "assistant", "function_call": {"name": "f", "arguments": "{}"}}
    return [call, {"role": "function", "name": "f", "content": "ok"}]


def openai_responses(ids):
    calls = [{"type": "function_call", "call_id": i, "name": "f", "arguments": "{}"} for i in ids]
    return [*calls, *({"type": "function_call_output", "call_id": i, "output": "ok"} for i in ids)]


def openai_reasoning(ids):
    said = {"type": "message", "role": "assistant", "content": "Looking."}
    return [{"type": "reasoning", "id": "rs", "summary": []}, said, *openai_responses(ids)]


def openai_approval(ids):
    request = {"type": "mcp_approval_request", "id": ids[0], "name": "f"}
    return [request, {"type": "mcp_approval_response", "approval_request_id": ids[0]}]


def anthropic(ids):
    calls = [{"type": "tool_use", "id": i, "name": "f", "input": {"n": 1}} for i in ids]
    results = [{"type": "tool_result", "tool_use_id": i, "content": "ok"} for i in ids]
    return [{"role": "assistant", "content": calls}, {"role": "user", "content": results}]


def gemini(ids):
    calls = [{"functionCall": {"name": "f", "args": {}}} for _ in ids]
    results = [{"functionResponse": {"name": "f", "response": {}}} for _ in ids]
    return [{"role": "model", "parts": calls}, {"role": "user", "parts": results}]


def gemini_sdk(ids):
    """As `model_dump` gives it, with the ids on the calls only, and a message for each result."""
    calls = [{"function_call": {"name": "f", "id": i}, "function_response": None} for i in ids]
    result = {"function_call": None, "function_response": {"name": "f", "id": None}}
    return [{"role": "model", "parts": calls}, *({"role": "tool", "parts": [result]} for _ in ids)]


def genkit(ids):
    calls = [{"toolRequest": {"name": "f", "ref": i, "input": {}}} for i in ids]
    results = [{"toolResponse": {"name": "f", "ref": i, "output": "ok"}} for i in ids]
    return [{"role": "model", "content": calls}, {"role": "tool", "content": results}]


SHAPES = [
    openai_chat,
    openai_functions,
    openai_responses,
    openai_reasoning,
    openai_approval,
    anthropic,
    gemini,
    gemini_sdk,
    genkit,
]


@st.composite
def exchanges(draw, shape):
    """Call ids repeat from one exchange to the next, as some providers' do."""
    plain = st.builds(
        lambda role, text: [{"role": role, "content": text}],
        st.sampled_from(["system", "developer", "user", "assistant"]),
        st.text("ab", max_size=9),
    )
    tools = st.integers(1, 3).map(lambda count: shape([f"call_{i}" for i in range(count)]))
    return draw(st.lists(plain | tools, max_size=7))
