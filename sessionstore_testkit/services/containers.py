"""Services in Docker containers, through testcontainers."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

from . import addresses
from .process import HOST, START_SECONDS
from .service import Service, ServiceError


@dataclass(frozen=True)
class Image:
    """How to run one service's image, and how to reach it."""

    name: str
    port: int
    ready: str
    """A pattern that its log matches once it serves."""
    url: Callable[[str], str]
    variables: Mapping[str, str] = field(default_factory=dict)
    command: str | None = None
    environment: Callable[[str], Mapping[str, str | None]] = lambda address: {}


_PASSWORD = secrets.token_hex(12)


def _mysql(name: str) -> Image:
    return Image(
        name,
        3306,
        r"port: 3306\s",  # The server that sets the database up first says "port: 0".
        f"mysql://root:{_PASSWORD}@{{}}/sessionstore".format,
        {"MYSQL_ROOT_PASSWORD": _PASSWORD, "MYSQL_DATABASE": "sessionstore"},
    )


def _redis(name: str) -> Image:
    flags = "--appendonly yes --appendfsync always"
    return Image(name, 6379, "Ready to accept connections", "redis://{}/0".format, command=flags)


IMAGES = {
    "postgres": Image(
        "postgres:18",
        5432,
        r"(?s)init process complete.*ready to accept connections",
        f"postgresql://postgres:{_PASSWORD}@{{}}/postgres".format,
        {"POSTGRES_PASSWORD": _PASSWORD},
    ),
    "mysql": _mysql("mysql:8.4"),
    "mariadb": _mysql("mariadb:11"),
    "redis": _redis("redis:8"),
    "valkey": _redis("valkey/valkey:8"),
    "mongo": Image("mongo:8", 27017, "Waiting for connections", "mongodb://{}/".format),
    "dynamodb": Image(
        "amazon/dynamodb-local:latest",
        8000,
        "Initializing DynamoDB Local",
        addresses.dynamodb_url,
        environment=addresses.dynamodb_environment,
    ),
    "firestore": Image(
        "google/cloud-sdk:emulators",
        8080,
        "is now running",
        addresses.firestore_url,
        command="gcloud emulators firestore start --host-port=0.0.0.0:8080",
        environment=addresses.firestore_environment,
    ),
}


def docker_answers() -> bool:
    """Say whether testcontainers is installed and a Docker daemon on this machine replies."""
    try:
        import docker
        import testcontainers  # noqa: F401
    except ImportError:
        return False
    try:
        with closing(docker.from_env(timeout=3)) as client:
            # Ports are published on loopback, where a remote daemon's would be out of reach.
            return client.api.base_url == "http+docker://localhost" and bool(client.ping())
    except (docker.errors.DockerException, OSError):
        return False


@contextmanager
def run(image: Image) -> Iterator[Service]:
    """Run an image with its port on loopback."""
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    with ExitStack() as stack:
        try:
            container = DockerContainer(
                image.name, command=image.command, env=dict(image.variables)
            )
            container.ports[str(image.port)] = (HOST, None)  # type: ignore[assignment]
            ready = LogMessageWaitStrategy(image.ready).with_startup_timeout(START_SECONDS)
            stack.push(container)  # Before it starts, so that one that never gets ready is removed.
            container.waiting_for(ready).start()
            address = f"{HOST}:{container.get_exposed_port(image.port)}"
        except Exception as error:  # Docker's, its HTTP client's or testcontainers' own.
            raise ServiceError(
                f"Docker could not run {image.name} "
                f"(SESSIONSTORE_TEST_DOCKER=0 uses a local process instead): {error}"
            ) from error
        description = f"{image.name}, Docker container"
        yield Service(image.url(address), description, environment=image.environment(address))
