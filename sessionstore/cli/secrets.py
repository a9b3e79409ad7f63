"""Keeping the passwords of a command line out of its messages."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_MAY_HOLD_PASSWORD = re.compile(r":.*@|(password|pwd|key|token|secret)\w*=", re.I | re.S)
_hidden: ContextVar[tuple[str, ...]] = ContextVar("hidden", default=())


@contextmanager
def hide_passwords(arguments: Iterable[str]) -> Iterator[None]:
    """Keep URLs with credentials out of messages, even those that were given in a wrong place."""
    secret = [each for each in arguments if _MAY_HOLD_PASSWORD.search(each)]
    # As typed, as quoted, and as a path.
    forms = {form for each in secret for form in (each, repr(each)[1:-1], each.replace("//", "/"))}
    token = _hidden.set(tuple(sorted(forms, key=len, reverse=True)))
    try:
        yield
    finally:
        _hidden.reset(token)


def redacted(text: str) -> str:
    """Take out of a text what `hide_passwords` was given."""
    for secret in _hidden.get():
        text = text.replace(secret, "***")
    return text
