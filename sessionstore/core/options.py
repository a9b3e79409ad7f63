"""The options that every reference store takes."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, TypedDict, Unpack

from sessionstore.contract.errors import InvalidArgumentError
from sessionstore.contract.models import Context
from sessionstore.contract.values import check_count, check_id, shown

DEFAULT_TENANT = "global"
_LONGEST_TIMEOUT = 1_000_000  # SDKs count milliseconds in 32 bits.


class StoreOptions(TypedDict, total=False):
    """Keyword options, as described in docs/stores.md."""

    prefix: str | Callable[[Context], str]
    max_persisted_chain_length: int | None
    reject_branching_sessions: bool
    shard_size: int | None
    ttl: float | None
    poll_interval: float
    create_if_not_exists: bool | None
    state_type: Any
    max_snapshot_size: int
    cache_size: int
    timeout: float


@dataclass(frozen=True, repr=False)
class Settings:
    """`StoreOptions`, checked and with their defaults."""

    prefix: str | Callable[[Context], str] = DEFAULT_TENANT
    max_persisted_chain_length: int | None = 0
    reject_branching_sessions: bool = False
    shard_size: int | None = None
    ttl: float | None = None
    poll_interval: float = 2.0
    create_if_not_exists: bool | None = None
    state_type: Any = None
    max_snapshot_size: int = 256 << 20
    cache_size: int = 64 << 20
    timeout: float = 10.0

    @classmethod
    def of(cls, options: StoreOptions) -> "Settings":
        """Check a constructor's keyword options."""
        known = StoreOptions.__annotations__
        if unknown := sorted(options.keys() - known.keys()):
            raise InvalidArgumentError(
                f"unknown option {unknown[0]!r}; the options are {', '.join(known)}"
            )
        return cls(**options)

    def __post_init__(self) -> None:
        if not callable(self.prefix):
            check_id(self.prefix, "prefix")
        if self.max_persisted_chain_length is not None:
            check_count(self.max_persisted_chain_length, "max_persisted_chain_length")
        if self.shard_size is not None:
            check_count(self.shard_size, "shard_size", least=1)
        check_count(self.max_snapshot_size, "max_snapshot_size", least=1)
        check_count(self.cache_size, "cache_size")
        if self.ttl is not None:
            _check_seconds(self.ttl, "ttl")
        for name in ("reject_branching_sessions", "create_if_not_exists"):
            if getattr(self, name) not in (True, False, None):
                raise InvalidArgumentError(f"{name} must be True or False")
        _check_seconds(self.poll_interval, "poll_interval")
        _check_seconds(self.timeout, "timeout")
        if self.timeout > _LONGEST_TIMEOUT:
            raise InvalidArgumentError(f"timeout must be at most {_LONGEST_TIMEOUT} seconds")


def _check_seconds(value: object, name: str) -> None:
    if not isinstance(value, int | float) or isinstance(value, bool) or not 0 < value < math.inf:
        raise InvalidArgumentError(f"{name} must be a positive number of seconds: {shown(value)}")


def spell_out_options(init: Any) -> None:
    """Make `**options` show as named parameters, to `help()` and to the kit's detection."""
    signature = inspect.signature(init)
    *named, last = signature.parameters.values()
    if last.annotation in (Unpack[StoreOptions], "Unpack[StoreOptions]"):
        named += [
            inspect.Parameter(f.name, last.KEYWORD_ONLY, default=f.default, annotation=f.type)
            for f in fields(Settings)
            if f.name not in signature.parameters
        ]
        init.__signature__ = signature.replace(parameters=named)
