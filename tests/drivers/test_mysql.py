"""MySQL and MariaDB: URLs, and the caller's connections."""

import pymysql
import pytest
from pymysql.cursors import DictCursor

from sessionstore import FailedPreconditionError, InvalidArgumentError, MySqlSessionStore
from sessionstore.backends.mysql.url import connect_arguments
from sessionstore.engine.driver import Key

from .records import assert_swaps, contents, fresh, on, put


@pytest.fixture(params=on("mysql", "mariadb"))
def url(request, service):
    url = service(request.param).url
    MySqlSessionStore(url, create_if_not_exists=True).close()
    return url


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("unix_socket=/run/my.sock", {"unix_socket": "/run/my.sock"}),
        ("charset=utf8mb4&read_timeout=3", {"charset": "utf8mb4", "read_timeout": 3}),
        ("ssl_ca=ca.pem", {"ssl_ca": "ca.pem", "ssl_verify_cert": True}),
        (
            "ssl-mode=VERIFY_IDENTITY&ssl-ca=a",
            {"ssl_ca": "a", "ssl_verify_cert": True, "ssl_verify_identity": True},
        ),
        ("ssl-mode=REQUIRED", {"ssl": {"check_hostname": False}}),
        ("ssl_disabled=false", {"ssl_disabled": False}),
    ],
)
def test_url_parameters(query, expected):
    arguments = connect_arguments(f"mysql+pymysql://a%40b:p%C3%A9@[::1]:3307/my%20db?{query}")
    address = {"host": "::1", "port": 3307, "database": "my db"}
    assert arguments == {"user": "a@b", "password": "pé".encode(), **address, **expected}


@pytest.mark.backend("mysql")
@pytest.mark.parametrize("mode", ["VERIFY_CA", "VERIFY_IDENTITY"])
def test_a_self_signed_certificate_serves_only_unverified(service, mode):
    url = service("mysql").url
    with MySqlSessionStore(f"{url}?ssl-mode=REQUIRED", create_if_not_exists=True) as store:
        assert_swaps(store.driver)
    with pytest.raises(FailedPreconditionError, match="CERTIFICATE_VERIFY_FAILED"):
        MySqlSessionStore(f"{url}?ssl-mode={mode}", create_if_not_exists=True)


def test_a_url_needs_a_database():
    with pytest.raises(InvalidArgumentError, match="names no database"):
        MySqlSessionStore("mysql://127.0.0.1")


@pytest.mark.parametrize("autocommit", [False, True])
def test_a_connection_is_left_as_it_was(url, autocommit):
    odd = {"cursorclass": DictCursor, "charset": "latin1", "sql_mode": "ANSI,NO_BACKSLASH_ESCAPES"}
    key = Key(fresh(), "root")
    with pymysql.connect(**connect_arguments(url), autocommit=autocommit, **odd) as conn:
        with MySqlSessionStore(conn) as store, MySqlSessionStore(url) as other:
            assert_swaps(store.driver)
            for writer, reader in [(store, other), (other, store), (other, store)]:
                data = fresh().encode()
                writer.driver.write([put(key, data)])
                assert contents(reader.driver, key) == [data]
        assert conn.open
        assert conn.get_autocommit() == autocommit


@pytest.mark.parametrize("statement", ["BEGIN", "SELECT * FROM genkit_sessions LIMIT 1"])
def test_an_open_transaction_is_refused_and_survives(url, statement):
    with pymysql.connect(**connect_arguments(url)) as conn, MySqlSessionStore(conn) as store:
        conn.cursor().execute(statement)
        for _ in range(2):
            with pytest.raises(FailedPreconditionError, match="inside a transaction"):
                store.get_snapshot(session_id="s")
        conn.rollback()
        assert_swaps(store.driver)


def test_a_pool_gets_its_connections_back(url):
    from sqlalchemy import create_engine

    engine = create_engine(url.replace("mysql://", "mysql+pymysql://"), pool_size=1)
    with MySqlSessionStore(engine.raw_connection) as store:
        assert_swaps(store.driver)
    assert (engine.pool.checkedin(), engine.pool.checkedout()) == (1, 0)
    engine.dispose()
