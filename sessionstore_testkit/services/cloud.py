"""Emulators and stand-ins for DynamoDB, Firestore and Cosmos DB as local processes."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from packaging.specifiers import SpecifierSet

from . import addresses, install, launchers
from .process import HOST, Command, Workspace, free_port
from .service import Service, ServiceError

# Earlier versions measure binary values after base64, and so refuse items that DynamoDB takes.
_MOTO = SpecifierSet(">=5.2.2,<6")
_COSMOS_PACKAGE, _COSMOS_VERSION = "@vercel/cosmosdb-server", "1.0.1"
_FIRESTORE_JAR = "platform/cloud-firestore-emulator/cloud-firestore-emulator.jar"
_FIRESTORE_MAIN = "com.google.cloud.datastore.emulator.firestore.CloudFirestore"


@contextmanager
def dynamodb() -> Iterator[Service]:
    python, port = _python_with_moto(), free_port()
    with Workspace() as workspace:
        command: Command = [python, "-P", launchers.DIRECTORY / "moto_dynamodb.py", str(port)]
        server = workspace.launch("moto", command, r"moto \S+(?= is ready)")
        yield Service(
            addresses.dynamodb_url(f"{HOST}:{port}"),
            f"{server.greeting} standing in for DynamoDB, local process",
            environment=addresses.dynamodb_environment(f"{HOST}:{port}"),
            processes=workspace.servers,
            durable=False,
        )


def _python_with_moto() -> Path:
    modules = ("moto", "flask", "flask_cors", "py_partiql_parser")
    if all(map(find_spec, modules)) and _MOTO.contains(version("moto"), prereleases=True):
        return Path(sys.executable)
    return install.python_with("moto", f"moto[dynamodb]{_MOTO}", "flask", "flask-cors")


def firestore() -> AbstractContextManager[Service]:
    """Run Google's emulator if the machine has it, else the stand-in."""
    gcloud, java = shutil.which("gcloud"), shutil.which("java")
    jar = Path(gcloud).resolve().parent.parent / _FIRESTORE_JAR if gcloud else None
    if not (java and jar and jar.exists()):
        return firestore_standin()
    # The quick compiler alone costs far less CPU over the length of a test run.
    jvm = [java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", str(jar)]
    command = [*jvm, _FIRESTORE_MAIN, "--host", HOST, "--port"]
    return _firestore("Google's Firestore emulator", command, "is now running")


def firestore_standin() -> AbstractContextManager[Service]:
    try:
        import_module("google.cloud.firestore_v1")
    except ImportError as error:
        raise ServiceError("the stand-in needs `pip install google-cloud-firestore`") from error
    command = [sys.executable, "-m", f"{launchers.__name__}.firestore"]
    return _firestore("A gRPC stand-in for Firestore", command, "is ready")


@contextmanager
def _firestore(title: str, command: Command, ready: str) -> Iterator[Service]:
    port = free_port()
    with Workspace() as workspace:
        workspace.launch(title, [*command, str(port)], ready)
        yield Service(
            addresses.firestore_url(f"{HOST}:{port}"),
            f"{title}, local process",
            environment=addresses.firestore_environment(f"{HOST}:{port}"),
            processes=workspace.servers,
            durable=False,
        )


@contextmanager
def cosmos() -> Iterator[Service]:
    package = install.npm(_COSMOS_PACKAGE, _COSMOS_VERSION)
    port = free_port()
    with Workspace() as workspace:
        command: Command = [install.node(), launchers.DIRECTORY / "cosmos.cjs", package, str(port)]
        workspace.launch("cosmosdb-server", command, "is ready")
        yield Service(
            addresses.cosmos_url(f"{HOST}:{port}"),
            f"{_COSMOS_PACKAGE} {_COSMOS_VERSION} standing in for Cosmos DB, local process",
            processes=workspace.servers,
            durable=False,
        )
