"""Firestore's structured queries, over documents in memory."""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from google.cloud.firestore_v1.field_path import parse_field_path
from google.cloud.firestore_v1.types import Document, StructuredQuery

Message: TypeAlias = Any
"""A raw protocol buffer. The SDK has no types for them."""

_Operator = StructuredQuery.FieldFilter.Operator
_COMPARISONS: dict[int, Callable[[Any, Any], bool]] = {
    _Operator.LESS_THAN: operator.lt,
    _Operator.LESS_THAN_OR_EQUAL: operator.le,
    _Operator.GREATER_THAN: operator.gt,
    _Operator.GREATER_THAN_OR_EQUAL: operator.ge,
    _Operator.EQUAL: operator.eq,
}
_NAME = "__name__"
# Values of different types sort by these ranks.
_ORDERS: dict[str, Callable[[Any], tuple[int, Any]]] = {
    "null_value": lambda value: (0, 0),
    "boolean_value": lambda value: (1, value),
    "integer_value": lambda value: (2, value),
    "double_value": lambda value: (2, value),
    "timestamp_value": lambda value: (3, value.ToNanoseconds()),
    "string_value": lambda value: (4, value),
    "bytes_value": lambda value: (5, value),
    "reference_value": lambda value: (6, value.split("/")),
}


def run_query(parent: str, query: Message, documents: Iterable[Message]) -> list[Message]:
    """Give the documents that a query selects, in its order."""
    (source,) = query.from_
    if source.all_descendants:
        raise NotImplementedError("collection group queries")
    collection = f"{parent}/{source.collection_id}"
    filters = _conjuncts(query.where)
    paths = _ordering(query, filters)
    rows = [
        ([_field(document, path) for path in paths], document)
        for document in documents
        if document.name.rpartition("/")[0] == collection
        and all(_passes(document, condition) for condition in filters)
    ]
    rows = sorted((row for row in rows if None not in row[0]), key=operator.itemgetter(0))
    found = [
        document
        for position, document in rows
        if (not query.HasField("start_at") or _follows(position, query.start_at))
        and not (query.HasField("end_at") and _follows(position, query.end_at))
    ][query.offset :]
    if query.HasField("limit"):
        found = found[: query.limit.value]
    if query.select.fields:
        return [project(d, [field.field_path for field in query.select.fields]) for d in found]
    return found


def project(document: Message, paths: Iterable[str]) -> Message:
    """Copy a document with only some of its top-level fields."""
    names = [_top_level(path) for path in paths]
    return Document.pb()(
        name=document.name,
        create_time=document.create_time,
        update_time=document.update_time,
        fields={name: document.fields[name] for name in names if name in document.fields},
    )


def _top_level(path: str) -> str:
    name, *rest = parse_field_path(path)
    if rest:
        raise NotImplementedError("nested field paths")
    return str(name)


def _conjuncts(where: Message) -> list[Message]:
    kind = where.WhichOneof("filter_type")
    if kind is None:
        return []
    if kind == "field_filter" and where.field_filter.op in _COMPARISONS:
        return [where.field_filter]
    if where.composite_filter.op == StructuredQuery.CompositeFilter.Operator.AND:
        return [found for part in where.composite_filter.filters for found in _conjuncts(part)]
    raise NotImplementedError("filters other than ==, <, <=, > and >=, joined by AND")


def _ordering(query: Message, filters: list[Message]) -> list[str]:
    """Give the fields to sort by: those asked for, those with an inequality, then the name."""
    if any(order.direction == StructuredQuery.Direction.DESCENDING for order in query.order_by):
        raise NotImplementedError("descending order")
    ranged = {f.field.field_path for f in filters if f.op != _Operator.EQUAL} - {_NAME}
    return list(
        dict.fromkeys([*(o.field.field_path for o in query.order_by), *sorted(ranged), _NAME])
    )


def _passes(document: Message, condition: Message) -> bool:
    actual, wanted = _field(document, condition.field.field_path), _sortable(condition.value)
    if actual is None or actual[0] != wanted[0]:
        return False
    return _COMPARISONS[condition.op](actual, wanted)


def _follows(position: list[Any], cursor: Message) -> bool:
    boundary = [_sortable(value) for value in cursor.values]
    start = position[: len(boundary)]
    return start >= boundary if cursor.before else start > boundary


def _field(document: Message, path: str) -> tuple[int, Any] | None:
    if path == _NAME:
        return _ORDERS["reference_value"](document.name)
    name = _top_level(path)
    return _sortable(document.fields[name]) if name in document.fields else None


def _sortable(value: Message) -> tuple[int, Any]:
    kind = value.WhichOneof("value_type")
    if kind not in _ORDERS:
        raise NotImplementedError(f"comparing a {kind}")
    return _ORDERS[kind](getattr(value, kind))
