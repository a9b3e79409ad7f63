"""Runs the kit on one store as a user would, in a process forked from a warm interpreter."""

import json
import multiprocessing
import os
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from sessionstore_testkit.certificate import Certificate

PATIENCE = 600

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(
    [__name__, "sessionstore_testkit.run.certification", "tests.faulty.faults"]
)


@dataclass
class Run:
    status: int
    output: str
    certificate: Certificate


def certify(store, seed, directory, *options):
    report, log = directory / "certificate.json", directory / "output.txt"
    arguments = [
        f"--sessionstore={store.__module__}:{store.__name__}",
        "--sessionstore-profile=quick",
        f"--sessionstore-seed={seed}",
        f"--sessionstore-report={report}",
        f"--basetemp={directory / 'tmp'}",
        *("--disable-plugin-autoload", "-p", "sessionstore_testkit.plugin", "-q", *options),
    ]
    process = _processes.Process(target=_run_pytest, args=(arguments, directory, log))
    process.start()
    process.join(PATIENCE)
    if process.is_alive():
        process.kill()
        pytest.fail(f"pytest did not exit:\n{log.read_text()}")
    assert report.exists(), log.read_text()
    return Run(
        process.exitcode,
        log.read_text(),
        Certificate.model_validate(json.loads(report.read_text())),
    )


def _run_pytest(arguments, directory, log):
    os.chdir(directory)
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.exit(pytest.main(arguments))


@contextmanager
def busy_cores():
    spinners = [_processes.Process(target=_spin, daemon=True) for _ in range(os.cpu_count())]
    for spinner in spinners:
        spinner.start()
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.join()


def _spin():
    while multiprocessing.parent_process().is_alive():
        sum(range(1_000_000))
