"""What only a real process shows: signals, pipes, and the manual's shell examples."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sessionstore import SessionState, open_store
from tests.cli.conftest import URL
from tests.operations.data import branched, exported, put

COMMAND = [sys.executable, "-m", "sessionstore"]
MANUAL = Path(__file__).parents[2] / "docs" / "cli.md"


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=lambda stop: stop.name)
def test_a_copy_killed_halfway_completes_when_run_again(cli, store, stop):
    for number in range(300):
        branched(store, f"s{number:03}")
    with open_store("sqlite:///new.db", create_if_not_exists=True) as new:
        with subprocess.Popen(
            [*COMMAND, "copy", URL, "sqlite:///new.db"],
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            while new.get_info(session_id="s020") is None and process.poll() is None:
                time.sleep(0.002)
            process.send_signal(stop)
            assert b"Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode == (130 if stop == signal.SIGINT else -stop)
        assert new.get_info(session_id="s299") is None
        status, out, _ = cli("copy", URL, "sqlite:///new.db")
        assert status == 0 and "already there" in out
        assert exported(new) == exported(store)


@pytest.mark.parametrize("arguments", [["export", URL, "-"], ["ls", URL]], ids=["long", "short"])
def test_a_closed_pipe_is_quiet(store, arguments):
    put(store, "s", "x", state=SessionState(custom="x" * 200_000))
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*COMMAND, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, b"")


def test_the_manuals_examples_print_what_it_shows():
    """Blocks run as one script: `sh` ones as they are, and `console` ones against their output."""
    script, expected = (
        ["set -e", f'sessionstore() {{ "{sys.executable}" -m sessionstore "$@"; }}'],
        [],
    )
    for kind, block in re.findall(r"```(sh|console)\n(.*?)```", MANUAL.read_text(), re.S):
        for text in block.splitlines():
            if kind == "sh" or text.startswith("$ "):
                script.append(text.removeprefix("$ "))
            else:
                expected.append(text)
    result = subprocess.run(
        ["bash", "-c", "\n".join(script)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert result.stdout.splitlines() == expected
    assert result.returncode == 0
