"""Values, ids and sizes that stores are known to get wrong, and generators of more."""

import base64
import math
import re
from collections.abc import Iterator
from random import Random
from typing import Any

from hypothesis import strategies as st

TEXTS = [
    *("", " ", "  padded \t", "line\nbreak\r\nand\rmore\n", "\u2028\u2029\x85", "\ufeffbom"),
    *("\x01\x08\x0b\x0c\x1b\x1e\x7f", "\ufffd\ufffe\uffff", "\u200b\u200d\u202e"),
    *("héllo ß", "e\u0301 \u212b \ufb01", "日本語 한국어", "مرحبا שלום", "😀 👩‍👩‍👧 \U0010ffff"),
    *("'\"`", "\\", "\\n \\u0000 \\ud800 \\x00", "%s %(a)s %20 {0} $1 ? :a", "</script>&amp;"),
    *("null", "None", "true", "1", "007", "1.0", "1e5", "NaN", "Infinity", "[]", '{"a": 1}'),
    *("2025-01-02", "2025-01-02T03:04:05Z", "2025-01-02T03:04:05.678+02:00", "aGVsbG8="),
    *("123E4567-E89B-12D3-A456-426614174000", "data:image/png;base64,AAAA"),
]
NUMBERS = [
    *(0, 1, -1, 1.0, 0.0, 100.0, True, False, [1, 1.0, True, 0, 0.0, False]),
    *(2**31, 2**53 + 1, 2**63 - 1, -(2**63) + 1),
    *(0.1, 0.1 + 0.2, math.pi, -2.5, 1e-7, 1e16, 1e22, 5e-324, 1.7976931348623157e308),
]
KEYS = [
    *("", " ", "$a", "$set", "$ref", "a.b", ".", "__x__", "_x", "_id", "id", "a/b~", "~0", "~1"),
    *("-", "0", "1", "01", "null", "a b", "a[0]", "*", "a:b", "temp:a", "'\"\\", "é", "😀", "\n"),
    *("a\uff0eb", "\uff04a", "a%2Eb"),  # What "." and "$" are often replaced with.
    *("__proto__", "constructor", "password", "model_config"),
    *("snake_case", "camelCase", "session_id", "sessionId", "createdAt", "type", "k" * 2000),
]


def _nested(depth: int) -> Any:
    return [{"in": _nested(depth - 1)}] if depth else "bottom"


SHAPES: list[Any] = [
    *(None, {}, [], [None], [[]], [{}], {"a": None}, {"a": {}}, {"a": []}, {"a": {"b": None}}),
    *([None, 1, None], [[1, 2], [3, [4]]], [1, "a", {"b": []}], [3, 1, 2], ["a", "a", "a"]),
    *([{"a": 1}, {"a": 1}], [["a", 1], ["b", 2]], {"0": "a", "1": "b"}, list(range(12))),
    *({"a": 1, "A": 2}, {"\xe9": 1, "e\u0301": 2}, {"a": {"b": 1}, "a.b": 2, "a/b": 3, "a_b": 4}),
    *({"type": "message"}, {"__type__": "datetime", "value": "x"}, {"$date": 1}, {"S": "x"}),
    *({"op": "remove", "path": "/a"}, _nested(20)),
]
REFUSABLE: dict[str, list[Any]] = {
    "NUL": ["a\x00b", "\x00", {"k\x00ey": 1}],
    "a lone surrogate": ["a\ud800b", "\udfff", {"k\ud83d": 1}],
    "an integer past 64 bits": [2**63, 2**64, 2**64 + 1, -(2**63) - 1, 10**40 + 1],
}
"""JSON that a store may refuse, at the price of an advisory."""
NOT_JSON = [math.nan, math.inf, -math.inf]

LONG_TEXT = "QUJD" * 25_000
"""Base64 that is too long for a 64 KB column, as a tool's output or a file often is."""
_IMAGE = "data:image/png;base64," + LONG_TEXT
_CALL = {"id": "c0", "type": "function", "function": {"name": "f", "arguments": '{"b": 1,"a":2}'}}
MESSAGES: list[dict[str, Any]] = [
    {"role": "user", "content": [{"type": "input_image", "image_url": _IMAGE, "detail": "auto"}]},
    {"role": "assistant", "content": None, "tool_calls": [_CALL]},
    {"role": "tool", "tool_call_id": "c0", "content": '{"rain": true}'},
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": None},
    {"type": "reasoning", "id": "rs_2", "summary": [], "encrypted_content": "gAAA="},
    {
        "type": "function_call",
        "status": "completed",
        "id": "fc_1",
        "call_id": "c1",
        "name": "f",
        "arguments": '{"a":1}',
    },
    {"type": "function_call_output", "call_id": "c1", "output": ""},
    {"type": "function_call_output", "call_id": "c2", "output": LONG_TEXT},
    # The OpenAI Agents SDK gives this one id to every item from a Chat Completions model.
    *({"id": "__fake_id__", "role": "assistant", "content": text} for text in ("one", "two")),
]
"""A conversation in the shapes of OpenAI's two APIs."""
ORDERING_KEYS = ["id", "created_at", "createdAt", "timestamp", "index", "seq"]
"""What a store might take, in a message, for that message's place in the order."""

