"""Where the file and SQLite stores keep their data: a path, or a URL that holds one."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from sessionstore.contract.errors import InvalidArgumentError

_URL = re.compile(r"\s*[A-Za-z][\w+.-]+://")
_FORMS = {
    "file": "file:///absolute/folder",
    "sqlite": "sqlite:///relative.db or sqlite:////absolute.db",
}


def local_path(location: str | os.PathLike[str], scheme: str) -> Path:
    """Make a path or URL absolute, so that a later change of directory does not move the store."""
    text = os.fspath(location) if isinstance(location, str | os.PathLike) else ""
    if text.lower().partition("://")[0].partition("+")[0] == scheme and "://" in text:
        host, slash, path = text.partition("://")[2].partition("/")
        if host not in ("", "localhost") or "?" in path or "#" in path:
            raise InvalidArgumentError(
                f"a {scheme} URL has no host or parameters: write {_FORMS[scheme]}, "
                "with ? and # in the path percent-encoded"
            )
        text = unquote(slash + path)
        if scheme == "sqlite" or (os.name == "nt" and text[2:3] == ":"):
            text = text[1:]
    elif _URL.match(text):  # As a path, it would put its password in a folder's name.
        raise InvalidArgumentError(
            f"the {scheme} store was given another backend's URL: open that with open_store()"
        )
    if text == ":memory:":
        raise InvalidArgumentError("for a store in memory, use InMemorySessionStore or memory://")
    if not text or "\0" in text:
        raise InvalidArgumentError(f"the {scheme} store needs a path, or {_FORMS[scheme]}")
    return Path(os.path.expanduser(text)).absolute()
