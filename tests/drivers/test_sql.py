"""Tables and accounts, on PostgreSQL, MySQL and MariaDB."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from sessionstore import FailedPreconditionError, open_store
from sessionstore.engine.driver import Delete, Key

from .records import assert_hides, assert_swaps, contents, fresh, login, on, put


@pytest.fixture(params=on("postgres", "mysql", "mariadb"))
def url(request, service):
    return service(request.param).url


@pytest.fixture
def sql(url):
    """Runs a statement as the administrator."""
    if url.startswith("postgres"):
        import psycopg

        conn = psycopg.connect(url, autocommit=True)
    else:
        import pymysql

        from sessionstore.backends.mysql.url import connect_arguments

        conn = pymysql.connect(**connect_arguments(url), autocommit=True)

    def run(statement):
        with conn.cursor() as cursor:
            cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else None

    with conn:
        yield run


@pytest.mark.parametrize("alias", ["+driver://", "://"])
def test_scheme_aliases(url, alias):
    scheme = "postgres" if url.startswith("postgres") else "mariadb"
    with open_store(re.sub(r"^\w+://", scheme + alias, url), create_if_not_exists=True) as store:
        assert_swaps(store.driver)


def test_a_missing_table_names_the_remedies(url):
    remedies = "create_if_not_exists=True.*sessionstore init"
    with open_store(url, table_name=fresh()) as store:
        with pytest.raises(FailedPreconditionError, match=remedies):
            store.get_snapshot(session_id="s")
        with pytest.raises(FailedPreconditionError, match=remedies):
            store.append("s", [{"role": "user"}])


@pytest.mark.parametrize(
    "columns",
    [
        "pk varchar(99), id varchar(99), doc json, version bigint, PRIMARY KEY (pk, id)",
        "pk varchar(99), id varchar(99), doc json, version bigint, data json",
        "name text",
    ],
)
def test_a_table_of_another_shape_is_reported_and_left_alone(url, sql, columns):
    table = fresh()
    sql(f"CREATE TABLE {table} ({columns})")
    with pytest.raises(FailedPreconditionError, match="another shape"):
        open_store(url, table_name=table, create_if_not_exists=True)
    with (
        open_store(url, table_name=table) as store,
        pytest.raises(FailedPreconditionError, match="another shape"),
    ):
        store.driver.write([put(Key("p", "n"))])
    assert sql(f"SELECT * FROM {table}") == []


@pytest.mark.parametrize("url", on("mysql", "mariadb"), indirect=True)
@pytest.mark.parametrize(
    ("ours", "theirs"), [("(pk, id)", "(pk)"), ("PRIMARY KEY", "KEY"), ("(240)", "(20)")]
)
def test_a_table_that_would_merge_or_double_records_is_refused(url, sql, ours, theirs):
    with open_store(url, table_name=fresh()) as store:
        sql(store.describe_schema().replace(ours, theirs))
        with pytest.raises(FailedPreconditionError, match="another shape"):
            store.append("chat", [{"role": "user"}])


def test_a_table_name_stays_text(url):
    name = fresh() + """ "a".`b`'; -- %s $1 {0} \\ é"""
    with open_store(url, table_name=name, create_if_not_exists=True) as store:
        assert_swaps(store.driver)


def test_racing_creators_all_succeed(url):
    table = fresh()
    stores = [open_store(url, table_name=table) for _ in range(6)]
    with ThreadPoolExecutor(len(stores)) as threads:
        list(threads.map(lambda store: store.create_schema(), stores))
    for store in stores:
        with store:
            assert contents(store.driver, Key("p", "n")) == [None]


def test_other_rows_are_passed_over(url, sql):
    table = fresh()
    with open_store(url, table_name=table, create_if_not_exists=True) as store:
        store.append("chat", [{"role": "user"}])
        [(ours,)] = sql(f"SELECT pk FROM {table} WHERE id = 'root'")
        ours = ours if isinstance(ours, str) else ours.decode()
        rows = f"('{ours}', 'other', 0, ''), ('s.é', 'root', 0, '')"
        sql(f"INSERT INTO {table} (pk, id, version, data) VALUES {rows}")
        assert list(store.list_sessions()) == ["chat"]
        store.delete_session("chat")
        store.sweep()
    assert len(sql(f"SELECT id FROM {table} WHERE version = 0")) == 2


def test_the_documented_schema_and_permissions_are_enough(url, sql):
    table, user, password = fresh(), fresh(), "p@ss/wörd:%"
    with open_store(url, table_name=table) as store:
        sql(store.describe_schema())
    clause = "PASSWORD" if url.startswith("postgres") else "IDENTIFIED BY"
    sql(f"CREATE USER {user} {clause} '{password}'")
    with (
        open_store(login(url, user, password), table_name=table) as store,
        pytest.raises(FailedPreconditionError, match="denied"),
    ):
        store.get_snapshot(session_id="s")
    sql(f"GRANT SELECT, INSERT, UPDATE, DELETE ON {table} TO {user}")
    with open_store(
        login(url, user, password), table_name=table, create_if_not_exists=True
    ) as store:
        assert_swaps(store.driver)
        assert store.driver.write([put(Key("p", "a"), notify=True), Delete(Key("p", "b"))])


def test_a_wrong_password_is_final_and_hidden(url):
    with open_store(login(url, "sessionstore", "hunter2")) as store:
        with pytest.raises(FailedPreconditionError, match=r"auth.* failed|denied") as caught:
            store.get_snapshot(session_id="s")
        assert "hunter2" not in repr(store)
    assert_hides(caught.value, "hunter2")
