"""Where each record lives. Ids are hashed, so keys are short and safe whatever the id."""

import os
import re
from functools import lru_cache
from hashlib import blake2b

from sessionstore.contract.values import utf8
from sessionstore.engine.driver import Key

ROOT = "root"
_LOCATOR = "at"
_BUCKETS = "0123"
_SORTED_BYTES = 100
_TAG = 8  # Hex digits of the tenant's digest in other keys: enough to narrow a survey.

_OURS = re.compile(
    r"s\.[0-9a-f]{8}\.[0-9a-f]{32}/(root|o[0-9a-f]+\.[0-9a-f]{10}\.[0-9]+)"
    r"|l\.[0-9a-f]{8}\.[0-9a-f]{32}/at"
    r"|c\.[0-9a-f]{32}\.[0-3]/n[0-9a-f]+\.[0-9a-f]{32}"
)


def is_ours(key: Key) -> bool:
    """Whether a key that a scan found is one that the engine makes."""
    return _OURS.fullmatch(f"{key.partition}/{key.name}") is not None


@lru_cache(maxsize=256)
def scope_of(tenant: str) -> str:
    """A tenant as keys and roots name it."""
    return blake2b(utf8(tenant), digest_size=16).hexdigest()


def _partition(kind: str, scope: str, name: str) -> str:
    digest = blake2b(utf8(scope + name), digest_size=16).hexdigest()
    return f"{kind}.{tag_of(scope)}.{digest}"


def session_partition(scope: str, session_id: str) -> str:
    """The partition of a session's root and objects."""
    return _partition("s", scope, session_id)


def locator_key(scope: str, snapshot_id: str) -> Key:
    """The record that says which session a snapshot is in."""
    return Key(_partition("l", scope, snapshot_id), _LOCATOR)


def digest_of(partition: str) -> bytes:
    """The short form of a session's or locator's partition, within its tenant."""
    return bytes.fromhex(partition[-32:])


def session_beside(partition: str, digest: bytes) -> str:
    """The session with this digest, in the tenant that any other partition belongs to."""
    return f"s.{partition[2 : 2 + _TAG]}.{digest.hex()}"


def locator_beside(partition: str, digest: bytes) -> Key:
    """The locator with this digest, in the tenant that any other partition belongs to."""
    return Key(f"l.{partition[2 : 2 + _TAG]}.{digest.hex()}", _LOCATOR)


def catalogue_partitions(scope: str) -> list[str]:
    """The few partitions that list a tenant's sessions."""
    return [f"c.{scope}.{bucket}" for bucket in _BUCKETS]


def catalogue_start(starts_with: str) -> str:
    """How the catalogue's names begin, for session ids that begin so."""
    return "n" + utf8(starts_with)[:_SORTED_BYTES].hex()


def catalogue_key(scope: str, session_id: str) -> Key:
    """A session's entry in its tenant's catalogue."""
    digest = session_partition(scope, session_id)[-32:]
    bucket = _BUCKETS[int(digest[0], 16) % len(_BUCKETS)]
    return Key(f"c.{scope}.{bucket}", f"{catalogue_start(session_id)}.{digest}")


def listed_session(entry: Key) -> str:
    """The partition of the session that a catalogue entry lists."""
    return session_beside(entry.partition, digest_of(entry.name))


def survey_start(kind: str, scope: str | None) -> str:
    """How partitions of a kind (`s`, `l` or `c`) begin: a tenant's and a few others', or all."""
    return f"{kind}." if scope is None else f"{kind}.{tag_of(scope)}"


def new_object_name(version: int) -> str:
    """A name, never used before, for an object that root `version` will refer to."""
    return f"o{version:x}.{os.urandom(5).hex()}"


def object_version(key: Key) -> int:
    """The root version that an object was written for."""
    return int(key.name[1 : key.name.index(".")], 16)


def tag_of(scope: str) -> str:
    """As much of a tenant's scope as its sessions' and locators' partitions have."""
    return scope[:_TAG]
