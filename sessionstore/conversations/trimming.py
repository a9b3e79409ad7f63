"""Strategies that choose which part of a history is sent to a model. They delete nothing."""

import json
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import TypeAlias

from sessionstore.contract.errors import InvalidArgumentError
from sessionstore.contract.models import JsonObject
from sessionstore.contract.values import check_count
from sessionstore.conversations.tool_calls import Pairing

Strategy: TypeAlias = Callable[[list[JsonObject]], list[JsonObject]]
"""Gets a history, oldest first, and gives the messages to send."""

_LABELS = {"role", "type", "status", "id", "ref", "call_id", "tool_call_id", "tool_use_id"}
_TOOL_DATA = {"args", "arguments", "input", "output", "response"}


def sliding_window(max_messages: int) -> Strategy:
    """Keep the system prompts, and at most the newest `max_messages` other messages."""
    check_count(max_messages, "max_messages")
    return lambda messages: _newest(messages, max_messages, lambda _: 1)


def char_budget(max_chars: int) -> Strategy:
    """Keep the system prompts, and the newest messages that fit in `max_chars` with them."""
    check_count(max_chars, "max_chars")

    def trim(messages: list[JsonObject]) -> list[JsonObject]:
        prompts = sum(_chars(message) for message in messages if _is_prompt(message))
        return _newest(messages, max_chars - prompts, _chars)

    return trim


def compose(*strategies: Strategy) -> Strategy:
    """Apply strategies in order, holding a user's own to the same guarantees as ours.

    What is left of a tool exchange that a strategy cut through is dropped, and if a strategy
    leaves no system prompt at all, the prompts are put back in front.
    """
    for strategy in strategies:
        if not callable(strategy):
            raise InvalidArgumentError(f"a strategy must be a function, not {strategy!r}")

    def trim(messages: list[JsonObject]) -> list[JsonObject]:
        for strategy in strategies:
            messages = _mend(messages, list(strategy(list(messages))))
        return messages

    return trim


def _newest(
    messages: list[JsonObject], budget: int, cost: Callable[[JsonObject], int]
) -> list[JsonObject]:
    """Keep the prompts, and whole groups from the end until one does not fit."""
    pairing = Pairing(messages)
    kept = []
    for group in pairing.groups():
        if pairing.orphans.isdisjoint(group):
            budget -= sum(cost(messages[i]) for i in group if not _is_prompt(messages[i]))
            if budget < 0:
                break
            kept.append(group)
    return _select(messages, kept)


def _mend(before: list[JsonObject], after: list[JsonObject]) -> list[JsonObject]:
    pairing = Pairing(after)
    broken = set(pairing.orphans)
    if unanswered := pairing.unanswered():
        running = Pairing(before).unanswered()  # These had no result to lose.
        for call, positions in unanswered.items():
            broken.update(positions[: max(0, len(positions) - len(running.get(call, ())))])
    after = _select(after, (group for group in pairing.groups() if broken.isdisjoint(group)))
    if any(map(_is_prompt, after)):
        return after
    return [*filter(_is_prompt, before), *after]


def _select(messages: list[JsonObject], groups: Iterable[range]) -> list[JsonObject]:
    kept = set(chain.from_iterable(groups))
    return [message for i, message in enumerate(messages) if i in kept or _is_prompt(message)]


def _is_prompt(message: JsonObject) -> bool:
    return message.get("role") in ("system", "developer")


def _chars(value: object, key: str = "") -> int:
    """Count the text in a message, and its tools' data as JSON; not its roles, types and ids."""
    if value is None or key in _LABELS:
        return 0
    if isinstance(value, str):
        return len(value)
    if key in _TOOL_DATA:
        return len(json.dumps(value, ensure_ascii=False, default=str))
    if isinstance(value, Mapping):
        return sum(_chars(item, name) for name, item in value.items())
    return sum(map(_chars, value)) if isinstance(value, list) else len(str(value))
