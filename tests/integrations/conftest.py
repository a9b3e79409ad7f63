"""What the tests of every framework share: a store's URL, and a new process to resume in."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from sessionstore import InMemorySessionStore, open_store
from sessionstore.conversations import IsolatedSessionStore

ROOT = Path(__file__).parents[2]

# Set before any framework is imported, and inherited by every child process.
os.environ.update(
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    OTEL_SDK_DISABLED="true",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    NO_GCE_CHECK="true",
)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.backend("postgres"))])
def store_url(request, tmp_path):
    """The URL of a store whose schema exists. A server is shared by tests: use `fresh_id`."""
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path / 'sessions.db'}"
    else:
        url = request.getfixturevalue("service")(request.param).url
    open_store(url, create_if_not_exists=True).close()
    return url


@pytest.fixture(params=["plain", "isolated"])
def any_store(request):
    with InMemorySessionStore() as store:
        yield store if request.param == "plain" else IsolatedSessionStore(store, lambda _: "ann")


@pytest.fixture
def fresh_id():
    return uuid.uuid4().hex


@pytest.fixture
def run_script():
    """`run_script(module, *args)` runs `python -m module`, and gives its last line as JSON."""

    def run(module, *args):
        done = subprocess.run(
            [sys.executable, "-m", module, *args],
            cwd=ROOT,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run
