"""The pytest entry point. It declares the options, and loads the kit only if a store is named."""

from typing import Literal

import pytest

from sessionstore_testkit.run.options import REPEATED, SINGLE, ini_key


def pytest_addoption(parser: pytest.Parser) -> None:
    """Declare each option, and an ini key for it."""
    group = parser.getgroup("sessionstore", "certifying session stores")
    for option, (metavar, text) in (REPEATED | SINGLE).items():
        repeated = option in REPEATED
        action = "append" if repeated else "store"
        group.addoption(f"--{option}", action=action, metavar=metavar, help=text)
        kind: Literal["linelist", "string"] = "linelist" if repeated else "string"
        parser.addini(ini_key(option), text, type=kind)


def pytest_configure(config: pytest.Config) -> None:
    """Start a certification if one is asked for."""
    wanted = config.getoption("sessionstore") or config.getini("sessionstore")
    if wanted and not config.getoption("help"):
        try:
            import hypothesis  # noqa: F401  The rules need it, and they load later.

            from sessionstore_testkit.run.certification import Certification
        except ModuleNotFoundError as error:
            raise pytest.UsageError(
                f'the kit needs {error.name}; install its extra: pip install ".[testkit]"'
            ) from None
        config.pluginmanager.register(Certification(config), "sessionstore-certification")
