"""Exact comparison, and short display, of values of any size."""

import os
from datetime import datetime, timedelta
from enum import Enum
from itertools import islice
from typing import Any

from sessionstore_testkit.harness.failures import Violation

_TEXT, _ITEMS, _DEPTH = 70, 5, 4


def show(value: object, depth: int = _DEPTH) -> str:
    """Like `ascii()`, but never long."""
    if isinstance(value, Enum):
        return show(value.value)
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, str):
        if len(value) <= _TEXT:
            return ascii(value)
        return f"{value[:24]!a}...{value[-12:]!a} ({len(value):,} characters)"
    if not isinstance(value, dict | list):
        text = ascii(value)
        return text if len(text) <= _TEXT else text[:_TEXT] + "..."
    limit = _ITEMS if depth else 0
    if isinstance(value, dict):
        items = [f"{show(k)}: {show(v, depth - 1)}" for k, v in islice(value.items(), limit)]
    else:
        items = [show(item, depth - 1) for item in value[:limit]]
    if len(value) > limit:
        items.append(f"... {len(value):,} in all")
    return ("{%s}" if isinstance(value, dict) else "[%s]") % ", ".join(items)


def difference(want: Any, got: Any, path: str = "") -> str | None:
    """Where two values first differ, in words.

    `1`, `1.0` and `True` all differ. Key order, a time's zone and its microseconds do not matter.
    """
    if isinstance(want, dict) and isinstance(got, dict):
        return _dict_difference(want, got, path)
    if isinstance(want, list) and isinstance(got, list):
        if len(want) != len(got):
            return f"{path or 'the list'} has {len(got):,} items, not {len(want):,}: {show(got)}"
        found = (difference(w, got[i], f"{path}[{i}]") for i, w in enumerate(want))
        return next(filter(None, found), None)
    if _same(want, got):
        return None
    text = f"{path or 'the value'} is {show(got)}, not {show(want)}"
    if isinstance(want, str) and isinstance(got, str) and len(want) > _TEXT:
        common = os.path.commonprefix([want, got])  # noqa: RUF071  These are no paths.
        text += f"; they part at character {len(common):,}"
    return text


def require_same(want: object, got: object, happened: str) -> None:
    """Fail the rule, saying where, unless the values are the same."""
    if found := difference(want, got):
        raise Violation(f"{happened}: {found}.")


def _dict_difference(want: dict[Any, Any], got: dict[Any, Any], path: str) -> str | None:
    for key, value in want.items():
        inner = f"{path}[{show(key)}]" if path else str(key)
        if key not in got:
            return f"{inner} is missing; the keys are {show(list(got))}"
        if found := difference(value, got[key], inner):
            return found
    extra = [key for key in got if key not in want]
    return f"{path or 'it'} has keys that were not saved: {show(extra)}" if extra else None


def _same(want: object, got: object) -> bool:
    if isinstance(want, datetime) and isinstance(got, datetime):
        return got.utcoffset() is not None and abs(want - got) < timedelta(milliseconds=1)
    if isinstance(want, str):
        return want == got
    both_nan = want != want and got != got
    return type(want) is type(got) and (want == got or both_nan)
