"""The data that stores hold: snake_case in Python, camelCase in JSON."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Any, Generic, TypeAlias

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, GetPydanticSchema
from pydantic.alias_generators import to_camel
from pydantic_core import core_schema
from typing_extensions import TypeVar

S = TypeVar("S", default=Any)

JsonObject: TypeAlias = dict[str, Any]
Context: TypeAlias = Mapping[str, Any]
"""The caller's request data, such as who is signed in."""

# Any dict passes as it is. Pydantic would copy each one, on every turn, and turn bytes keys into
# strings without a word.
_Item: TypeAlias = Annotated[
    JsonObject,
    GetPydanticSchema(
        lambda source, handler: core_schema.json_or_python_schema(
            handler(source), core_schema.is_instance_schema(dict)
        )
    ),
]


class SnapshotStatus(StrEnum):
    """Where a snapshot's turn stands."""

    PENDING = "pending"
    ABORTING = "aborting"
    COMPLETED = "completed"
    FAILED = "failed"
    ABORTED = "aborted"

    @property
    def is_terminal(self) -> bool:
        """Whether this status can never change again."""
        return self not in (SnapshotStatus.PENDING, SnapshotStatus.ABORTING)


class _Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, serialize_by_alias=True, extra="allow"
    )

    def model_dump(
        self, *, mode: str = "python", by_alias: bool | None = None, **options: Any
    ) -> dict[str, Any]:
        """As Pydantic's, with Python's names in Python mode and JSON's in JSON mode."""
        by_alias = mode == "json" if by_alias is None else by_alias
        return super().model_dump(mode=mode, by_alias=by_alias, **options)


class SessionState(_Model, Generic[S]):
    """A conversation at one moment."""

    session_id: str | None = None
    messages: list[_Item] = Field(default_factory=list)
    custom: S | None = None
    artifacts: list[_Item] = Field(default_factory=list)


class SnapshotInfo(_Model):
    """A snapshot without its state."""

    snapshot_id: str | None = None
    session_id: str | None = None
    parent_id: str | None = None
    created_at: AwareDatetime | None = None
    updated_at: AwareDatetime | None = None
    heartbeat_at: AwareDatetime | None = None
    status: SnapshotStatus | None = None
    finish_reason: str | None = None
    error: JsonObject | None = None


class SessionSnapshot(SnapshotInfo, Generic[S]):
    """One turn of a session, with the whole state after it."""

    state: SessionState[S] | None = None
