import pytest

from sessionstore.operations import read_message

CALL = ("call", 'weather({"city": "Oslo"})')
ARGS = {"city": "Oslo"}
ARGS_TEXT = '{"city": "Oslo"}'

SHAPES = {
    "openai": (
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [
                {"type": "function", "function": {"name": "weather", "arguments": ARGS_TEXT}}
            ],
        },
        "assistant",
        [CALL],
    ),
    "openai tool": (
        {"role": "tool", "name": "weather", "content": "rain"},
        "tool (weather)",
        [("text", "rain")],
    ),
    "openai image": (
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:i/p,AAAA"}}]},
        "user",
        [("media", "data:i/p,...")],
    ),
    "openai refusal": ({"role": "assistant", "refusal": "No."}, "assistant", [("refusal", "No.")]),
    "responses text": (
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
        "user",
        [("text", "Hi")],
    ),
    "responses call": (
        {"type": "function_call", "name": "weather", "arguments": ARGS_TEXT},
        "assistant",
        [CALL],
    ),
    "responses result": (
        {"type": "function_call_output", "call_id": "c", "output": "rain"},
        "tool",
        [("result", "rain")],
    ),
    "anthropic": (
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm", "signature": "x"},
                {"type": "text", "text": "Let me see."},
                {"type": "tool_use", "id": "t", "name": "weather", "input": ARGS},
            ],
        },
        "assistant",
        [("thinking", "Hm"), ("text", "Let me see."), CALL],
    ),
    "anthropic result": (
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "content": [{"type": "text", "text": "rain"}]},
                {"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}},
            ],
        },
        "user",
        [("result", "rain"), ("media", "image/png")],
    ),
    "gemini": (
        {
            "role": "model",
            "parts": [
                {"text": "Hm", "thought": True},
                {"functionCall": {"name": "weather", "args": ARGS}},
                {"inlineData": {"mimeType": "image/png", "data": "AAAA"}},
            ],
        },
        "model",
        [("thinking", "Hm"), CALL, ("media", "image/png")],
    ),
    "genkit": (
        {
            "role": "model",
            "content": [
                {"reasoning": "Hm"},
                {"toolRequest": {"name": "weather", "input": ARGS}},
                {"toolResponse": {"name": "weather", "output": {"mm": 3}}},
                {"text": "Rain."},
            ],
        },
        "model",
        [("thinking", "Hm"), CALL, ("result", 'weather: {"mm": 3}'), ("text", "Rain.")],
    ),
    "adk": (
        {
            "author": "forecaster",
            "content": {"role": "model", "parts": [{"text": "Rain.", "function_call": None}]},
            "actions": {"stateDelta": {"city": "Oslo"}},
        },
        "forecaster",
        [("text", "Rain."), ("state", ARGS_TEXT)],
    ),
    "agent framework": (
        {"type": "message", "role": "user", "contents": [{"type": "text", "text": "Hi"}]},
        "user",
        [("text", "Hi")],
    ),
    "unknown message": ({"said": "Hi"}, "message", [("data", '{"said": "Hi"}')]),
    "unknown parts": (
        {"role": "user", "content": [7, {"type": ["odd"]}, {"data": {"a": 1}}]},
        "user",
        [("data", "7"), ("data", '{"type": ["odd"]}'), ("data", '{"data": {"a": 1}}')],
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_message_reads_as_its_speaker_and_parts(shape):
    message, speaker, parts = SHAPES[shape]
    assert read_message(message) == (speaker, parts)
