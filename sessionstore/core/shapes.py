"""Building models quickly, from parts that are known to be right, and taking them apart."""

from typing import Any, TypeVar

from pydantic import BaseModel

from sessionstore.contract.models import JsonObject, SessionSnapshot, SessionState, SnapshotInfo

M = TypeVar("M", bound=BaseModel)

_BLANK_INFO = dict.fromkeys(SnapshotInfo.model_fields)
_set = object.__setattr__


def build(model: type[M], fields: dict[str, Any], extra: JsonObject | None = None) -> M:
    """Make a model from all its fields, known to be right. `model_construct` is 5 times slower."""
    made = model.__new__(model)
    _set(made, "__dict__", fields)
    _set(made, "__pydantic_fields_set__", {*fields, *(extra or ())})
    _set(made, "__pydantic_extra__", extra or {})
    _set(made, "__pydantic_private__", None)
    return made


def new_info(**fields: Any) -> SnapshotInfo:
    """Make metadata from some fields, known to be right."""
    return build(SnapshotInfo, _BLANK_INFO | fields)


def new_state(
    session_id: str | None,
    messages: list[JsonObject],
    custom: Any,
    artifacts: list[JsonObject],
    extra: JsonObject | None = None,
) -> SessionState[Any]:
    """Make a state around these very objects."""
    fields = {
        "session_id": session_id,
        "messages": messages,
        "custom": custom,
        "artifacts": artifacts,
    }
    return build(SessionState, fields, extra)


def join(info: SnapshotInfo, state: SessionState[Any] | None) -> SessionSnapshot[Any]:
    """Put metadata and state together."""
    return build(SessionSnapshot, {**vars(info), "state": state}, info.__pydantic_extra__)


def to_document(model: BaseModel) -> JsonObject:
    """Give a model's fields by their JSON names. Unset fields are left out, as Genkit does."""
    fields = model.__pydantic_fields__.items()
    known = {field.alias or name: getattr(model, name) for name, field in fields}
    return {k: v for k, v in known.items() if v is not None} | (model.model_extra or {})
