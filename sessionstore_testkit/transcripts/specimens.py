"""Examples made from a framework's own type annotations, so that no field or kind is left out."""

import inspect
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from enum import Enum
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from typing_extensions import get_type_hints, is_typeddict

Fields = dict[str, Any]

_JSON = {"snake_case": 1, "camelCase": [1.0, True]}
_TEXTS = {
    ("uri", "url"): "https://example.com/a.png",
    ("mime_type", "media_type", "content_type"): "image/png",
    ("arguments",): '{"a":1}',
}
_SCALARS: dict[object, object] = {
    bool: True,
    int: 7,
    float: 0.5,
    bytes: b"\xff\x00\xfe",
    datetime: "2030-01-02T03:04:05Z",
    dict: _JSON,
    object: _JSON,
    Any: _JSON,
}


def specimens(kind: Any, name: str = "", known: Mapping[object, list[Any]] = {}) -> list[Any]:
    """Plain values of a type, which between them fill each field and take each arm of a union.

    Text is the `name` of its field, unless that calls for a format. `known` has the values of any
    types or fields that need no making; with none, they are left out.
    """
    if name in known:
        return known[name]
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Literal:
        return list(arguments)
    if origin in (typing.Union, UnionType):
        return [value for arm in arguments for value in specimens(arm, name, known)]
    if inspect.isclass(origin) and arguments:
        items = specimens(arguments[-1], name, known)
        if issubclass(origin, Mapping):
            return [{f"{name}_{number}": item for number, item in enumerate(items)}]
        return [items] if issubclass(origin, Iterable) else []
    if kind in known:
        return known[kind]
    if kind is str:
        return [next((text for ends, text in _TEXTS.items() if name.endswith(ends)), name)]
    if kind in _SCALARS:
        return [_SCALARS[kind]]
    if inspect.isclass(kind) and issubclass(kind, Enum):
        return [list(kind)[-1].value]
    return filled(_fields_of(kind), {**known, kind: []})


def filled(fields: Fields, known: Mapping[object, list[Any]] = {}) -> list[Fields]:
    """As few dicts as hold every specimen of each of these annotated names."""
    columns = {name: specimens(kind, name, known) for name, kind in fields.items()}
    return [
        {name: column[row % len(column)] for name, column in columns.items() if column}
        for row in range(max(map(len, columns.values()), default=0))
    ]


def one_field_each(model: type[BaseModel], but: Iterable[str] = ()) -> Iterator[Fields]:
    """Dicts that each set just one of a model's fields, since fields may exclude one another."""
    for name, kind in _fields_of(model).items():
        if name not in but:
            yield from filled({name: kind}, {model: []})


def those_kept(candidates: Iterable[Fields], is_kept: Callable[[Fields], bool]) -> list[Fields]:
    """Leave out what the framework itself refuses or alters: no store has to keep that."""

    def passes(fields: Fields) -> bool:
        try:
            return is_kept(fields)
        except (ValueError, TypeError):
            return False

    return list(filter(passes, candidates))


def _fields_of(kind: Any) -> Fields:
    if inspect.isclass(kind) and issubclass(kind, BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    return get_type_hints(kind) if is_typeddict(kind) else {}
