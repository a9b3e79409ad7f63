"""The services by name, and the choice of where each one comes from."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial

from . import cloud, containers, nosql, sql
from .environment import overlay
from .service import Service, ServiceError

_LOCAL: dict[str, Callable[[], AbstractContextManager[Service]]] = {
    "postgres": sql.postgres,
    "pgbouncer": sql.pgbouncer,
    "mysql": sql.mysql,
    "mariadb": sql.mariadb,
    "redis": nosql.redis,
    "valkey": partial(nosql.redis, "Valkey", "valkey-server>=8"),
    "redis-cluster": nosql.redis_cluster,
    "mongo": nosql.mongo,
    "mongo-replica": nosql.mongo_replica,
    "dynamodb": cloud.dynamodb,
    "firestore": cloud.firestore,
    "firestore-standin": cloud.firestore_standin,
    "cosmos": cloud.cosmos,
}

NAMES = tuple(_LOCAL)


@contextmanager
def start(name: str, *, local: bool = False) -> Iterator[Service]:
    """Provide a service until the block ends.

    It is the server at `SESSIONSTORE_TEST_<NAME>_URL` if that is set, else a container if Docker
    answers, else a local process. `local=True` insists on the last, which can be restarted.
    """
    if name not in NAMES:
        raise ServiceError(f"There is no service {name!r}. Choose from {', '.join(NAMES)}.")
    variable = f"SESSIONSTORE_TEST_{name.upper().replace('-', '_')}_URL"
    with ExitStack() as stack:
        try:
            service = stack.enter_context(_local(name) if local else _choose(name, variable))
        except (ServiceError, OSError, ImportError) as error:
            cause = " ".join(str(error).split()).rstrip(".")
            remedy = "Mend that" if local else f"Mend that, or set {variable} to a running server"
            raise ServiceError(f"Cannot start {name}: {cause}. {remedy}.") from error
        stack.enter_context(overlay(service.environment))
        yield service


def _choose(name: str, variable: str) -> AbstractContextManager[Service]:
    if url := os.environ.get(variable, "").strip():
        return nullcontext(Service(url, f"the server at {variable}"))
    wanted = name in containers.IMAGES and os.environ.get("SESSIONSTORE_TEST_DOCKER") != "0"
    if wanted and containers.docker_answers():
        return containers.run(containers.IMAGES[name])
    return _local(name)


def _local(name: str) -> AbstractContextManager[Service]:
    if os.name != "posix":
        raise ServiceError("local processes need Linux or macOS")
    return _LOCAL[name]()
