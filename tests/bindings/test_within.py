"""What `tallymark.within` promises, on each of psycopg, Django and SQLAlchemy."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import astuple

import psycopg
import pytest
import tallymark
from callers import OnDjango, OnPsycopg, OnSqlAlchemy
from psycopg import errors
from tallymark import Refused, Store, within

AWKWARD = ["100%", "%s", "%(a)s %%", "$1", "it's", '"q" \\ {a,b}', "x'); --", ":a", "Größe 席 🎟"]


class Declined(Exception):
    """Rolls a transaction back."""


@pytest.fixture(params=[OnPsycopg, OnDjango, OnSqlAlchemy])
def app(request, postgres_url):
    return request.param(postgres_url)


@pytest.fixture
def outside(postgres_url):
    """The same store, on connections of its own."""
    store = Store(postgres_url)
    store.init("seats", 10)
    return store


def test_a_rollback_gives_back_the_number_the_units_and_the_key(app, outside):
    def sell(connection):
        store = within(connection)
        store.hold("order", {"seats": 3}, request_key="basket").complete()
        return store.next_number("INV-{N:3}", request_key="invoice").text

    with suppress(Declined), app.transaction() as connection:
        assert sell(connection) == "INV-001" and outside.stock("seats").available == 10
        raise Declined
    assert outside.find_hold("order") is None
    for _ in range(2):
        with app.transaction() as connection:
            assert sell(connection) == "INV-001"
    assert astuple(outside.stock("seats"))[:3] == (7, 0, 3)
    operations = [entry.op for entry in outside.journal()]
    assert operations == ["stock_init", "hold_create", "hold_complete", "number_next"]


def test_a_savepoint_rolls_back_only_its_own_changes(app, outside):
    with app.transaction() as connection:
        store = within(connection)
        assert store.next("invoice") == 1
        with suppress(Declined), app.savepoint(connection):
            assert (store.next("invoice"), store.reserve("seats", 4)) == (2, 4)
            raise Declined
        with app.savepoint(connection):
            assert (store.next("invoice"), store.reserve("seats", 1)) == (2, 1)
    assert (outside.counter("invoice"), outside.stock("seats").available) == (2, 9)


def test_tables_whose_creation_was_rolled_back_are_created_again(app):
    with app.transaction() as connection:
        for _ in range(2):
            with suppress(Declined), app.savepoint(connection):
                assert [within(connection).next("invoice") for _ in range(3)] == [1, 2, 3]
                assert within(connection, retention=60).next("invoice") == 4
                assert within(connection, retention=60).next("invoice") == 5
                raise Declined


def test_every_kind_of_call_keeps_names_as_data(app, outside):
    with app.transaction() as connection:
        store = within(connection)
        for name in AWKWARD:
            assert store.next(name, request_key=name, note=name) == 1
            with store.transaction() as sale:
                sale.init(name, 5)
                sale.hold(name, {name: 2}, ttl=60, note=name)
            assert store.find_hold(name).change({name: 3})
        assert list(store.counters()) == [(name, 1) for name in sorted(AWKWARD)]
        assert [name for name, it in store.stocks() if it.held == 3] == sorted(AWKWARD)
        holds = list(store.holds(state="open"))
    assert [(it.key, it.note, *it.items) for it in holds] == [(it,) * 3 for it in sorted(AWKWARD)]
    assert list(outside.holds()) == holds


def test_a_refusal_leaves_the_transaction_usable(app, outside):
    with app.transaction() as connection:
        store = within(connection)
        with pytest.raises(Refused) as refusal, store.transaction() as sale:
            sale.next("invoice")
            sale.hold("order", {"seats": 11})
        assert (refusal.value.operation, refusal.value.available) == (1, 10)
        with pytest.raises(Declined), store.hold("order", {"seats": 10}):
            raise Declined
        with pytest.raises(ValueError):
            store.next("a\0b")
        app.execute(connection, "SELECT 1")
        assert (store.next("invoice"), store.reserve("seats", 10)) == (1, 10)
    assert outside.counter("invoice") == 1


def test_a_change_outside_a_transaction_is_refused(app, outside):
    with app.autocommit() as connection:
        for take in alone, in_a_batch:
            with pytest.raises(tallymark.InvalidInput, match=f"autocommit.*{app.remedy}"):
                take(within(connection), "invoice")
        assert within(connection).stock("seats").available == 10
    assert list(outside.counters()) == []


def test_it_is_the_same_counter_for_a_url_and_for_sql(app, outside):
    assert outside.next("invoice") == 1
    with app.transaction() as connection:
        assert within(connection).next("invoice") == 2
        assert app.execute(connection, "SELECT tallymark.next('invoice')").fetchone() == (3,)
        assert within(connection).next("invoice") == 4
    assert outside.next("invoice") == 5


def alone(store, name):
    return store.next(name)


def in_a_batch(store, name):
    with store.transaction() as batch:
        batch.next(f"{name} first")
        value = batch.next(name)
    return value.result()


def in_a_holds_block(store, name):
    store.init(name, 1, reset=True)
    with store.hold(name, {name: 1}):
        return store.next(name)


each_way = pytest.mark.parametrize("take", [alone, in_a_batch, in_a_holds_block])


@each_way
def test_a_deadlock_is_the_usual_error_and_a_retry_succeeds(app, outside, take):
    both_have_a_lock, failures = threading.Barrier(2, timeout=60), []

    def work(first, second):
        try:
            with app.transaction() as connection:
                within(connection).next(first)
                both_have_a_lock.wait()
                take(within(connection), second)
        except app.error as error:
            failures.append(type(app.cause(error)))
            return first, second

    with ThreadPoolExecutor(2) as threads:
        [(first, second)] = filter(None, threads.map(work, "ab", "ba"))
    assert failures == [errors.DeadlockDetected]
    with app.transaction() as connection:
        assert (within(connection).next(first), take(within(connection), second)) == (2, 2)


@each_way
@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
def test_a_serialization_failure_is_the_usual_error(app, outside, take, level):
    def attempt(meanwhile):
        with app.transaction() as connection:
            app.execute(connection, f"SET TRANSACTION ISOLATION LEVEL {level}")
            app.execute(connection, "SELECT 1")
            meanwhile()
            return take(within(connection), "invoice")

    outside.next("invoice")
    with pytest.raises(app.error) as failure:
        attempt(lambda: outside.next("invoice"))
    assert type(app.cause(failure.value)) is errors.SerializationFailure
    assert attempt(lambda: None) == 3


def test_threads_that_roll_back_leave_no_gap(app):
    def work(_):
        kept = []
        for at in range(9):
            with suppress(Declined), app.transaction() as connection:
                number = within(connection).next("invoice")
                if at % 3 == 0:
                    raise Declined
                kept.append(number)
        return kept

    # They also race to create the tables.
    with ThreadPoolExecutor(8) as threads:
        assert sorted(sum(threads.map(work, range(8)), [])) == list(range(1, 49))


@pytest.mark.parametrize("take", [alone, in_a_holds_block])
def test_ctrl_c_ends_a_wait_for_a_lock(app, outside, postgres_url, take):
    def interrupt():
        with psycopg.connect(postgres_url, autocommit=True) as watcher:
            while not watcher.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone():
                time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # A background job starts with SIGINT ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with psycopg.connect(postgres_url) as holder:
            within(holder).next("invoice")
            threading.Thread(target=interrupt, daemon=True).start()
            with pytest.raises(KeyboardInterrupt), app.transaction() as connection:
                take(within(connection), "invoice")
    finally:
        signal.signal(signal.SIGINT, before)
    with app.transaction() as connection:
        assert within(connection).next("invoice") == 2


def test_a_lost_connection_is_the_usual_error(app, outside, postgres_url):
    with pytest.raises(app.error), app.transaction() as connection:
        [process] = app.execute(connection, "SELECT pg_backend_pid()").fetchone()
        with within(connection).hold("order", {"seats": 1}):
            with psycopg.connect(postgres_url) as other:
                other.execute("SELECT pg_terminate_backend(%s, 60000)", [process])
            within(connection).next("invoice")
    assert outside.stock("seats").available == 10
