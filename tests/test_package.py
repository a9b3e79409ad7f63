"""The README's install works outside the checkout, with only the packages that it declares."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.backend("package")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_install_and_certify_in_an_empty_directory(source, tmp_path):
    location = f"git+file://localhost{ROOT}"  # Older pips insist on a host.
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, cwd=ROOT)
        location = next(tmp_path.glob("*.whl")).as_uri()
    venv.create(tmp_path / "venv", with_pip=True)
    tools, empty = tmp_path / "venv" / "bin", tmp_path / "empty"
    empty.mkdir()
    run(tools / "pip", "install", f"sessionstore[testkit] @ {location}", cwd=empty)
    options = ["--sessionstore-profile=quick", "--sessionstore-report=certificate.html"]
    assert (
        "certified" in run(tools / "pytest", "--sessionstore=sqlite", *options, cwd=empty).lower()
    )
    assert (empty / "certificate.html").stat().st_size > 1000
    run(tools / "sessionstore", "init", "sqlite:///sessions.db", cwd=empty)
    assert (empty / "sessions.db").exists()
