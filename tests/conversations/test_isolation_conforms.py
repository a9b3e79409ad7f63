import subprocess
import sys
from pathlib import Path

import pytest

ALWAYS = "shared,watch,conditional,history,sessions,delete"


@pytest.mark.parametrize(
    ("target", "required"),
    [
        ("isolated", f"{ALWAYS},tenants,pruning,single_branch,shard_size,ttl"),
        pytest.param("isolated_async", ALWAYS, marks=pytest.mark.slow),
    ],
)
def test_the_kit_certifies_an_isolated_store(target, required):
    options = [
        f"--sessionstore=tests.conversations.isolated_stores:{target}",
        f"--sessionstore-require={required}",
        "--sessionstore-profile=quick",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *options],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{target}: certified" in done.stdout
