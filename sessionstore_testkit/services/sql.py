"""PostgreSQL, PgBouncer, MySQL and MariaDB as local processes.

Their administrators can read files and run programs, so each run has a password of its own.
"""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import install
from .accounts import unprivileged
from .process import HOST, Command, Workspace, free_port, run, version_of
from .service import Service

_USER = "sessionstore"


@contextmanager
def postgres() -> Iterator[Service]:
    password = secrets.token_hex(12)
    with Workspace(unprivileged()) as workspace:
        port, title = _launch_postgres(workspace, password)
        url = f"postgresql://{_USER}:{password}@{HOST}:{port}/postgres"
        yield Service(url, f"{title}, local process", processes=workspace.servers)


@contextmanager
def pgbouncer() -> Iterator[Service]:
    program = install.system_program("pgbouncer", "pgbouncer")
    password = secrets.token_hex(12)
    with Workspace(unprivileged()) as workspace:
        server_port, title = _launch_postgres(workspace, password)
        port = free_port()
        users = workspace.write("users.txt", f'"{_USER}" "{password}"\n')
        settings = [
            "[databases]",
            f"* = host={HOST} port={server_port}",
            "[pgbouncer]",
            f"listen_addr = {HOST}",
            f"listen_port = {port}",
            "unix_socket_dir =",
            "auth_type = scram-sha-256",
            f"auth_file = {users.name}",
            "pool_mode = transaction",
            "max_client_conn = 500",
        ]
        file = workspace.write("pgbouncer.ini", "\n".join(settings) + "\n")
        workspace.launch("PgBouncer", [program, file], "process up")
        yield Service(
            f"postgresql://{_USER}:{password}@{HOST}:{port}/postgres",
            f"{title} behind PgBouncer {version_of(program)} in transaction mode, local processes",
            processes=workspace.servers,
        )


def _launch_postgres(workspace: Workspace, password: str) -> tuple[int, str]:
    programs = install.conda("postgresql>=16", public=workspace.user is not None)
    data = workspace.path / "data"
    run(
        programs / "initdb",
        f"--pgdata={data}",
        f"--username={_USER}",
        f"--pwfile={workspace.write('password', password)}",
        "--auth=scram-sha-256",
        "--encoding=UTF8",
        # A language's collation, as most real databases have, whatever locales the machine has.
        "--locale=C",
        "--locale-provider=icu",
        "--icu-locale=en-US",
        "--no-sync",
        user=workspace.user,
    )
    port = free_port()
    settings = [f"--listen_addresses={HOST}", f"--port={port}", "--unix_socket_directories="]
    command: Command = [programs / "postgres", "-D", data, *settings, "--max_connections=300"]
    # SIGQUIT is its abrupt stop. SIGKILL would strand its workers and its shared memory.
    workspace.launch("PostgreSQL", command, "ready to accept connections", "SIGQUIT")
    return port, f"PostgreSQL {version_of(programs / 'postgres')}"


@contextmanager
def mysql() -> Iterator[Service]:
    program = install.conda("mysql-server>=8.4") / "mysqld"
    version = version_of(program)

    def initialise(data: Path) -> None:
        small_log = "--innodb-redo-log-capacity=8M"
        run(program, *_mysql_flags(data), "--initialize-insecure", small_log)

    template = install.cached(
        f"mysql-data-{version}", "an empty MySQL database", lambda path: initialise(path / "data")
    )
    with Workspace() as workspace:
        shutil.copytree(template / "data", workspace.path / "data")
        yield _launch_mysql(workspace, f"MySQL {version}", program, "--mysqlx=OFF")


@contextmanager
def mariadb() -> Iterator[Service]:
    program = install.system_program("mariadbd", "mariadb-server")
    installer = install.system_program("mariadb-install-db", "mariadb-server")
    with Workspace() as workspace:
        run(installer, *_mysql_flags(workspace.path / "data"), "--skip-test-db")
        yield _launch_mysql(workspace, f"MariaDB {version_of(program)}", program)


def _mysql_flags(data: Path) -> list[str]:
    return ["--no-defaults", f"--datadir={data}", *(["--user=root"] if os.geteuid() == 0 else [])]


def _launch_mysql(workspace: Workspace, title: str, program: Path, *flags: str) -> Service:
    password = secrets.token_hex(12)
    account = f"'{_USER}'@'{HOST}'"
    statements = [
        "CREATE DATABASE IF NOT EXISTS sessionstore",
        f"CREATE USER IF NOT EXISTS {account} IDENTIFIED BY '{password}'",
        f"GRANT ALL ON *.* TO {account} WITH GRANT OPTION",
        f"ALTER USER 'root'@'localhost' IDENTIFIED BY '{password}'",
    ]
    script = workspace.write("init.sql", "".join(f"{line};\n" for line in statements))
    port = free_port()
    command = [
        str(program),
        *_mysql_flags(workspace.path / "data"),
        f"--bind-address={HOST}",
        f"--port={port}",
        "--socket=mysql.sock",  # Relative, since a socket's path may have only about 100 bytes.
        f"--init-file={script}",
        "--skip-name-resolve",
        "--max-connections=300",
        *flags,
    ]
    workspace.launch(title, command, "ready for connections")
    url = f"mysql://{_USER}:{password}@{HOST}:{port}/sessionstore"
    return Service(url, f"{title}, local process", processes=workspace.servers)
