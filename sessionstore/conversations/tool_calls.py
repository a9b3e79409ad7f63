"""Which messages must stay together, in the OpenAI, Anthropic, Gemini and Genkit shapes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sessionstore.contract.models import JsonObject

# Gemini's and Genkit's parts, as JSON spells them and as their Python SDKs do.
_CALL_PARTS = ("functionCall", "function_call", "toolRequest", "tool_request")
_RESULT_PARTS = ("functionResponse", "function_response", "toolResponse", "tool_response")


class Call(NamedTuple):
    """How a result names its call. Some shapes give only an id, others a name and maybe an id."""

    name: str | None
    id: str | None


class Pairing:
    """Matches each tool result in `messages` to its call, in one pass."""

    def __init__(self, messages: Sequence[JsonObject]) -> None:
        self.orphans: set[int] = set()
        """The positions of the results that have no call before them."""
        self._needs = list(range(len(messages)))  # The earliest position each message depends on.
        self._waiting: defaultdict[str | None, dict[str | None, list[int]]] = defaultdict(dict)
        self._answered: dict[Call, int] = {}
        reasoning: int | None = None
        for position, message in enumerate(messages):
            # The Responses API refuses a model's output without the reasoning that led to it.
            if not _is_model_output(message):
                reasoning = None
            elif reasoning is not None:
                self._needs[position] = reasoning
            elif message.get("type") == "reasoning":
                reasoning = position
            for call, is_result in _mentions(message):
                if is_result:
                    self._answer(call, position)
                else:
                    self._waiting[call.name].setdefault(call.id, []).append(position)

    def unanswered(self) -> dict[Call, list[int]]:
        """Give the calls that have no result, with their positions."""
        return {
            Call(name, id_): positions
            for name, by_id in self._waiting.items()
            for id_, positions in by_id.items()
        }

    def groups(self) -> Iterator[range]:
        """Give the shortest runs of positions that part no call from its result, newest first."""
        start = stop = len(self._needs)
        for position in reversed(range(stop)):
            start = min(start, self._needs[position])
            if start == position:
                yield range(start, stop)
                stop = start

    def _answer(self, call: Call, position: int) -> None:
        waiting = self._waiting[call.name]
        id_ = call.id
        if call.name is not None and waiting and id_ not in waiting:
            # Beside a name the id is optional, on either side.
            id_ = next(reversed(waiting)) if id_ is None else None
        if id_ in waiting:
            self._answered[call] = waiting[id_].pop()
            if not waiting[id_]:
                del waiting[id_]
        if call in self._answered:
            self._needs[position] = min(self._needs[position], self._answered[call])
        else:
            self.orphans.add(position)


def _is_model_output(message: JsonObject) -> bool:
    kind = str(message.get("type"))
    return message.get("role") == "assistant" or kind.endswith(("reasoning", "_call", "_request"))


def _mentions(message: JsonObject) -> Iterator[tuple[Call, bool]]:
    """Give each call that a message makes or answers, and whether it answers it."""
    yield from _chat_mentions(message)
    yield from _item_mentions(message)
    for part in _objects(message.get("content")) + _objects(message.get("parts")):
        yield from _part_mentions(part)


def _chat_mentions(message: JsonObject) -> Iterator[tuple[Call, bool]]:
    """OpenAI's Chat Completions, with its older function calls."""
    for call in _objects(message.get("tool_calls")):
        yield _call(id_=call.get("id")), False
    if isinstance(function := message.get("function_call"), Mapping):
        yield _call(name=function.get("name")), False
    if message.get("role") == "function":
        yield _call(name=message.get("name")), True
    elif "tool_call_id" in message and message.get("role") == "tool":
        yield _call(id_=message["tool_call_id"]), True


def _item_mentions(item: JsonObject) -> Iterator[tuple[Call, bool]]:
    """OpenAI's Responses."""
    kind = str(item.get("type"))
    if kind == "mcp_approval_request":
        yield _call(id_=item.get("id")), False
    elif item.get("approval_request_id"):
        yield _call(id_=item["approval_request_id"]), True
    elif kind.endswith("_call_output"):
        yield _call(id_=item.get("call_id") or item.get("id")), True
    elif item.get("call_id"):
        yield _call(id_=item["call_id"]), kind.endswith("_output")


def _part_mentions(part: Mapping[str, Any]) -> Iterator[tuple[Call, bool]]:
    """Anthropic's blocks, and Gemini's and Genkit's parts."""
    if str(part.get("type")).endswith("tool_use"):
        yield _call(id_=part.get("id")), False
    elif "tool_use_id" in part:
        yield _call(id_=part["tool_use_id"]), True
    for key in _CALL_PARTS + _RESULT_PARTS:
        if isinstance(body := part.get(key), Mapping):
            yield _call(body.get("name"), body.get("id") or body.get("ref")), key in _RESULT_PARTS


def _call(name: object = None, id_: object = None) -> Call:
    return Call(str(name) if name else None, str(id_) if id_ else None)


def _objects(value: object) -> list[Mapping[str, Any]]:
    return [item for item in value if isinstance(item, Mapping)] if isinstance(value, list) else []
