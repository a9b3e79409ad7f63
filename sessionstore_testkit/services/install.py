"""Installing servers into the cache, once, whoever else is doing the same."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.util import find_spec
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from . import launchers
from .accounts import open_to_all
from .process import run
from .service import ServiceError

CACHE_VARIABLE = "SESSIONSTORE_CACHE_DIR"


def cache_directory(*, public: bool = False) -> Path:
    """Give the user's cache, or the system's if other users need it and cannot reach that."""
    chosen = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_path("sessionstore")
    path = Path(chosen).expanduser().absolute()
    if public and not open_to_all(path):
        return platformdirs.site_cache_path("sessionstore")
    return path


def cached(name: str, what: str, build: Callable[[Path], object], *, public: bool = False) -> Path:
    """Give a directory of the cache, having `build` fill it unless that was already finished.

    Installed programs hold their own paths, so they are built in place, and a marker written last
    tells a finished directory from an interrupted one.
    """
    cache = cache_directory(public=public)
    directory = cache / re.sub(r"[^\w.]+", "-", name)
    marker = directory / ".complete"
    if marker.exists():
        return directory
    with _locked(directory, what, public=public):
        if not marker.exists():
            _report(f"installing {what} into {directory} (first use only)")
            if directory.exists():
                shutil.rmtree(directory)
            directory.mkdir()
            build(directory)
            if public:
                run("chmod", "-R", "a+rX", directory)
            marker.touch()
    return directory


def _locked(directory: Path, what: str, *, public: bool) -> AbstractContextManager[object]:
    """Take the lock on a directory of the cache, making the cache if need be."""
    lock = FileLock(f"{directory}.lock")
    try:
        for parent in reversed(directory.parents):
            if not parent.exists():  # Those that exist keep their permissions.
                parent.mkdir(exist_ok=True)
                if public:
                    parent.chmod(0o755)
        return lock.acquire(blocking=False)
    except Timeout:
        _report(f"waiting for another process to install {what}")
        return lock.acquire()
    except OSError as error:
        raise ServiceError(f"the cache is unusable ({CACHE_VARIABLE} moves it): {error}") from error


def conda(spec: str, *, public: bool = False) -> Path:
    """Install a package from conda-forge, and give the directory of its programs."""

    def build(prefix: Path) -> None:
        if not find_spec("rattler"):
            raise ServiceError(f"installing {spec} needs `pip install py-rattler`")
        installer = [sys.executable, "-P", str(launchers.DIRECTORY / "conda_install.py")]
        command = [*installer, spec, str(prefix), str(prefix.parent / "downloads")]
        result = subprocess.run(command, stdout=subprocess.PIPE, errors="replace")
        if result.returncode:
            cause = result.stdout or f"exit status {result.returncode}"
            raise ServiceError(f"could not install {spec} from conda-forge: {cause}")

    return cached(spec, f"{spec} from conda-forge", build, public=public) / "bin"


def python_with(name: str, *requirements: str) -> Path:
    """Install Python packages into an environment of their own, and give its interpreter."""

    def build(directory: Path) -> None:
        run(sys.executable, "-m", "venv", directory)
        run(directory / "bin/python", "-m", "pip", "install", *requirements)

    return cached(f"{name}-{sys.implementation.cache_tag}", name, build) / "bin/python"


def node() -> Path:
    """Give a Node.js that has npm beside it: the machine's, else conda-forge's."""
    found = shutil.which("node")
    if found and Path(found).with_name("npm").exists():
        return Path(found)
    return conda("nodejs>=20") / "node"


def npm(package: str, version: str) -> Path:
    """Install a package from npm, without running its scripts, and give its directory."""
    spec = f"{package}@{version}"

    def build(directory: Path) -> None:
        programs = node().parent
        path = os.pathsep.join([str(programs), *os.get_exec_path()])
        flags = ["--ignore-scripts", "--no-audit", "--no-fund"]
        run(programs / "npm", "install", "--prefix", directory, *flags, spec, env={"PATH": path})

    return cached(spec.lstrip("@"), f"{spec} from npm", build) / "node_modules" / package


def system_program(name: str, package: str) -> Path:
    """Find a program that conda-forge does not have."""
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if not found:
        raise ServiceError(f"{name} is not on PATH (on Debian: apt-get install {package})")
    return Path(found)


def _report(progress: str) -> None:
    print(f"sessionstore: {progress}", file=sys.stderr, flush=True)
