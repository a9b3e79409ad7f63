"""States and other JSON, to and from a session's logs."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, cast

from sessionstore.contract.errors import InvalidArgumentError
from sessionstore.contract.models import JsonObject, SessionState
from sessionstore.contract.values import check_json, check_object, check_size
from sessionstore.core.shapes import new_state
from sessionstore.engine import codec, log, spans, templates
from sessionstore.engine.log import Log, Spans
from sessionstore.engine.objects import Objects
from sessionstore.engine.records import Body, Entry, Pairs

MESSAGES, ARTIFACTS, PAIRS = range(3)
_INLINE_BYTES = 96
_ITEMS_A_STEP = 128
_KEPT_BY_EXTENDING = ("artifacts", "unknown", "session_id")


def _spans_of(pairs: Pairs) -> Spans:
    return () if not pairs or type(pairs[0]) is bytes else cast(Spans, pairs)


class Content:
    """The logs under one root, and the additions to them."""

    def __init__(self, objects: Objects, logs: Sequence[Log], size_limit: int) -> None:
        self._objects = objects
        self.logs = list(logs)
        self.size_limit = size_limit
        self.added_bytes = 0

    # Reading

    def read_list(self, which: int, held: Spans, last: int | None = None) -> list[JsonObject]:
        """Give messages or artifacts, or the last so many."""
        if not held:
            return []
        objects = self._objects
        items = log.read(objects, self.logs[which], spans.last(held, last))
        if last is not None:
            return codec.decode_all(items)
        return templates.decode(objects.cache, (objects.partition, which), items)

    def read_pairs(self, pairs: Pairs) -> Any:
        """Give the value that `write_pairs` stored."""
        if not pairs:
            return None
        stored = _spans_of(pairs)
        items = log.read(self._objects, self.logs[PAIRS], stored) if stored else pairs
        decoded = codec.decode_all(cast(Sequence[bytes], items))
        return decoded[0][1] if decoded[0][0] is None else dict(decoded)

    def read_state(self, body: Body, session_id: str, last: int | None) -> SessionState[Any]:
        return new_state(
            session_id if body.session_id is True else cast(str | None, body.session_id),
            self.read_list(MESSAGES, body.messages, last),
            self.read_pairs(body.custom),
            self.read_list(ARTIFACTS, body.artifacts),
            self.read_pairs(body.unknown),
        )

    def read_growth(self, old: Body, new: Body) -> tuple[list[JsonObject], list[Any]] | None:
        """Give what `extend_state` would need to make `new` from `old`, if it could."""
        count = spans.count(new.messages) - spans.count(old.messages)
        added = spans.last(new.messages, count)
        kept = all(getattr(old, part) == getattr(new, part) for part in _KEPT_BY_EXTENDING)
        if not kept or spans.chain([*old.messages, *added]) != spans.chain(new.messages):
            return None
        customs = [] if new.custom == old.custom else [self.read_pairs(new.custom)]
        return self.read_list(MESSAGES, added, count), customs

    # Writing

    def write_state(self, state: SessionState[Any], session_id: str, like: Body) -> Body:
        """Store a state, sharing whatever it has in common with `like`."""
        messages, size = self._write_list(MESSAGES, state.messages, like.messages, "state.messages")
        artifacts, more = self._write_list(
            ARTIFACTS, state.artifacts, like.artifacts, "state.artifacts"
        )
        custom, custom_size = self.write_pairs(state.custom, like.custom, "state.custom")
        unknown, rest = self.write_pairs(state.__pydantic_extra__ or None, like.unknown, "state")
        owner = True if state.session_id == session_id else state.session_id
        return Body(messages, artifacts, custom, unknown, owner, size + more + rest, custom_size)

    def extend_state(
        self, body: Body, messages: list[JsonObject], update_custom: Callable[[Any], Any] | None
    ) -> Body:
        """Store `body` with more messages, without reading those that it has."""
        for index, message in enumerate(messages):
            check_object(message, "messages", index)
        items, size = self._encode(messages, lambda _: None, body.size)
        custom, custom_size = body.custom, body.custom_size
        if update_custom is not None:
            value = update_custom(self.read_pairs(custom))
            custom, custom_size = self.write_pairs(value, custom, "state.custom")
        held = self._tidy(MESSAGES, spans.chain([*body.messages, self._append(MESSAGES, items)]))
        return Body(held, body.artifacts, custom, body.unknown, body.session_id, size, custom_size)

    def write_pairs(self, value: Any, like: Pairs, path: str) -> tuple[Pairs, int]:
        """Store any JSON value, an object key by key, and give its encoded size too."""
        if value is None:
            return (), 0
        keyed = isinstance(value, dict) and len(value) > 0
        pairs: list[Any] = list(map(list, value.items())) if keyed else [[None, value]]

        def check(indices: Iterable[int]) -> None:
            check_json(dict(pairs[at] for at in indices) if keyed else value, path)

        if keyed and None in value:  # It would encode like a value that is not an object.
            check_json(value, path)
        items, size = self._encode(pairs, check)
        if size <= _INLINE_BYTES:
            check(range(len(items)))
            return tuple(items), size
        return self._share(PAIRS, items, _spans_of(like), check), size

    def _write_list(
        self, which: int, values: list[JsonObject], like: Spans, path: str
    ) -> tuple[Spans, int]:
        if not values:
            return (), 0

        def check(indices: Iterable[int]) -> None:
            for at in indices:
                check_object(values[at], path, at)

        items, size = self._encode(values, check)
        return self._share(which, items, like, check), size

    def _encode(
        self, values: Sequence[Any], check: Callable[[Iterable[int]], None], size: int = 0
    ) -> tuple[list[bytes], int]:
        """Encode items and add up their size, stopping soon after it passes the limit."""
        items: list[bytes] = []
        with suppress(TypeError, ValueError, OverflowError):
            for at in range(0, len(values), _ITEMS_A_STEP):
                items += (step := codec.encode_each(values[at : at + _ITEMS_A_STEP]))
                size += sum(map(len, step))
                check_size(size, self.size_limit)
            return items, size
        check(range(len(items), len(values)))  # This names the place.
        raise InvalidArgumentError("the snapshot holds a value that JSON cannot hold")

    def _share(
        self, which: int, items: list[bytes], like: Spans, check: Callable[[Iterable[int]], None]
    ) -> Spans:
        """Store the items that `like` lacks. The others have its bytes, so they passed `check`."""
        old = log.read(self._objects, self.logs[which], like)
        held, fresh = spans.share(items, old, like, self.logs[which].end)
        if fresh:
            check(fresh)
            self._append(which, [items[at] for at in fresh])
        return self._tidy(which, held)

    def _append(self, which: int, items: Sequence[bytes]) -> tuple[int, int]:
        start = self.logs[which].end
        self.logs[which] = log.extend(self._objects, self.logs[which], items)
        self.added_bytes += sum(map(len, items))
        return start, start + len(items)

    def _tidy(self, which: int, held: Spans) -> Spans:
        """Bound the number of spans, or scattered edits would make entries grow without end."""
        if len(held) <= spans.MOST_SPANS:
            return held
        part = spans.cheapest_merge(held)
        copy = self._append(which, log.read(self._objects, self.logs[which], held[part]))
        return (*held[: part.start], copy, *held[part.stop :])

    # Upkeep

    @staticmethod
    def used(entries: Iterable[Entry]) -> list[Spans]:
        """The positions of each log that these snapshots need."""
        used: list[set[tuple[int, int]]] = [set(), set(), set()]
        for entry in entries:
            body = Body(*entry.body or ())
            used[MESSAGES].update(body.messages)
            used[ARTIFACTS].update(body.artifacts)
            for pairs in (body.custom, body.unknown, entry.details):
                used[PAIRS].update(_spans_of(pairs))
        return [spans.union(each) for each in used]

    def collect(self, entries: Iterable[Entry], scrub: bool) -> None:
        """Let go of whatever none of these snapshots needs."""
        self.logs = [
            log.collect(self._objects, each, live, scrub)
            for each, live in zip(self.logs, self.used(entries), strict=True)
        ]
