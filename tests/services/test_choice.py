"""Where a service comes from: the environment, Docker or a local process."""

import os
import subprocess
import sys
from contextlib import ExitStack, nullcontext
from unittest import mock

import docker
import pytest

from sessionstore_testkit import services
from sessionstore_testkit.services import catalogue, containers
from sessionstore_testkit.services.environment import overlay

LOCAL = services.Service("local://", "a local process")


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for variable in [name for name in os.environ if name.startswith("SESSIONSTORE_TEST_")]:
        monkeypatch.delenv(variable)
    for name in services.NAMES:
        monkeypatch.setitem(catalogue._LOCAL, name, lambda: nullcontext(LOCAL))


@pytest.fixture
def daemon(monkeypatch):
    """The Docker client's view of a daemon, under the real testcontainers."""
    from testcontainers.core.config import testcontainers_config

    client = mock.MagicMock()
    client.api.base_url = "http+docker://localhost"
    container = client.containers.create.return_value = client.containers.run.return_value
    container.status = "running"
    container.logs.return_value = (
        b"init process complete; ready to accept connections; port: 3306 ; Waiting for connections"
        b" Ready to accept connections; Initializing DynamoDB Local; is now running"
    )
    client.api.port.return_value = [{"HostIp": "127.0.0.1", "HostPort": "4321"}]
    monkeypatch.setattr(docker, "from_env", lambda **keywords: client)
    monkeypatch.setattr(testcontainers_config, "ryuk_disabled", True)
    monkeypatch.setenv("TESTCONTAINERS_CONNECTION_MODE", "docker_host")
    return client


def test_a_url_in_the_environment_comes_first_and_is_never_shown(monkeypatch, daemon):
    monkeypatch.setenv("SESSIONSTORE_TEST_REDIS_CLUSTER_URL", "redis+cluster://:hunter2@db:1\r\n")
    with services.start("redis-cluster") as service:
        assert service.url == "redis+cluster://:hunter2@db:1"
        assert "SESSIONSTORE_TEST_REDIS_CLUSTER_URL" in service.description
        assert "hunter2" not in repr(service)
        with pytest.raises(services.ServiceError, match="Only a local process"):
            service.restart()
    with services.start("redis-cluster", local=True) as service:
        assert service is LOCAL


@pytest.mark.parametrize("name", containers.IMAGES)
def test_docker_comes_next_with_its_port_on_loopback(daemon, name):
    with services.start(name) as service:
        assert "127.0.0.1:4321" in service.url
        assert "Docker" in service.description
        call = daemon.containers.create.call_args or daemon.containers.run.call_args
        assert list(call.kwargs["ports"].values()) == [("127.0.0.1", None)]
    daemon.containers.run.return_value.remove.assert_called_once()


def test_a_container_that_fails_is_an_error_with_a_remedy(daemon):
    failure = docker.errors.DockerException("pull\nrefused")
    daemon.containers.create.side_effect = daemon.containers.run.side_effect = failure
    expected = "SESSIONSTORE_TEST_DOCKER=0.*pull refused"
    with pytest.raises(services.ServiceError, match=expected), services.start("redis"):
        pass


@pytest.mark.parametrize("reason", ["silent", "remote", "switched off"])
def test_a_local_process_comes_last(daemon, monkeypatch, reason):
    if reason == "silent":
        daemon.ping.side_effect = ConnectionError
    elif reason == "remote":
        daemon.api.base_url = "https://docker.example:2376"
    else:
        monkeypatch.setenv("SESSIONSTORE_TEST_DOCKER", "0")
    with services.start("postgres") as service:
        assert service is LOCAL


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(services.ServiceError, match=r"'pg'.*postgres"), services.start("pg"):
        pass


def test_an_error_in_the_block_is_not_blamed_on_the_service():
    with pytest.raises(FileNotFoundError), services.start("redis", local=True):
        raise FileNotFoundError


def test_variables_are_restored_in_whatever_order_services_end(monkeypatch):
    monkeypatch.setenv("SESSIONSTORE_X", "mine")
    first, second = ExitStack(), ExitStack()
    first.enter_context(overlay({"SESSIONSTORE_X": None, "SESSIONSTORE_Y": "1"}))
    assert "SESSIONSTORE_X" not in os.environ
    second.enter_context(overlay({"SESSIONSTORE_X": "2", "SESSIONSTORE_Y": "2"}))
    first.close()
    assert (os.environ["SESSIONSTORE_X"], os.environ["SESSIONSTORE_Y"]) == ("2", "2")
    second.close()
    assert os.environ["SESSIONSTORE_X"] == "mine"
    assert "SESSIONSTORE_Y" not in os.environ


def test_fixtures_give_a_service_or_one_line(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "conftest.py").write_text(
        'pytest_plugins = ["sessionstore_testkit.services.fixtures"]'
    )
    (tmp_path / "test_mine.py").write_text(
        "def test_url(mongo_replica_service): assert mongo_replica_service.url == 'given'\n"
        "def test_broken(valkey_service): pass\n"
    )
    environment = {
        **os.environ,
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "SESSIONSTORE_TEST_MONGO_REPLICA_URL": "given",
        "SESSIONSTORE_TEST_DOCKER": "0",
        "SESSIONSTORE_CACHE_DIR": str(tmp_path / "file"),
    }
    command = [sys.executable, "-m", "pytest"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "1 passed, 1 error" in result.stdout
    assert "\nCannot start valkey: " in result.stdout
    assert "catalogue.py" not in result.stdout
