"""Redis, Valkey and MongoDB as local processes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import install
from .process import HOST, START_SECONDS, Workspace, free_port, run, version_of
from .service import Service, ServiceError

_REDIS = "redis-server>=7"


@dataclass
class _Agreement:
    """The last step in starting a group of servers: waiting until they accept writes."""

    what: str
    reached: Callable[[], bool]

    def start(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self.reached():
            if time.monotonic() > deadline:
                raise ServiceError(f"{self.what} did not form within {START_SECONDS} s")
            time.sleep(0.1)

    def stop(self) -> None:
        """There is no process to end."""


@contextmanager
def redis(title: str = "Redis", spec: str = _REDIS) -> Iterator[Service]:
    program = install.conda(spec) / f"{title.lower()}-server"
    with Workspace() as workspace:
        url = f"redis://{HOST}:{_launch_redis(workspace, program)}/0"
        description = f"{title} {version_of(program)}, local process"
        yield Service(url, description, processes=workspace.servers)


@contextmanager
def redis_cluster() -> Iterator[Service]:
    program = install.conda(_REDIS) / "redis-server"
    client = program.with_name("redis-cli")
    with Workspace() as workspace:
        flags = ["--cluster-enabled", "yes", "--cluster-announce-ip", HOST, "--cluster-port"]
        ports = [_launch_redis(workspace, program, *flags, str(free_port())) for _ in range(3)]
        run(client, "--cluster", "create", *(f"{HOST}:{port}" for port in ports), "--cluster-yes")

        def formed() -> bool:
            reports = (run(client, "-h", HOST, "-p", str(p), "cluster", "info") for p in ports)
            return all("cluster_state:ok" in report for report in reports)

        agreement = _Agreement("the cluster", formed)
        agreement.start()
        yield Service(
            f"redis+cluster://{HOST}:{ports[0]}",
            f"Redis {version_of(program)} Cluster of three primaries, local processes",
            processes=[*workspace.servers, agreement],
        )


def _launch_redis(workspace: Workspace, program: Path, *flags: str) -> int:
    port = free_port()
    data = workspace.path / str(port)
    data.mkdir()
    address = ["--bind", HOST, "--port", str(port)]
    storage = ["--dir", str(data), "--save", "", "--appendonly", "yes", "--appendfsync", "always"]
    workspace.launch(program.name, [program, *address, *storage, *flags], "Ready to accept conn")
    return port


@contextmanager
def mongo() -> Iterator[Service]:
    with Workspace() as workspace:
        address, title = _launch_mongo(workspace)
        url = f"mongodb://{address}/"
        yield Service(url, f"{title}, local process", processes=workspace.servers)


@contextmanager
def mongo_replica() -> Iterator[Service]:
    from pymongo import MongoClient

    with Workspace() as workspace:
        address, title = _launch_mongo(workspace, "--replSet=rs0")

        def command(name: str, argument: object = 1) -> dict[str, Any]:
            with MongoClient[dict[str, Any]](address, directConnection=True) as client:
                return client.admin.command(name, argument)

        command("replSetInitiate", {"_id": "rs0", "members": [{"_id": 0, "host": address}]})
        agreement = _Agreement("the replica set", lambda: command("hello")["isWritablePrimary"])
        agreement.start()
        yield Service(
            f"mongodb://{address}/?replicaSet=rs0",
            f"{title} replica set of one, local process",
            processes=[*workspace.servers, agreement],
        )


def _launch_mongo(workspace: Workspace, *flags: str) -> tuple[str, str]:
    program = install.conda("mongodb>=6") / "mongod"
    port = free_port()
    data = workspace.path / "data"
    data.mkdir()
    address = [f"--bind_ip={HOST}", f"--port={port}", "--nounixsocket"]
    storage = [f"--dbpath={data}", "--wiredTigerCacheSizeGB=1"]
    workspace.launch("MongoDB", [program, *address, *storage, *flags], "Waiting for connections")
    return f"{HOST}:{port}", f"MongoDB {version_of(program)}"
