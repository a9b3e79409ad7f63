"""The pytest entry point. It declares the options, and loads the kit only if a store is named."""

from typing import Literal

import pytest

REPEATED = {
    "sessionstore": (
        "TARGET",
        "certify a store: module:Class (or a factory or context manager), a reference store's "
        "name, or its URL; repeat to compare stores",
    ),
    "sessionstore-arg": ("KEY=VALUE", "a further argument for the target"),
    "sessionstore-require": ("NAMES", "capabilities that must be offered, such as shared,watch"),
    "sessionstore-report": ("FILE", "write the certificate, as .json, .md or .html"),
}
SINGLE = {
    "sessionstore-profile": ("NAME", "how many examples: quick, standard (default) or thorough"),
    "sessionstore-known": ("FILE", "known failures, one a line: GROUP::RULE and then a reason"),
    "sessionstore-seed": ("SEED", "the seed of generated examples: a number (default 0) or random"),
    "sessionstore-timeout": ("SECONDS", "when a call counts as hung (default 15)"),
    "sessionstore-bridge": ("NAME", "the store's protocol, if it is not recognised"),
}


def ini_key(option: str) -> str:
    """The ini key of an option, which is also its name in `config.option`."""
    return option.replace("-", "_")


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
        from sessionstore_testkit.run.certification import Certification

        config.pluginmanager.register(Certification(config), "sessionstore-certification")
