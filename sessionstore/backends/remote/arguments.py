"""Checking a constructor's URL, client and names. No error repeats a URL: it may hold a secret."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

from sessionstore.contract.errors import InvalidArgumentError

T = TypeVar("T")


def parsed(parse: Callable[[], T], errors: tuple[type[Exception], ...], form: str) -> T:
    """Run a URL parser. Its complaint is dropped, since it may quote a piece of the password."""
    try:
        return parse()
    except errors:
        pass
    raise InvalidArgumentError(
        f"the URL is malformed or has an unknown parameter: expected {form}, "
        "with any special characters in a password or key percent-encoded"
    )


def split_url(url: str) -> SplitResult:
    """Split a URL, unless a stray delimiter would make part of its password the host."""
    if re.match(r"[^/]*//[^/?#]+[/?#][^=]*@", url):
        raise ValueError
    return urlsplit(url)


class Url(NamedTuple):
    """A cloud store's URL in parts, unescaped. Host names keep their case; `+` is not a space."""

    host: str
    path: list[str]
    params: dict[str, str]

    @classmethod
    def parse(cls, url: str, form: str, params: Collection[str]) -> "Url":
        """Split a URL that is shaped like `form`, and has no parameters but `params`."""
        expected = f"{form}?{'&'.join(f'{name}=' for name in params)}"
        return parsed(partial(cls._parse, url, urlsplit(form), params), (ValueError,), expected)

    @classmethod
    def _parse(cls, url: str, form: SplitResult, params: Collection[str]) -> "Url":
        parts = urlsplit(url.strip(), allow_fragments=False)
        _ = parts.port  # Raises if it is not a number.
        path = [unquote(segment) for segment in parts.path.split("/") if segment]
        pairs = (pair.partition("=") for pair in parts.query.split("&") if pair)
        given = {name: unquote(value) for name, _, value in pairs}
        if (
            parts.scheme != form.scheme
            or "@" in parts.netloc
            or len(path) > form.path.count("/")
            or not given.keys() <= set(params)
        ):
            raise ValueError
        return cls(parts.netloc, path, {name: value for name, value in given.items() if value})


def wrong_target(target: object, wanted: str) -> InvalidArgumentError:
    """The error for a first argument of the wrong type."""
    kind = type(target)
    return InvalidArgumentError(
        f"expected a URL or {wanted}, not {kind.__module__}.{kind.__name__}"
    )


def check_name(option: str, name: object, limit: int, forbidden: str = "") -> str:
    """Refuse a name that the server would reject, or silently shorten."""
    if not isinstance(name, str) or not name.isprintable() or not 0 < len(name.encode()) <= limit:
        raise InvalidArgumentError(f"{option} must be printable text of 1 to {limit} bytes")
    for character in forbidden:
        if character in name:
            raise InvalidArgumentError(f"{option} may not contain {character!r}")
    return name


def choose_name(option: str, argument: str | None, in_url: Sequence[str], default: str) -> str:
    """Settle a cloud resource's name, which may come as an argument, in the URL, or both."""
    names = [name for name in in_url if name] + ([] if argument is None else [argument])
    if any(name != names[0] for name in names):
        raise InvalidArgumentError(f"{option} differs from the name in the URL: give only one")
    return check_name(option, names[0] if names else default, 255, "/\\?#")
