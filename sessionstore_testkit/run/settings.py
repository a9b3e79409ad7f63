"""The options of a run, from the command line or else the ini file, checked."""

import math
import secrets
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

from sessionstore_testkit import bridges, certificate
from sessionstore_testkit.harness.pace import PROFILES, Profile
from sessionstore_testkit.harness.subject import Subject
from sessionstore_testkit.harness.target import Target
from sessionstore_testkit.run.options import ini_key

DEFAULT_TIMEOUT = 15.0


@dataclass(frozen=True)
class Settings:
    """What the user asked for."""

    targets: list[str]
    arguments: dict[str, str]
    required: list[str]
    reports: list[Path]
    profile: Profile
    known: Path | None
    seed: int
    timeout: float
    bridge: str | None

    @classmethod
    def of(cls, config: pytest.Config, default_profile: str = "standard") -> "Settings":
        """Read the settings, or raise `pytest.UsageError`."""
        required = ",".join(_values(config, "sessionstore-require")).replace(",", " ").split()
        return cls(
            targets=_values(config, "sessionstore"),
            arguments=dict(map(_argument, _values(config, "sessionstore-arg"))),
            required=list(dict.fromkeys(required)),
            reports=list(map(_report, _paths(config, "sessionstore-report"))),
            profile=PROFILES[
                _choice(config, "sessionstore-profile", [*PROFILES]) or default_profile
            ],
            known=next(iter(_paths(config, "sessionstore-known")), None),
            seed=_seed(config),
            timeout=_timeout(_value(config, "sessionstore-timeout")),
            bridge=_choice(config, "sessionstore-bridge", [*bridges.NAMES]),
        )

    def subject(self, target: Target) -> Subject:
        """Build a target for the first time, or raise `TargetError`."""
        choose = partial(bridges.choose, name=self.bridge)
        return Subject(target, self.profile, self.seed, self.timeout, choose)


def _values(config: pytest.Config, option: str) -> list[str]:
    found = config.getoption(ini_key(option)) or config.getini(ini_key(option)) or []
    return list(found) if isinstance(found, list) else [found]


def _value(config: pytest.Config, option: str) -> str | None:
    return next(iter(_values(config, option)), None)


def _paths(config: pytest.Config, option: str) -> list[Path]:
    """A path is relative to where it was written: the working directory, or the ini file's."""
    base = config.invocation_params.dir
    if config.inipath and not config.getoption(ini_key(option)):
        base = config.inipath.parent
    return [base / Path(value).expanduser() for value in _values(config, option)]


def _choice(config: pytest.Config, option: str, choices: list[str]) -> str | None:
    value = _value(config, option)
    if value is not None and value not in choices:
        raise pytest.UsageError(f"--{option} is {value!r}; give one of {', '.join(choices)}")
    return value


def _argument(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip().isidentifier()):
        raise pytest.UsageError("--sessionstore-arg takes KEY=VALUE, such as path=sessions.db")
    return key.strip(), value


def _report(path: Path) -> Path:
    if path.suffix.lower() not in certificate.SUFFIXES or path.is_dir():
        raise pytest.UsageError(
            f"--sessionstore-report is {path.name!r}; "
            f"give a file name that ends in {', '.join(certificate.SUFFIXES)}"
        )
    return path


def _seed(config: pytest.Config) -> int:
    text = _value(config, "sessionstore-seed") or config.getoption("hypothesis_seed", None) or "0"
    if text == "random":
        return secrets.randbelow(10**6)
    try:
        return int(text)
    except ValueError:
        raise pytest.UsageError(
            f"--sessionstore-seed is {text!r}; give a whole number, or random"
        ) from None


def _timeout(text: str | None) -> float:
    try:
        seconds = DEFAULT_TIMEOUT if text is None else float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise pytest.UsageError(f"--sessionstore-timeout is {text!r}; give a number of seconds")
    return seconds
