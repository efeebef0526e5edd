"""What is particular to one driver or framework, and the arguments of `tallymark.within`."""

import asyncio
import gc
import sys
import weakref
from contextlib import closing

import psycopg
import psycopg2.extras
import pytest
import sqlalchemy
import tallymark
from callers import sqlalchemy_url
from conftest import run
from psycopg.rows import dict_row, scalar_row
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session, scoped_session, sessionmaker
from tallymark import Store, within

NAME = "5% of O'Neil's $1 \\ Größe"


def assert_counts(connection, url):
    """Creates the tables, and runs each statement often enough for psycopg to prepare it."""
    for end in connection.rollback, connection.commit:
        assert [within(connection).next(NAME) for _ in range(8)] == list(range(1, 9))
        assert list(within(connection).counters()) == [(NAME, 8)]
        end()
    assert Store(url).counter(NAME) == 8


@pytest.mark.parametrize(
    "options",
    [
        {"row_factory": dict_row},
        {"row_factory": scalar_row, "prepare_threshold": 0},
        {"cursor_factory": psycopg.RawCursor},
        {"client_encoding": "LATIN1"},
        {"client_encoding": "SQL_ASCII"},
    ],
    ids=str,
)
def test_psycopg_with_any_options(postgres_url, options):
    with psycopg.connect(postgres_url, **options) as connection:
        assert_counts(connection, postgres_url)


@pytest.mark.parametrize(
    "options", [{"prepare_threshold": None}, {"cursor_factory": psycopg.ClientCursor}]
)
def test_a_connection_that_prepares_nothing_stays_so(postgres_url, options):
    with psycopg.connect(postgres_url, **options) as connection:
        assert_counts(connection, postgres_url)
        assert connection.execute("SELECT name FROM pg_prepared_statements").fetchall() == []


def test_psycopg_in_pipeline_mode(postgres_url):
    with psycopg.connect(postgres_url) as connection, connection.pipeline():
        assert_counts(connection, postgres_url)
        connection.autocommit = True
        connection.execute("SELECT 1")
        with pytest.raises(tallymark.InvalidInput, match="transaction"):
            within(connection).next(NAME)
    assert Store(postgres_url).counter(NAME) == 8


def test_psycopg2(postgres_url):
    factory = psycopg2.extras.RealDictCursor
    with closing(psycopg2.connect(postgres_url, cursor_factory=factory)) as connection:
        assert_counts(connection, postgres_url)
        connection.autocommit = True
        with pytest.raises(tallymark.InvalidInput, match="not in a transaction"):
            within(connection).next(NAME)
        with connection:
            assert within(connection).next(NAME) == 9


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
@pytest.mark.parametrize(
    "connect",
    [
        lambda engine: engine.connect().execution_options(yield_per=10),
        lambda engine: scoped_session(sessionmaker(engine)),
    ],
    ids=["connection", "scoped_session"],
)
def test_sqlalchemy(postgres_url, driver, connect):
    url = sqlalchemy_url(postgres_url, driver)
    with closing(connect(sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool))) as it:
        assert_counts(it, postgres_url)


def test_sqlalchemys_tasks_wait_for_each_other_inside_run_sync(postgres_url):
    engine = create_async_engine(sqlalchemy_url(postgres_url), poolclass=sqlalchemy.NullPool)

    async def take():
        async with AsyncSession(engine) as session, session.begin():
            with pytest.raises(TypeError, match="run_sync"):
                within(session)
            return await session.run_sync(lambda it: within(it).next("invoice"))

    async def main():
        return [await take(), *await asyncio.gather(*(take() for _ in range(7)))]

    assert sorted(asyncio.run(main())) == list(range(1, 9))


def test_other_connections_are_refused_by_name(postgres_url):
    async def main():
        async with await psycopg.AsyncConnection.connect(postgres_url) as connection:
            within(connection)

    with pytest.raises(TypeError, match="cannot await"):
        asyncio.run(main())
    engine = sqlalchemy.create_engine("sqlite://")
    with pytest.raises(TypeError, match="not sqlite"), Session(engine) as session:
        within(session).next("invoice")
    for other, name in [(engine, "Engine"), (postgres_url, "str")]:
        with pytest.raises(TypeError, match=f"takes a psycopg connection.* not {name}$"):
            within(other)


def test_the_package_imports_no_driver():
    source = "import sys, tallymark; print(*{name.partition('.')[0] for name in sys.modules})"
    imported = set(run(sys.executable, "-c", source).split())
    assert imported.isdisjoint({"psycopg", "psycopg2", "django", "sqlalchemy"})


def test_a_connection_that_keeps_its_store_is_freed(postgres_url):
    with psycopg.connect(postgres_url) as connection:
        connection.store = within(connection)
        connection.store.next("invoice")
    freed = weakref.ref(connection)
    del connection
    gc.collect()
    assert freed() is None


def test_a_migration_creates_the_tables_in_another_schema(postgres_url):
    with psycopg.connect(postgres_url) as connection:
        store = within(connection, schema="shop", create=False)
        with pytest.raises(tallymark.Suspended, match="shop"):
            store.next("invoice")
        connection.execute(tallymark.postgres_sql("shop"))
        assert [store.next("invoice"), within(connection).counter("invoice")] == [1, None]
        assert connection.execute("SELECT shop.next('invoice')").fetchone() == (2,)
        connection.rollback()


@pytest.mark.parametrize("given", [{"schema": ""}, {"schema": "a" * 64}, {"retention": -1}])
def test_a_bad_setting_raises_at_once(postgres_url, given):
    with psycopg.connect(postgres_url) as connection, pytest.raises(ValueError):
        within(connection, **given)


@pytest.mark.parametrize(("retention", "repeat"), [(None, 2), (7200, 1)])
def test_the_retention_is_the_argument_or_else_the_variable(
    postgres_url, monkeypatch, retention, repeat
):
    monkeypatch.setenv("TALLYMARK_RETENTION", "10m")
    with psycopg.connect(postgres_url) as connection:
        store = within(connection, retention=retention)
        assert store.next("invoice", request_key="order") == 1
        [later] = connection.execute("SELECT tallymark.now_ms() + 3600000").fetchone()
        connection.execute(
            "CREATE OR REPLACE FUNCTION tallymark.now_ms() RETURNS bigint "
            f"LANGUAGE sql AS 'SELECT {later}'"
        )
        assert store.next("invoice", request_key="order") == repeat


def test_what_needs_a_store_of_its_own_says_so(postgres_url):
    with psycopg.connect(postgres_url) as connection:
        store = within(connection)
        for call in [
            store.journal,
            store.resume,
            lambda: store.set_retention(60),
            lambda: store.keep_journal("off"),
        ]:
            with pytest.raises(tallymark.Error, match="URL") as error:
                call()
            assert error.value.code == "unsupported"
        assert store.next("invoice") == 1
        assert store.settings().retention is None and store.status().reasons == ()
