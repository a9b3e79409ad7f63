"""Bytes: JSON values as MessagePack, compression, and the frame around every record."""

import os
import threading
import zlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import msgpack
import zstandard

from sessionstore.contract.errors import CorruptDataError
from sessionstore.contract.values import check_format
from sessionstore.engine.driver import Expect, Key, Put, Stamp

FORMAT_VERSION = 1
FRAME_OVERHEAD = 5
_FORMAT_BYTE = bytes([FORMAT_VERSION])
_BIG_INTEGER = 1
_ROOM = 16 * 1024
_ERRORS = "surrogatepass"


def _plain(value: Any) -> Any:
    """Reduce a subclass of a JSON type, or an integer past 64 bits, to what MessagePack holds."""
    if isinstance(value, int):
        if -(1 << 63) <= value < 1 << 64:
            return int(value)
        size = value.bit_length() // 8 + 1
        return msgpack.ExtType(_BIG_INTEGER, value.to_bytes(size, signed=True))
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, dict):
        return dict(value)
    if isinstance(value, list):
        return list(value)
    if isinstance(value, float):
        return float(value)
    raise TypeError(type(value).__name__)


_strict_packer = partial(msgpack.Packer, strict_types=True, default=_plain, buf_size=_ROOM)


def encode_each(values: Sequence[Any]) -> list[bytes]:
    """Encode callers' values. Equal bytes mean the same JSON: `1`, `1.0` and `True` all differ.

    Raises `TypeError` or `ValueError` for much that is not JSON, but lets NaN and bytes through.
    """
    try:
        return list(map(_strict_packer().pack, values))
    except UnicodeEncodeError:  # A lone surrogate. Allowing for them always would cost double.
        return list(map(_strict_packer(unicode_errors=_ERRORS).pack, values))


def _big_integer(_code: int, data: bytes) -> int:
    return int.from_bytes(data, signed=True)


def decode_all(items: Sequence[bytes]) -> list[Any]:
    """Decode what `encode_each` gave, in one call."""
    joined = b"".join([b"\xdd" + len(items).to_bytes(4), *items])  # An array's header.
    values: list[Any] = msgpack.unpackb(joined, ext_hook=_big_integer, unicode_errors=_ERRORS)
    return values


def pack(structure: object, room: int = _ROOM) -> bytes:
    """Encode one of the engine's own structures. Past `room` bytes, the buffer doubles."""
    data: bytes = msgpack.Packer(unicode_errors=_ERRORS, buf_size=room).pack(structure)
    return data


def unpack(data: bytes) -> Any:
    """Decode one of the engine's own structures, with tuples for arrays."""
    return msgpack.unpackb(data, use_list=False, unicode_errors=_ERRORS)


class _Zstd(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_zstd = _Zstd()


def compress(data: bytes) -> bytes:
    return _zstd.compress(data)


def decompress(data: bytes) -> bytes:
    return _zstd.decompress(data)


def _checksum(key: Key, format_byte: bytes, payload: bytes | memoryview) -> bytes:
    seed = zlib.crc32(f"{key.partition}/{key.name}".encode() + format_byte)
    return zlib.crc32(payload, seed).to_bytes(4)


def frame(key: Key, payload: bytes | memoryview) -> bytes:
    """Make a record: the format version, a checksum that also covers the key, and the payload."""
    return b"".join((_FORMAT_BYTE, _checksum(key, _FORMAT_BYTE, payload), payload))


def put(
    key: Key,
    payload: bytes | memoryview,
    expect: Expect | Stamp,
    doc: str | None = None,
    notify: bool = False,
) -> Put:
    """Frame a payload. Its version is random, so a stamp cannot recur even after a restore."""
    version = int.from_bytes(os.urandom(7)) >> 4 | 1
    return Put(key, frame(key, payload), expect, version, doc, notify)


def unframe(key: Key, data: bytes) -> bytes:
    """Give a record's payload, if the record is whole and of a format that this release reads."""
    payload = data[FRAME_OVERHEAD:]
    if data[1:FRAME_OVERHEAD] != _checksum(key, data[:1], payload):
        raise CorruptDataError(f"record {key.partition}/{key.name} fails its checksum")
    check_format(data[0], FORMAT_VERSION)
    return payload
