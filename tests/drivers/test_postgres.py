"""PostgreSQL: the caller's connections and pools, and poolers."""

import psycopg
import pytest
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool

from sessionstore import FailedPreconditionError, PostgresSessionStore, UnavailableError
from sessionstore.engine.driver import Expect, Key

from .records import assert_swaps, contents, fresh, put

postgres = pytest.mark.backend("postgres")


@pytest.fixture
def url(service):
    url = service("postgres").url
    PostgresSessionStore(url, create_if_not_exists=True).close()
    return url


@postgres
@pytest.mark.parametrize("autocommit", [False, True])
def test_a_connection_is_left_as_it_was(url, autocommit):
    settings = {"row_factory": dict_row, "cursor_factory": psycopg.ClientCursor}
    key = Key(fresh(), "root")
    with psycopg.connect(url, autocommit=autocommit, **settings) as conn:
        with PostgresSessionStore(conn) as store, PostgresSessionStore(url) as other:
            assert_swaps(store.driver)
            store.driver.write([put(key)])
            assert contents(other.driver, key) == [b"data"]
        assert conn.autocommit == autocommit
        assert conn.info.transaction_status.name == "IDLE"
        assert conn.execute("SELECT 1 AS one").fetchone() == {"one": 1}


@postgres
def test_an_open_transaction_is_refused_and_survives(url):
    with psycopg.connect(url) as conn, PostgresSessionStore(conn) as store:
        conn.execute("CREATE TEMPORARY TABLE mine AS SELECT 1")
        with pytest.raises(FailedPreconditionError, match="inside a transaction"):
            store.append("s", [{"role": "user"}])
        assert conn.execute("SELECT * FROM mine").fetchall() == [(1,)]
        conn.rollback()
        assert_swaps(store.driver)


@postgres
def test_a_timeout_leaves_the_callers_connection_usable(url):
    with psycopg.connect(url) as conn, psycopg.connect(url) as blocker:
        blocker.execute("LOCK genkit_sessions")
        with PostgresSessionStore(conn, timeout=0.2) as store, pytest.raises(UnavailableError):
            store.driver.read([Key("p", "n")])
        assert conn.execute("SELECT 1").fetchone() == (1,)


@postgres
def test_a_pool_of_dead_connections_heals_and_stays_open(url):
    name = fresh()
    with ConnectionPool(url, min_size=3, kwargs={"application_name": name}) as pool:
        pool.wait()
        with psycopg.connect(url) as admin:
            theirs = "FROM pg_stat_activity WHERE application_name = %s"
            admin.execute(f"SELECT pg_terminate_backend(pid, 5000) {theirs}", [name])
        with PostgresSessionStore(pool) as store:
            assert_swaps(store.driver)
        assert not pool.closed


@postgres
def test_a_child_may_use_only_a_pool_that_it_opened(url):
    with ConnectionPool(url, min_size=1) as pool, PostgresSessionStore(pool) as store:
        store.driver.after_fork()
        with pytest.raises(FailedPreconditionError, match="parent process"):
            store.driver.read([Key("p", "n")])
    pool = ConnectionPool(url, min_size=1, open=False)
    with PostgresSessionStore(pool) as store:
        store.driver.after_fork()
        with pool:
            assert_swaps(store.driver)


@postgres
def test_statements_that_vanish_are_sent_again(url):
    with psycopg.connect(url, autocommit=True) as conn, PostgresSessionStore(conn) as store:
        for _ in range(5):
            assert_swaps(store.driver)
            conn.execute("DEALLOCATE ALL")
        assert_swaps(store.driver)
        assert conn.execute("SELECT name FROM pg_prepared_statements").fetchall() == []


@postgres
def test_a_schema_of_its_own(url):
    schema = fresh()
    with psycopg.connect(url, autocommit=True) as conn:
        conn.execute(f"CREATE SCHEMA {schema}")
        with PostgresSessionStore(url, schema_name=schema, create_if_not_exists=True) as store:
            store.driver.write([put(Key("p", "n"), doc='{"status": "completed"}')])
        rows = conn.execute(f"SELECT pk, id, doc->>'status' FROM {schema}.genkit_sessions")
        assert rows.fetchall() == [("p", "n", "completed")]


@pytest.mark.backend("pgbouncer")
def test_clients_that_change_server_sessions(service):
    url = service("pgbouncer").url
    with PostgresSessionStore(url, create_if_not_exists=True) as store:
        key = Key(fresh(), "root")
        cancel = store.driver.subscribe(key, lambda: None)
        stamp = Expect.ABSENT
        for _ in range(6):
            with psycopg.connect(url) as other:
                # This holds the server session that the store used last.
                assert other.execute("SELECT pg_listening_channels()").fetchall() == []
                [stamp] = store.driver.write([put(key, b"x", stamp, notify=True)])
                assert_swaps(store.driver)
        cancel()
