"""Between callers' models, which may hold anything, and the checked ones that storage takes."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError

from sessionstore.contract.errors import FailedPreconditionError, InvalidArgumentError
from sessionstore.contract.models import (
    JsonObject,
    SessionSnapshot,
    SessionState,
    SnapshotInfo,
    SnapshotStatus,
)
from sessionstore.contract.values import check_id, check_json, check_object, check_size, shown
from sessionstore.core.shapes import new_state

_INFO_FIELDS = tuple(SnapshotInfo.model_fields)


def first_problem(error: ValidationError, root: str) -> str:
    """Say where validation failed and why, without the stored text."""
    problem = error.errors(include_input=False, include_url=False)[0]
    return f"{'.'.join([root, *map(str, problem['loc'])])}: {problem['msg']}"


def _expect(value: object, model: type[BaseModel], name: str) -> None:
    if not isinstance(value, model):
        raise InvalidArgumentError(f"expected a {name} or None, not {type(value).__name__}")


def checked_info(proposed: SnapshotInfo) -> SnapshotInfo:
    """Copy a caller's metadata, validating it again, since `model_copy` and assignment do not."""
    _expect(proposed, SnapshotInfo, "SnapshotInfo")
    fields = vars(proposed)
    if fields["error"] is not None:  # Pydantic would turn its bytes keys into strings.
        check_json(fields["error"], "snapshot", "error")
    try:
        info = SnapshotInfo.model_validate({name: fields[name] for name in _INFO_FIELDS})
    except ValidationError as error:
        raise InvalidArgumentError(first_problem(error, "snapshot")) from None
    info.__pydantic_extra__ = _unknown_fields(proposed, SessionSnapshot)
    if info.parent_id:
        check_id(info.parent_id, "parent_id")
    if info.status is None:
        info.status = SnapshotStatus.COMPLETED
    return info


def _unknown_fields(value: BaseModel, model: type[BaseModel]) -> JsonObject:
    """A model's extras, and the fields that a subclass added, as JSON would carry them."""
    extra = dict(value.__pydantic_extra__ or ())
    known = model.__pydantic_fields__
    if added := vars(value).keys() - known.keys():
        extra |= value.model_dump(by_alias=True, include=added)
    if extra:
        for name, field in known.items():
            if field.alias in extra or name in extra:
                raise InvalidArgumentError(
                    f"{name!r} was also set as an unknown field: in Python, write only that name"
                )
    return extra


def checked_list(values: Iterable[JsonObject], name: str) -> list[JsonObject]:
    """Copy a list of messages or artifacts. Storage checks the items that are new to it."""
    if type(values) is not list and (
        isinstance(values, str | bytes | Mapping | BaseModel) or not isinstance(values, Iterable)
    ):
        raise InvalidArgumentError(
            f"{name} must be a list of JSON objects, not {type(values).__name__}"
        )
    return list(values)


def check_list(items: list[JsonObject], path: str, size_limit: int) -> None:
    """Refuse messages or artifacts that are not JSON, or are far too large to be worth writing."""
    size = 0
    for index, item in enumerate(items):
        size += check_object(item, path, index)
        check_size(size, size_limit)


def check_state(state: SessionState[Any], size_limit: int) -> None:
    """Refuse a state that is not JSON throughout, or is far too large."""
    check_list(state.messages, "state.messages", size_limit)
    check_list(state.artifacts, "state.artifacts", size_limit)
    check_size(check_json(state.custom, "state.custom"), size_limit)
    check_size(check_json(state.__pydantic_extra__, "state"), size_limit)


class States:
    """Turns `custom` into JSON and back, by the `state_type` option."""

    def __init__(self, state_type: Any) -> None:
        try:
            self._adapter = None if state_type is None else TypeAdapter(state_type)
        except PydanticUserError as error:
            raise InvalidArgumentError(f"state_type: {error.message}") from None
        if self._adapter is not None and not self._adapter.pydantic_complete:
            raise InvalidArgumentError("state_type is not a type, or names one that is not defined")

    def load_custom(self, custom: Any) -> Any:
        """From JSON to the caller's type."""
        if self._adapter is None or custom is None:
            return custom
        try:
            return self._adapter.validate_python(custom, strict=False)
        except ValidationError as error:
            problem = first_problem(error, "custom")
        raise FailedPreconditionError(f"the stored state does not fit state_type: {problem}")

    def dump_custom(self, custom: Any) -> Any:
        """From the caller's type to JSON."""
        if custom is None or (self._adapter is None and not isinstance(custom, BaseModel)):
            return custom
        adapter = self._adapter or TypeAdapter(type(custom))
        try:
            typed = adapter.validate_python(custom)
            plain = adapter.dump_python(typed, mode="json", by_alias=True, round_trip=True)
            back = adapter.validate_python(plain, strict=False)
            before, after = (adapter.dump_python(v, round_trip=True) for v in (typed, back))
        except ValidationError as error:
            raise InvalidArgumentError(first_problem(error, "state.custom")) from None
        except ValueError as error:
            check_json(custom if isinstance(custom, dict | list) else None, "state.custom")
            raise InvalidArgumentError(f"state.custom cannot be written as JSON: {error}") from None
        if before != after:  # Such as a secret, which Pydantic masks, or bytes in a plain dict.
            path = _first_change(before, after, "state.custom")
            raise InvalidArgumentError(f"{path} would not come back the same from JSON")
        return plain

    def load(self, state: SessionState[Any] | None) -> SessionState[Any] | None:
        """Give a state from storage its typed `custom`."""
        if state is not None and self._adapter is not None:
            state.custom = self.load_custom(state.custom)
        return state

    def dump(self, state: SessionState[Any] | None) -> SessionState[Any] | None:
        """Make the state that storage takes: a shallow copy of the caller's."""
        if state is None:
            return None
        _expect(state, SessionState, "SessionState")
        if state.session_id not in (None, ""):
            check_id(state.session_id, "state.session_id")
        return new_state(
            state.session_id,
            checked_list(state.messages, "state.messages"),
            self.dump_custom(state.custom),
            checked_list(state.artifacts, "state.artifacts"),
            _unknown_fields(state, SessionState),
        )

    def split(
        self, proposed: SessionSnapshot[Any]
    ) -> tuple[SnapshotInfo, SessionState[Any] | None]:
        """Take apart and check what a mutator returned."""
        _expect(proposed, SessionSnapshot, "SessionSnapshot")
        info, state = checked_info(proposed), self.dump(proposed.state)
        if not info.session_id and state is not None:
            info.session_id = state.session_id
        return info, state


UNTYPED = States(None)


def _first_change(before: Any, after: Any, path: str) -> str:
    """The path of the first place where two unequal values differ."""
    if isinstance(before, list) and isinstance(after, list):
        before, after = dict(enumerate(before)), dict(enumerate(after))
    if isinstance(before, dict) and isinstance(after, dict):
        for step, item in before.items():
            if step not in after or item != after[step]:
                return _first_change(item, after.get(step), f"{path}[{shown(step)}]")
    return path
