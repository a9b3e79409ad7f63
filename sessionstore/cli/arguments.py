"""The arguments that commands share, and the store that they name."""

import os
import re
from datetime import timedelta
from typing import Annotated

import typer

from sessionstore.backends.urls import open_store
from sessionstore.core.options import DEFAULT_TENANT, StoreOptions
from sessionstore.core.store import BaseStore

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:/")
_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?)([smhdw])")
_CACHE_SIZE = 8 << 20  # Commands pass through each session once: only the current few are needed.
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class UsageError(typer.TyperException):
    """The command line is wrong."""

    exit_code = 2


def parse_age(text: str) -> timedelta:
    """Read an age such as 90s, 15m, 12h, 30d or 2w."""
    match = _AGE.fullmatch(text)
    if match is None:
        raise typer.BadParameter(f"{text!r} is not an age such as 90s, 15m, 12h, 30d or 2w")
    return timedelta(seconds=min(float(match[1]) * _SECONDS[match[2]], 1e13))


Url = Annotated[
    str | None, typer.Argument(metavar="URL", help="The store. Default: SESSIONSTORE_URL.")
]
Prefix = Annotated[
    str | None, typer.Option(metavar="TENANT", help="The tenant to work on. Default: global.")
]
OnlyPrefix = Annotated[
    str | None, typer.Option(metavar="TENANT", help="Only this tenant. Default: all.")
]
AllTenants = Annotated[bool, typer.Option("--all-tenants", help="Work on every tenant.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OlderThan = Annotated[
    timedelta | None,
    typer.Option(
        metavar="AGE", parser=parse_age, help="Only what has been idle this long: 15m, 12h, 30d."
    ),
]


def is_url(text: str) -> bool:
    """Say whether an argument begins as a URL does."""
    return _URL.match(text) is not None


def url_and_one(first: str | None, second: str | None, name: str) -> tuple[str | None, str]:
    """Read `[URL] NAME`."""
    if second is not None:
        return first, second
    if first is None or is_url(first):
        raise UsageError(f"{name} is missing")
    return None, first


def url_and_many(first: str | None, rest: list[str] | None) -> tuple[str | None, list[str]]:
    """Read `[URL] [ID]...`, dropping repeats."""
    names = rest or []
    # Anything that may have been meant as a store is not an id in the environment's store.
    if (
        first
        and os.environ.get("SESSIONSTORE_URL")
        and not (is_url(first) or os.path.exists(first))
    ):
        names, first = [first, *names], None
    return first, list(dict.fromkeys(names))


def connect(
    url: str | None, prefix: str | None, all_tenants: bool = False, *, may_create: bool = False
) -> BaseStore:
    """Open a store. Unless `may_create`, a file or folder that does not exist is an error."""
    if prefix is not None and all_tenants:
        raise UsageError("give --prefix or --all-tenants, not both")
    if url is None and not os.environ.get("SESSIONSTORE_URL"):
        raise UsageError("give a store's URL, such as sqlite:///chat.db, or set SESSIONSTORE_URL")
    if url == "":  # An unset shell variable must not fall back on another store.
        raise UsageError("the store's URL is empty")
    options: StoreOptions = {"cache_size": _CACHE_SIZE}
    if not may_create:
        options["create_if_not_exists"] = False
    if prefix is not None:
        options["prefix"] = prefix
    elif all_tenants:
        # With a function here, `sweep` covers every tenant, even one with no session left.
        options["prefix"] = lambda _: DEFAULT_TENANT
    return open_store(url, **options)
