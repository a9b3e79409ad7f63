import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run_kit(folder, *arguments, cwd=ROOT):
    """Run the kit as a user does. Gives the process and the path of its certificate."""
    report = folder / "certificate.json"
    command = [
        *(sys.executable, "-P", "-m", "pytest", "-q", "-p", "no:cacheprovider"),
        *("--disable-plugin-autoload", "-p", "sessionstore_testkit.plugin"),
        *("--sessionstore-profile=quick", f"--sessionstore-report={report}", *arguments),
    ]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900), report


def certify(folder, *targets, options=(), cwd=ROOT):
    """Give each target's part of the certificate, and the run's output."""
    flags = [f"--sessionstore={target}" for target in targets]
    done, report = run_kit(folder, *flags, *options, cwd=cwd)
    output = done.stdout + done.stderr
    assert done.returncode in (0, 1), output
    return json.loads(report.read_text())["stores"], output


def rules_with(store, outcome):
    return {f"{r['group']}::{r['name']}" for r in store["rules"] if r["outcome"] == outcome}
