"""LangGraph's own serialiser, without working through the same messages at every checkpoint.

A MessagePack list is a header and then its items, so it can be made and read a run at a time. The
bytes and the objects are those that the serialiser alone would give.
"""

from contextlib import suppress
from functools import partial
from typing import Any

import msgpack
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from sessionstore.integrations.rebuilding import RUN, Memo, runs
from sessionstore.integrations.recipes import NotCopyableError

_TAG = "msgpack"
CLASSES: frozenset[type] = frozenset({AIMessage, HumanMessage, SystemMessage, ToolMessage})
"""These are made and dumped from their fields alone. A user's class may do anything."""
_LONG_LISTS = {b"\xdc": 3, b"\xdd": 5}
"""The first byte of a list of 16 items or more, and the length of its header."""
_EXTENSIONS = (b"\xc7", b"\xc8", b"\xc9")
_DELTA_SNAPSHOT = 7
"""The extension type around a `DeltaChannel`'s value."""


class MessageListSerializer(SerializerProtocol):
    """Wraps a `JsonPlusSerializer`, remembering the runs of messages that recur."""

    def __init__(self, serde: JsonPlusSerializer, memo: Memo) -> None:
        self._serde, self._memo = serde, memo

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        """Serialise a value."""
        if type(obj) is list and len(obj) >= RUN and type(obj[0]) in CLASSES:
            items = obj.copy()  # A running node may be changing the list.
            *whole, rest = runs(items)
            with suppress(NotCopyableError):
                parts = [self._memo.dumped(run, self._dump) for run in whole]
                return _TAG, b"".join([_header(len(items)), *parts, self._dump(rest)])
        return self._serde.dumps_typed(obj)

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        """Build a value that shares nothing mutable with any other."""
        tag, packed = data
        if tag == _TAG and packed[:1] in _EXTENSIONS:
            code, inner = msgpack.unpackb(packed)
            if code == _DELTA_SNAPSHOT and _is_long_list_of_objects(inner):
                empty = msgpack.packb(msgpack.ExtType(code, _header(0)))
                return self._serde.loads_typed((tag, empty))._replace(value=self._load_list(inner))
        elif tag == _TAG and _is_long_list_of_objects(packed):
            return self._load_list(packed)
        return self._serde.loads_typed(data)

    def _dump(self, items: list[Any]) -> bytes:
        tag, data = self._serde.dumps_typed(items)
        if tag != _TAG:  # It fell back on pickle.
            raise NotCopyableError
        return data[len(_header(len(items))) :]

    def _load_list(self, packed: bytes) -> list[Any]:
        reader = msgpack.Unpacker(max_buffer_size=len(packed), read_size=len(packed))
        reader.feed(packed)
        whole, rest = divmod(reader.read_array_header(), RUN)
        items: list[Any] = []
        for _ in range(whole):
            start = reader.tell()
            for _ in range(RUN):
                reader.skip()
            run = packed[start : reader.tell()]
            known = self._memo.built(self._serde, run, partial(self._load_messages, run))
            items += known or self._load(RUN, run)
        return items + self._load(rest, packed[reader.tell() :])

    def _load(self, count: int, data: bytes) -> list[Any]:
        items: list[Any] = self._serde.loads_typed((_TAG, _header(count) + data))
        return items

    def _load_messages(self, run: bytes) -> list[BaseMessage | list[BaseMessage]]:
        items = self._load(RUN, run)
        for item in items:
            if not CLASSES.issuperset(map(type, item if type(item) is list else [item])):
                raise NotCopyableError
        return items


def as_list(blobs: list[tuple[str, bytes]]) -> tuple[str, bytes] | None:
    """Join serialised values into one serialised list, if they are all MessagePack."""
    if any(tag != _TAG for tag, _ in blobs):
        return None
    return _TAG, b"".join([_header(len(blobs)), *(data for _, data in blobs)])


def _is_long_list_of_objects(packed: bytes) -> bool:
    """Whether it begins with an object, or with a short list that does, as a node's write would."""
    start = _LONG_LISTS.get(packed[:1])
    if start is None:
        return False
    start += 0x91 <= packed[start] <= 0x9F
    return packed[start : start + 1] in _EXTENSIONS


def _header(count: int) -> bytes:
    header: bytes = msgpack.Packer(buf_size=8).pack_array_header(count)
    return header
