"""Listing keys a page at a time."""

from collections.abc import Callable, Iterator

from sessionstore.engine.driver import Key

PAGE = 1000
"""How many keys a request lists."""


def paged(fetch: Callable[[Key], list[Key]], first: Key) -> Iterator[Key]:
    """List the keys from `first` on, given a function for the `PAGE` keys from any key on."""
    while len(page := fetch(first)) == PAGE:
        first = page.pop()
        yield from page
    yield from page
