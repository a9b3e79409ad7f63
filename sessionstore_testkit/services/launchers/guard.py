"""Run a server until told to stop, or until the process that wanted it is gone.

Usage: guard.py SETTINGS_AS_JSON. No handler in the parent can run after SIGKILL, and a pipe would
be held open by the parent's forks, so this watches for being orphaned.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 10


def guard(
    parent: int, command: list[str], directory: str, stop_signal: str, user: list[int] | None
) -> int:
    """Give the server's exit status. If the parent has gone, remove the server's directory."""
    # Until there is a server to pass it on to, a request to stop is only noted.
    stopping: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: stopping.append(number))
    uid, gid = user or (None, None)
    server = subprocess.Popen(
        command, cwd=directory, user=uid, group=gid, extra_groups=[] if user else None
    )
    while not stopping and os.getppid() == parent and server.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            server.wait(_POLL_SECONDS)
    server.send_signal(signal.Signals[stop_signal])
    with suppress(subprocess.TimeoutExpired):
        server.wait(_GRACE_SECONDS)
    server.kill()
    status = server.wait()
    if os.getppid() != parent:
        shutil.rmtree(directory, ignore_errors=True)
    return status


if __name__ == "__main__":
    sys.exit(guard(**json.loads(sys.argv[1])))
