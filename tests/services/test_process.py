"""Servers end with the run, however it ends."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from sessionstore_testkit.services import ServiceError, process
from sessionstore_testkit.services.process import Workspace

SERVER = [sys.executable, "-ISc", "import time; print('up', flush=True); time.sleep(300)"]

RUN = f"""
import os, signal, sys, time
from sessionstore_testkit.services.process import Workspace

signal.signal(signal.SIGINT, signal.default_int_handler)
with Workspace() as workspace:
    workspace.launch("server", {SERVER!r}, "up")
    if "fork" in sys.argv:
        if not os.fork():
            sys.exit()
        os.wait()
    print(workspace.path, flush=True)
    time.sleep(300)
"""


@pytest.fixture
def begin_run():
    runs = []

    def begin(*arguments):
        command = [sys.executable, "-c", RUN, *arguments]
        runs.append(psutil.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0))
        return runs[-1], Path(runs[-1].stdout.readline().strip())

    yield begin
    for run in runs:
        with run:
            if run.is_running():
                run.kill()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_run_ends_its_servers_and_removes_their_files(begin_run, ending):
    run, directory = begin_run()
    children = run.children(recursive=True)
    assert len(children) == 2
    assert directory.is_dir()

    os.killpg(run.pid, ending)

    run.wait(20)
    alive = psutil.wait_procs(children, timeout=5)[1]
    for child in alive:
        with suppress(psutil.NoSuchProcess):
            assert child.status() == psutil.STATUS_ZOMBIE
    assert not directory.exists()


def test_a_forked_child_that_exits_leaves_the_servers_alone(begin_run):
    run, directory = begin_run("fork")
    assert len(run.children(recursive=True)) == 2
    assert directory.is_dir()


def test_a_server_that_exits_is_reported_with_its_complaint():
    command = [sys.executable, "-ISc", "print('starting\\nFATAL: no disk\\nbye'); exit"]
    with Workspace() as workspace, pytest.raises(ServiceError) as caught:
        workspace.launch("thing", command, "never")
    assert str(caught.value) == "thing exited: FATAL: no disk"


def test_a_server_that_never_gets_ready_is_reported_and_ended(monkeypatch):
    monkeypatch.setattr(process, "START_SECONDS", 0.1)
    before = set(psutil.Process().children(recursive=True))
    with pytest.raises(ServiceError, match="thing was not ready"), Workspace() as workspace:
        workspace.launch("thing", SERVER, "never")
    assert set(psutil.Process().children(recursive=True)) <= before
