import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Run:
    status: int
    output: str
    folder: Path

    def certificate(self):
        return json.loads((self.folder / "report.json").read_text())

    def outcomes(self, store=0):
        rules = self.certificate()["stores"][store]["rules"]
        ran = (rule for rule in rules if rule["outcome"] != "not run")
        return {f"{rule['group']}::{rule['name']}": rule["outcome"] for rule in ran}


@pytest.fixture
def run(tmp_path):
    """Runs pytest in a new process, in a folder that holds only `stores.py`."""
    shutil.copy(Path(__file__).with_name("stores.py"), tmp_path)

    def run(*arguments, quick=True):
        options = ["--sessionstore-profile=quick", "--sessionstore-report=report.json"]
        command = [sys.executable, "-P", "-m", "pytest", "-p", "sessionstore_testkit.plugin"]
        done = subprocess.run(
            [*command, *arguments, *(options if quick else [])],
            cwd=tmp_path,
            env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "100"},
            capture_output=True,
            text=True,
            timeout=240,
        )
        return Run(done.returncode, done.stdout + done.stderr, tmp_path)

    return run
