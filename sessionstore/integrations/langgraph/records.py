"""The entries of a thread's log, and their form as a session's messages."""

import secrets
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import msgpack
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from sessionstore.contract.errors import CorruptDataError, FailedPreconditionError
from sessionstore.contract.models import JsonObject
from sessionstore.integrations.langgraph.message_lists import MessageListSerializer, as_list
from sessionstore.integrations.langgraph.splices import Splice
from sessionstore.integrations.rebuilding import Memo

Blob: TypeAlias = tuple[str, bytes]
"""A serialiser's type tag and bytes."""
Value: TypeAlias = tuple[str, bytes | int]
"""A blob, or for a large one its type tag and the id of its splice."""
Version: TypeAlias = str | int | float | None


class Saved(NamedTuple):
    """A checkpoint. `header` is all of it but the channels' values."""

    namespace: str
    id: str
    parent_id: str | None
    header: Blob
    metadata: Blob
    channels: dict[str, tuple[Version, Value]]


class Write(NamedTuple):
    """One pending write. A negative `position` marks a special channel, whose last write wins."""

    namespace: str
    checkpoint_id: str
    task_id: str
    position: int
    task_path: str
    channel: str
    value: Value


@dataclass(slots=True)
class Record:
    """What one commit adds. A roll-over ends with one that names the `archive` snapshot."""

    splices: dict[int, Splice] = field(default_factory=dict)
    checkpoints: list[Saved] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    archive: str | None = None

    @property
    def stands_alone(self) -> bool:
        """Whether it can be read without any earlier record."""
        used = [data for saved in self.checkpoints for _, (_, data) in saved.channels.values()]
        return all(isinstance(data, bytes) or data in self.splices for data in used) and not any(
            added.base for added in self.splices.values()
        )


class Codec:
    """Serialises values and records.

    Ciphertexts share no bytes, so an `EncryptedSerializer` is taken apart: its inner serialiser
    makes the values, and its cipher encrypts each record whole.
    """

    def __init__(self, serde: SerializerProtocol, memo: Memo) -> None:
        self._serde, self._cipher = serde, None
        if type(serde) is EncryptedSerializer:
            self._serde, self._cipher = serde.serde, serde.cipher
        if type(self._serde) is JsonPlusSerializer:
            self._serde = MessageListSerializer(self._serde, memo)

    def dumps(self, value: object) -> Blob:
        """Serialise a value to bytes that its owner can no longer change."""
        tag, data = self._serde.dumps_typed(value)
        return tag, bytes(data)

    def loads(self, blob: Blob) -> Any:
        """Build a fresh value."""
        return self._serde.loads_typed(blob)

    def loads_each(self, blobs: list[Blob]) -> list[Any]:
        """Build fresh values. As one list, those that recur can be copied."""
        if isinstance(self._serde, MessageListSerializer) and (joined := as_list(blobs)):
            return list(self.loads(joined))
        return list(map(self.loads, blobs))

    def to_message(self, record: Record) -> JsonObject:
        """Pack a record under a new id. Latin-1, unlike Base64, leaves text compressible."""
        fields = list(record.splices.items()), record.checkpoints, record.writes, record.archive
        data = msgpack.packb(fields, unicode_errors="surrogatepass")
        message = {"id": secrets.token_urlsafe(9)}
        if self._cipher:
            message["cipher"], data = self._cipher.encrypt(data)
        message["langgraph"] = data.decode("latin-1")
        return message

    def from_message(self, message: JsonObject) -> Record:
        """Unpack a record."""
        if "langgraph" not in message:
            raise CorruptDataError("the thread's session holds a message that no saver wrote")
        data = message["langgraph"].encode("latin-1")
        if "cipher" in message:
            if not self._cipher:
                raise FailedPreconditionError(
                    "the thread is encrypted: pass its EncryptedSerializer as serde"
                )
            data = self._cipher.decrypt(message["cipher"], data)
        splices, checkpoints, writes, archive = msgpack.unpackb(
            data, use_list=False, unicode_errors="surrogatepass"
        )
        return Record(
            {splice_id: Splice._make(fields) for splice_id, fields in splices},
            list(map(Saved._make, checkpoints)),
            list(map(Write._make, writes)),
            archive,
        )
