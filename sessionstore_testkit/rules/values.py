"""JSON comes back exactly."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from hypothesis import strategies as st

from sessionstore_testkit.harness import corpus
from sessionstore_testkit.harness.compare import require_same
from sessionstore_testkit.harness.explore import explore
from sessionstore_testkit.harness.failures import refusal
from sessionstore_testkit.harness.roundtrip import check_in_bulk
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import PENDING, Snapshot, id_of, message, state, state_of
from sessionstore_testkit.snapshots.store import Bench, expect

Place = Callable[[Any], dict[str, Any]]
"""Puts a value in some of a snapshot's fields."""

_CHANGED = "A value came back changed"


def _in_custom(value: Any) -> dict[str, Any]:
    return {"state": state({"v": value})}


def _as_custom(value: Any) -> dict[str, Any]:
    return {"state": state(value)}


def _places(kit: Bench) -> Iterator[Place]:
    yield _in_custom
    if kit.offers("free_form"):
        yield lambda value: {"state": state(messages=[{"role": "user", "content": value}])}
        yield lambda value: {"state": state(artifacts=[{"data": value}])}
        yield lambda value: {"error": {"details": value}}


def _expect_by_id(kit: Bench, want: Snapshot, happened: str) -> None:
    with kit.trace.aside():
        got = expect(want, kit.store.get(id_of(want)), happened)
        require_same({"error": want.error}, {"error": got.error}, happened)


def _expect(kit: Bench, want: Snapshot) -> None:
    _expect_by_id(kit, want, _CHANGED)
    kit.store.expect_latest(want, _CHANGED)


def _round_trip(kit: Bench, place: Place, value: Any) -> None:
    _expect(kit, kit.store.add(None, **place(value)))


