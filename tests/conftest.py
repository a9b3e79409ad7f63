"""Chooses tests by the service that they need, and starts each service once."""

import contextlib
import os

import pytest
from hypothesis import settings

from sessionstore_testkit import services

os.environ.update(
    CI="true",  # It changes what pytest prints, and a test must end here as it would there.
    AWS_EC2_METADATA_DISABLED="true",
    NO_GCE_CHECK="true",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
)
# Or each pytest that a test starts would share one cache, and so its last failures, with the rest.
os.environ.pop("TOX_ENV_DIR", None)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--backend",
        action="append",
        default=[],
        metavar="NAME",
        help="run the tests marked with this backend, instead of those that need no service",
    )


def pytest_collection_modifyitems(config, items):
    """Deselect, and so report, the tests that belong to another tox environment."""
    chosen = set(config.getoption("--backend"))
    slow_wanted = "slow" in config.getoption("markexpr")

    def wanted(item):
        if item.nodeid.startswith("sessionstore::"):
            return True
        needs = {mark.args[0] for mark in item.iter_markers("backend")}
        here = bool(needs & chosen) if chosen else not needs
        return here and (slow_wanted or not item.get_closest_marker("slow"))

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)


@pytest.fixture(scope="session")
def service():
    """`service("postgres")` gives that service, running until the end of the session."""
    started = {}
    with contextlib.ExitStack() as stack:

        def get(name):
            if name not in started:
                started[name] = stack.enter_context(services.start(name))
            return started[name]

        yield get
