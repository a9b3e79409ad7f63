"""The fields of events that ADK's agents write, for rules to store and compare."""

from typing import Any

_PARTS = [
    {"text": "thinking", "thought": True, "thought_signature": b"\xff\x00\xfe"},
    {"function_call": {"id": "c1", "name": "weather", "args": {"city_name": "Oslo"}}},
    {"inline_data": {"mime_type": "image/png", "data": b"\x89PNG\x00\xff"}},
    {"file_data": {"mime_type": "application/pdf", "file_uri": "gs://bucket/a.pdf"}},
    {"executable_code": {"language": "PYTHON", "code": "print(1)"}},
    {"code_execution_result": {"outcome": "OUTCOME_OK", "output": "1"}},
]
_COMPACTION = {
    "start_timestamp": 1.5,
    "end_timestamp": 2.5,
    "compacted_content": {"role": "model", "parts": [{"text": "So far: rain."}]},
}

EVENTS: list[dict[str, Any]] = [
    {
        "content": {"role": "model", "parts": _PARTS},
        "actions": {"artifact_delta": {"a.png": 1}, "transfer_to_agent": "b", "escalate": True},
        "branch": "root.child",
        "long_running_tool_ids": {"c1"},
        "custom_metadata": {"snake_case": {"camelCase": 1}},
        "usage_metadata": {"total_token_count": 7},
        "turn_complete": True,
    },
    {
        "grounding_metadata": {"web_search_queries": ["rain"]},
        "citation_metadata": {"citations": [{"title": "Forecast"}]},
        "cache_metadata": {"fingerprint": "f1", "contents_count": 2},
        "finish_reason": "MAX_TOKENS",
        "model_version": "m-1",
        "interaction_id": "i1",
        "avg_logprobs": -0.5,
    },
    {
        "content": None,
        "input_transcription": {"text": "Does it rain?", "finished": True},
        "output_transcription": {"text": "It d"},
        "interrupted": True,
    },
    {"content": None, "error_code": "SAFETY", "error_message": "Blocked."},
    {"content": None, "output": {"result": [1]}, "node_info": {"path": "flow/step"}},
    {
        "content": None,
        "actions": {
            "requested_tool_confirmations": {"c1": {"hint": "Sure?", "payload": {"days": 2}}},
            "skip_summarization": True,
            "agent_state": {"current_sub_agent": "b"},
            "end_of_agent": True,
        },
    },
    {"content": None, "actions": {"compaction": _COMPACTION}},
    {"content": None, "actions": {"rewind_before_invocation_id": "an-earlier-turn"}},
]
