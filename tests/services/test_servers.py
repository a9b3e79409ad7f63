"""Every service, seen through its own SDK."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest

from sessionstore_testkit import services


def use_postgres(url, write):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        assert connection.execute("SHOW fsync").fetchone() == ("on",)
        connection.execute("CREATE TABLE IF NOT EXISTS marks (n int)")
        if write:
            connection.execute("INSERT INTO marks VALUES (1)")
        return connection.execute("SELECT 1 FROM marks").rowcount == 1


def use_mysql(url, write):
    import pymysql

    parts = urlsplit(url)
    login = {"user": parts.username, "password": parts.password, "database": parts.path[1:]}
    with pymysql.connect(host=parts.hostname, port=parts.port, autocommit=True, **login) as link:
        cursor = link.cursor()
        cursor.execute("CREATE TABLE IF NOT EXISTS marks (n int)")
        if write:
            cursor.execute("INSERT INTO marks VALUES (1)")
        return cursor.execute("SELECT 1 FROM marks") == 1


def use_redis(url, write):
    import redis

    kind = redis.RedisCluster if "+cluster" in url else redis.Redis
    with closing(kind.from_url(url.replace("+cluster", ""))) as client:
        if write:
            client.set("mark", 1)
        return client.get("mark") == b"1"


def use_mongo(url, write):
    import pymongo

    with pymongo.MongoClient(url, journal=True) as client:
        if write:
            client.test.marks.insert_one({})
        return client.test.marks.count_documents({}) == 1


def use_dynamodb(url, write):
    import boto3

    (endpoint,) = parse_qs(urlsplit(url).query)["endpoint_url"]
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
    with closing(boto3.Session().client("dynamodb", endpoint_url=endpoint)) as client:
        if write:
            client.create_table(
                TableName="marks",
                KeySchema=[{"AttributeName": "k", "KeyType": "HASH"}],
                AttributeDefinitions=[{"AttributeName": "k", "AttributeType": "S"}],
                BillingMode="PAY_PER_REQUEST",
            )
        return client.list_tables()["TableNames"] == ["marks"]


def use_firestore(url, write):
    from google.cloud import firestore

    assert url.endswith(os.environ["FIRESTORE_EMULATOR_HOST"])
    assert os.environ["NO_GCE_CHECK"] == "true"
    document = firestore.Client(urlsplit(url).hostname).document("marks/mark")
    if write:
        document.set({"n": 1})
    return document.get().exists


def use_cosmos(url, write):
    from azure.cosmos import CosmosClient, PartitionKey, exceptions

    parts = urlsplit(url)
    (key,) = parse_qs(parts.query)["key"]
    with CosmosClient(f"http://{parts.netloc}", key, enable_endpoint_discovery=False) as client:
        database = client.create_database_if_not_exists("test")
        container = database.create_container_if_not_exists("marks", PartitionKey("/pk"))
        if write:
            container.create_item({"id": "mark", "pk": "p"})
        try:
            return container.read_item("mark", "p")["id"] == "mark"
        except exceptions.CosmosResourceNotFoundError:
            return False


USES = {
    "postgresql": use_postgres,
    "mysql": use_mysql,
    "redis": use_redis,
    "redis+cluster": use_redis,
    "mongodb": use_mongo,
    "dynamodb": use_dynamodb,
    "firestore": use_firestore,
    "cosmos": use_cosmos,
}


def sockets_of(process):
    try:
        return process.net_connections()
    except psutil.NoSuchProcess:  # PostgreSQL has a process for each connection.
        return []


def descendants():
    return set(psutil.Process().children(recursive=True))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.backend(name)) for name in services.NAMES]
)
def test_serves_on_loopback_restarts_and_leaves_nothing(name):
    others, environment = descendants(), dict(os.environ)
    with services.start(name, local=True) as service:
        use = USES[urlsplit(service.url).scheme]
        assert "local process" in service.description
        assert use(service.url, write=True)

        service.restart()
        assert use(service.url, write=False) is service.durable

        ours = descendants() - others
        sockets = [socket for process in ours for socket in sockets_of(process)]
        hosts = {s.laddr.ip.removeprefix("::ffff:") for s in sockets if s.status == "LISTEN"}
        assert hosts == {"127.0.0.1"}
        directory = service.processes[0].directory

    assert psutil.wait_procs(ours, timeout=20)[1] == []
    assert not Path(directory).exists()
    assert dict(os.environ) == environment


@pytest.mark.backend("postgres")
def test_postgres_starts_when_temporary_files_are_private(tmp_path):
    tmp_path.chmod(0o700)
    script = (
        "import os, psycopg; from sessionstore_testkit import services; os.umask(0o077)\n"
        "with services.start('postgres', local=True) as service:\n"
        "    print(psycopg.connect(service.url).execute('SELECT 6 * 7').fetchone()[0])"
    )
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"42\n"
    assert tmp_path.stat().st_mode & 0o777 == 0o700


@pytest.mark.backend("postgres")
def test_postgres_needs_its_password(service):
    import psycopg

    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(service("postgres").url, password="wrong")