def _as_fields(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else {f"k{n}": value for n, value in enumerate(values)}


def _check_all(kit: Bench, values: Sequence[Any], pack: Callable[[Any], Any] = _as_fields) -> None:
    def check(place: Place, some: Sequence[Any]) -> None:
        _round_trip(kit, place, pack(some))

    for place in _places(kit):
        check_in_bulk(kit, values, partial(check, place))


def _check_change(kit: Bench, place: Place, old: Any, new: Any) -> None:
    parent = kit.store.add(None, status=PENDING, **place(old))
    _expect(kit, kit.store.add(parent, **place(new)))
    rewritten = kit.store.rewrite(parent, **place(new))
    _expect_by_id(kit, rewritten, "A rewritten value came back changed")


def _kept_or_refused(kit: Bench, place: Place, value: Any) -> bool:
    """Whether the value was kept. If it was refused instead, nothing may have changed."""
    kit.trace.restart()
    old = kit.store.add()
    if refusal(lambda: kit.store.rewrite(old, **place(value))):
        kit.store.expect_in_both_views(old, "The value was refused, but the snapshot has changed")
        return False
    _expect(kit, old.model_copy(update=place(value)))
    return True


@rule(cause="Text is trimmed, normalised, split into lines, re-encoded, or parsed as another type.")
def test_text(kit: Bench) -> None:
    """Text comes back exactly: any script, U+2028, control characters, and text that looks like
    a number, a date or JSON."""
    _check_all(kit, corpus.TEXTS)
    check_in_bulk(
        kit,
        list(filter(None, corpus.TEXTS)),
        lambda texts: _round_trip(kit, dict, {"state": state(messages=list(map(message, texts)))}),
    )


@rule(cause="Numbers pass through a float, a decimal or a rounding format.")
def test_numbers(kit: Bench) -> None:
    """`1`, `1.0` and `true` stay distinct, and no integer or float loses a digit. `-0.0` equals
    `0.0`, so losing its sign is only an advisory."""
    _check_all(kit, corpus.NUMBERS)
    kit.trace.restart()
    zero = kit.store.add(None, **_in_custom(-0.0))
    kept: Any = state_of(expect(zero, kit.store.get(id_of(zero)), _CHANGED)).custom
    if math.copysign(1, kept["v"]) > 0:
        kit.advise("It drops the sign of a zero", -0.0)


@rule(cause="Keys are used as field paths, filtered, escaped one way only, or changed in case.")
def test_keys(kit: Bench) -> None:
    """Any string can be a key: `""`, `"$a"`, `"a.b"`, `"__x__"`, `"a/b~"`."""

    def pack(keys: Sequence[str]) -> dict[str, int]:
        return {key: number for number, key in enumerate(keys)}

    _check_all(kit, corpus.KEYS, pack)
    check_in_bulk(kit, corpus.KEYS, lambda keys: _round_trip(kit, _as_custom, pack(keys)))


@rule(
    cause="Nulls or empty containers are dropped, or objects of some shape are decoded specially."
)
def test_nulls_and_shapes(kit: Bench) -> None:
    """Nulls, empty containers, repeats, order and nesting are kept."""
    _check_all(kit, corpus.SHAPES)


@rule(cause="`custom or {}` replaces a falsy value, or `custom` is taken to be an object.")
def test_custom_is_any_json(kit: Bench) -> None:
    """`custom` can be any JSON value, a falsy one included."""
    falsy: list[Any] = [0, 0.0, False, "", [], {}, None]
    for value in kit.cases([*falsy, "text", "1", '{"a": 1}', [None], {"a": None}, 1.0]):
        _round_trip(kit, _as_custom, value)


@rule(
    cause="Messages are fitted to one provider's schema, deduplicated or sorted by a field of "
    "their own, or text in them that looks like JSON is parsed.",
    needs="free_form",
)
def test_messages_of_any_shape(kit: Bench) -> None:
    """Messages and artifacts are any JSON objects, kept in order, repeats included."""
    objects: list[dict[str, Any]] = [
        *corpus.MESSAGES,
        *({"role": "tool", "content": value} for value in (*corpus.TEXTS, *corpus.NUMBERS)),
        *({"role": "system", "content": ""}, {}, {"id": "m", "n": 1}, {"id": "m", "n": 2}),
        *[{"role": "user", "content": "yes"}] * 2,
        *({"name": "same", "n": number} for number in range(12, 0, -1)),
    ]
    keyed = [message("text") | {key: number} for number, key in enumerate(corpus.KEYS)]
    unordered = [message("text") | dict.fromkeys(corpus.ORDERING_KEYS, n) for n in (2, 3, 1)]
    for every in (objects, keyed, unordered):
        check_in_bulk(
            kit,
            every,
            lambda some: _round_trip(kit, dict, {"state": state(messages=some, artifacts=some)}),
        )


@rule(
    cause="The new state is merged into the old one, or diffed against it with `==`, "
    "for which 1, 1.0 and True are equal."
)
def test_changes_are_exact(kit: Bench) -> None:
    """A child or a rewrite holds exactly its new value: removed keys stay removed, and a change
    from `1` to `1.0` or `true` is a change."""

    def check(place: Place, changes: Sequence[tuple[Any, Any]]) -> None:
        old, new = zip(*changes, strict=True)
        _check_change(kit, place, _as_fields(old), _as_fields(new))

    equal_in_python = [(old, new) for old, new in corpus.CHANGES if old == new]
    for place in (_as_custom, *_places(kit)):
        check_in_bulk(kit, equal_in_python, partial(check, place))
        check_in_bulk(kit, corpus.CHANGES, partial(check, place))
    for old, new in kit.cases([({"a": 1, "b": 2}, {"a": 1}), ({"a": 1}, {}), ({"a": 1}, None)]):
        _check_change(kit, _as_custom, old, new)


@rule(cause="Messages are taken to be append-only, or compared by their number or the last one.")
def test_earlier_message_is_edited(kit: Bench) -> None:
    """A child or a rewrite may edit, drop or reorder earlier messages, while adding others."""

    def said(letters: str) -> dict[str, Any]:
        return {"state": state(messages=list(map(message, letters)))}

    for new in kit.cases(["xbcd", "axcd", "abxd", "xbc", "bcd", "bacd", "ab", "", "abcc"]):
        _check_change(kit, said, "abc", new)


@rule(cause="A diff's paths are built from keys that are not escaped.")
def test_changes_under_any_key(kit: Bench) -> None:
    """The value under any key can be added, changed and removed, at any depth."""

    def check(place: Place, keys: Sequence[str]) -> None:
        versions = [{}, {key: {"n": 1} for key in keys}, {key: {"n": 2} for key in keys}, {}]
        for old, new in kit.cases(pairwise({"kept": 0, **version} for version in versions)):
            _check_change(kit, place, old, new)

    for place in (_as_custom, _in_custom):
        check_in_bulk(kit, corpus.KEYS, partial(check, place))


@rule(cause="The value is stripped, replaced or rounded to fit. Keep it, or refuse the save.")
def test_awkward_json_is_kept_or_refused(kit: Bench) -> None:
    """NUL, a lone surrogate and an integer past 64 bits come back exactly, or are refused with
    nothing changed. A refusal is an advisory."""
    for name, values in corpus.REFUSABLE.items():
        cases: list[tuple[Place, Any]] = [(_in_custom, value) for value in values]
        for place, value in cases + [(place, values[0]) for place in _places(kit)][1:]:
            if not _kept_or_refused(kit, place, value):
                kit.advise(f"It refuses {name} in a value", value)


@rule(cause="Pydantic's JSON mode and orjson write NaN as null. Refuse it, or keep it.")
def test_nan_is_kept_or_refused(kit: Bench) -> None:
    """NaN and the infinities come back as they were, or are refused with nothing changed."""
    for value in corpus.NOT_JSON:
        _kept_or_refused(kit, _in_custom, value)
    for place in list(_places(kit))[1:]:
        _kept_or_refused(kit, place, corpus.NOT_JSON[0])


@rule(cause="See the other rules that fail; if none does, the value shown is the best guide.")
def test_generated_json(kit: Bench) -> None:
    """Any JSON value comes back exactly, and so does any change from one to another."""
    places = list(_places(kit))
    cases = st.tuples(st.integers(0, len(places) - 1), corpus.JSON_VALUES, corpus.JSON_VALUES)
    explore(kit, cases, lambda case: _check_change(kit, places[case[0]], case[1], case[2]))