CHANGES = [
    *((1, 1.0), (1.0, True), (True, 1), (0, False), (False, None), ("", None), (1, "1")),
    *(({"a": 1, "b": 2}, {"a": 1}), ({"a": 1}, {}), ({"a": 1}, {"a": None}), ({"a": None}, {})),
    *(({}, {"a": None}), ({"a": {"b": 1, "c": 2}}, {"a": {"c": 2}}), ({"a": 1}, None)),
    *(([1, 2, 3], [1, 2]), ([1, 2, 3], [2, 3]), ([1, 2], [2, 1]), ([1], []), ([], {}), ({}, [])),
    *(([1], [1.0, 2]), ([1, 1], [1, 1, 1]), (list(range(12)), [0]), ({"a": 1}, [1])),
    ({"a/b~": 1, "~1": 1, "": 1, "a.b": 1, "-": 1}, {"a/b~": 2, "~1": 2, "": 2, "a.b": 2, "-": 2}),
    ({"a/b": 1, "a": {"b": 1}, "0": 1}, {"a": {"b": 1}}),
]
"""Pairs of old and new, which catch stores that merge, diff, or skip an "unchanged" write."""

# Not st.characters(), which spends a second on its tables in every new working directory.
_CHARACTERS = st.one_of(
    st.integers(1, 0x7F), st.integers(0x80, 0xD7FF), st.integers(0xE000, 0x10FFFF)
).map(chr)
"""Any character but NUL and the surrogates."""
_TEXT = st.lists(_CHARACTERS, max_size=12).map("".join)
JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63) + 1, 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | _TEXT,
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["a", "b", *KEYS[:-1]]) | _TEXT, inner, max_size=4)
    ),
    max_leaves=8,
)

# In an id, "@@" stands for a fresh tag, and "##" for a fresh number.
# No two ids of a family may name the same thing.
LOOK_ALIKE_IDS = [
    ["@@abc", "@@ABC", "@@Abc"],
    ["@@e", "@@\xe9", "@@e\u0301", "@@\xc9", "@@\xe8", "@@\uff45"],
    ["@@ss", "@@\xdf", "@@日", "@@本", "@@😀", "@@😁", "@@?", "@@\ufffd"],
    ["@@", "@@ ", " @@", "@@\t", "@@\n", "@@.", "@@\u200b", "@@/"],
    ["##", "0##", "##.0", "##e0", "##0", "+##"],
    ["@@plumless", "@@buckeroo", "@@1-", "@@1_"],  # The first two have the same CRC-32.
    ["@@a", "@@a\x00", "@@a\x00b", "@@a\ud800", "@@a\udc00"],
]
SEPARATED_IDS = [
    [f"@@a{separator}b" for separator in ("", "-", "_", "__", ".", " ", "+", "/", "\\", ":", "|")],
    ["@@a/b", "@@a%2Fb", "@@a%2fb", "@@a%252Fb", "@@a_2Fb", "@@a//b", "@@a/./b", "@@a"],
    ["@@a", "@@a:b", "@@a::b", "@@a#b", "@@a,b", "@@a;b", "@@a\nb", "@@a=b&c", "@@a\x1fb"],
    ["@@a", "@@a.json", "@@a.tmp", "@@a.lock", "@@a.json.tmp", "@@a.b", "@@a.c", ".@@a", "_@@a"],
]
PATTERN_IDS = [
    ["@@abc", "@@a_c", "@@a%", "@@a*", "@@a?c", "@@a.c", "@@a[b]c", "@@a.*", "@@a\\bc", "@@(a"],
    ["@@a", "@@a'", "@@a''", '@@a"', "@@a`", "@@a\\", "@@a' OR '@@'='", "$@@", "{@@}", "__@@__"],
]
LONG_IDS = [
    ["@@" + "x" * (length - 16) + end for end in ("a", "b", "")]
    for length in (64, 128, 300, 1100, 4200)
] + [
    ["@@" + "語" * 100 + end for end in "ab"],
    [start + "x" * 300 + "@@" for start in "ab"],
    ["@@" + "x" * 300 + middle + "x" * 300 for middle in "ab"],
]
CLIMBING_IDS = [
    ["@@", "./@@", "x/../@@", "../@@", "../../@@", "..\\@@", "....//@@", "%2e%2e/@@", "../store/@@"]
]
RESERVED_IDS = [".", "..", "*", "%", "0", "00", "null", "None", "index", "latest", "sessions"]
"""Ids that cannot be made fresh, so they are written only to a store that is the kit's own."""
ID_ENDINGS = st.lists(
    st.lists(st.sampled_from("aA1-_ ./:%*'\\\xe9\u0301") | _CHARACTERS, max_size=4)
    .map("".join)
    .filter(lambda text: "@@" not in text and "##" not in text),
    min_size=2,
    max_size=3,
    unique=True,
)
TAG_LENGTH = 15

RECORD_LIMITS = [530_000, 1_160_000, 2_630_000, 17_900_000]
"""Past the largest record of DynamoDB, Firestore, Cosmos DB, and MongoDB or MySQL."""


def is_plain(identifier: str) -> bool:
    """Whether every store must take this id or prefix."""
    return re.fullmatch(r"[A-Za-z0-9_-]{1,128}", identifier) is not None


def noise(random: Random, length: int) -> str:
    """ASCII text that compression barely shrinks."""
    return base64.b64encode(random.randbytes(length * 3 // 4 + 3)).decode()[:length]


def fragile_texts(random: Random, size: int) -> Iterator[str]:
    """Texts of `size` bytes or more that are spoilt by a careless cut, wherever it falls."""
    block = "".join(chr(random.randrange(0x1F300, 0x1F600)) for _ in range(min(size // 4, 5000)))
    wide = block * -(-size // (4 * len(block)))
    yield from (wide, "a" + wide)
    yield "".join(character * size for character in ' \n\\"')
