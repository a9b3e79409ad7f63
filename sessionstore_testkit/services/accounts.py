"""Running a server as another user, for those that refuse to run as root."""

import os
import stat
from pathlib import Path
from typing import NamedTuple


class Account(NamedTuple):
    """Whom a process runs as."""

    uid: int
    gid: int


def unprivileged() -> Account | None:
    """Give the account `nobody` if we are root, and None if our own will do."""
    import pwd  # Not on Windows, where services that have a URL must still work.

    if os.geteuid() != 0:
        return None
    try:
        nobody = pwd.getpwnam("nobody")
    except KeyError:
        return Account(65534, 65534)
    return Account(nobody.pw_uid, nobody.pw_gid)


def open_to_all(path: Path) -> bool:
    """Say whether any user may pass through every directory that exists on the way to `path`."""
    resolved = path.resolve()
    return all(p.stat().st_mode & stat.S_IXOTH for p in (resolved, *resolved.parents) if p.exists())
