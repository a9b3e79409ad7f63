"""Lets Python exit although a store has left threads that never end."""

import atexit
import concurrent.futures.thread  # noqa: F401  Its exit hook must be older than ours, to run later.
import os
import sys
import threading

import pytest

_NAME = "sessionstore-exit-guard"
_GRACE = 2.0


def guard_exit(config: pytest.Config) -> None:
    """If the interpreter's shutdown gets stuck joining threads, exit with pytest's status anyway.

    Nothing happens before the shutdown, so a program that calls `pytest.main()` goes on as usual.
    """
    if not config.pluginmanager.has_plugin(_NAME):
        config.pluginmanager.register(_Guard(), _NAME)


class _Guard:
    def __init__(self) -> None:
        self._session: pytest.Session | None = None
        self._joining = threading.Event()
        self._joined = threading.Event()

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._session = session

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        main = threading.main_thread()
        if all(thread is main or thread.daemon for thread in threading.enumerate()):
            return
        threading.Thread(target=self._watch, name=_NAME, daemon=True).start()
        # The only hook that runs before threads are joined; concurrent.futures uses it too.
        threading._register_atexit(self._joining.set)  # type: ignore[attr-defined]
        atexit.register(self._joined.set)

    def _watch(self) -> None:
        self._joining.wait()
        if not self._joined.wait(_GRACE):
            atexit._run_exitfuncs()
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(self._session.exitstatus if self._session else pytest.ExitCode.USAGE_ERROR)
