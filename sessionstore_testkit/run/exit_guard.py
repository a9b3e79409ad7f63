"""Lets Python exit although a store has left threads that never end."""

import atexit
import concurrent.futures.thread  # noqa: F401  Its exit hook must be older than ours, to run later.
import os
import sys
import threading

_GRACE = 2.0


def guard_exit(status: int) -> None:
    """If the interpreter's shutdown gets stuck joining threads, exit with this status anyway.

    Nothing happens before the shutdown, so a program that calls `pytest.main()` goes on as usual.
    """
    main = threading.main_thread()
    if all(thread is main or thread.daemon for thread in threading.enumerate()):
        return
    joining, joined = threading.Event(), threading.Event()

    def guard() -> None:
        joining.wait()
        if not joined.wait(_GRACE):
            atexit._run_exitfuncs()
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    threading.Thread(target=guard, name="sessionstore-exit", daemon=True).start()
    # The only hook that runs before threads are joined; concurrent.futures uses it too.
    threading._register_atexit(joining.set)  # type: ignore[attr-defined]
    atexit.register(joined.set)
