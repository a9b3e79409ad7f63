"""A session fixture for each service: `postgres_service`, `redis_cluster_service` and so on.

Enable them with `pytest_plugins = ["sessionstore_testkit.services.fixtures"]`.
"""

from collections.abc import Iterator
from contextlib import ExitStack, nullcontext

import pytest

from .catalogue import NAMES, start
from .service import Service, ServiceError


def _define(name: str) -> None:
    def provide(pytestconfig: pytest.Config) -> Iterator[Service]:
        capture = pytestconfig.pluginmanager.get_plugin("capturemanager")
        with ExitStack() as stack:
            try:
                # Uncaptured, so that the progress of a first install shows.
                with capture.global_and_fixture_disabled() if capture else nullcontext():
                    service = stack.enter_context(start(name))
            except ServiceError as error:
                raise pytest.fail.Exception(str(error), pytrace=False) from None
            yield service

    provide.__doc__ = f"A running {name} service, whose address is its `url`."
    fixture = f"{name.replace('-', '_')}_service"
    globals()[fixture] = pytest.fixture(provide, scope="session", name=fixture)


for _name in NAMES:
    _define(_name)
