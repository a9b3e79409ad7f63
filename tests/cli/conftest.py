import io
from typing import NamedTuple

import pytest

from sessionstore import open_store
from sessionstore.cli.app import run

URL = "sqlite:///chat.db"


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("SESSIONSTORE_URL", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def store(empty_folder):
    with open_store(URL, create_if_not_exists=True) as opened:
        yield opened


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run a command in this process. `typed` is what someone answers at a terminal."""

    def invoke(*arguments, stdin="", typed=None):
        stream = io.TextIOWrapper(io.BytesIO((typed or stdin).encode()))
        stream.isatty = lambda: typed is not None
        monkeypatch.setattr("sys.stdin", stream)
        return Result(run([str(each) for each in arguments]), *capsys.readouterr())

    return invoke
