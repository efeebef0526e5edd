"""Transactions, numbers, holds that change, and what a refusal says."""

import pickle
import sys
from dataclasses import astuple
from datetime import date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from conftest import run, with_holds, without_zoneinfo
from tallymark import Error, HeldItem, HoldStatus, InvalidInput, Number, Refused, Store

DAY = date(2026, 11, 30)


def refusal(call, kind=Refused):
    """The error as another process would get it."""
    with pytest.raises(kind) as caught:
        call()
    return pickle.loads(pickle.dumps(caught.value))


def pay(store, order, key):
    with store.transaction(request_key=key) as sale:
        sale.complete_hold(order)
        invoice = sale.next_number("INV-{YYYY}-{N:6}", date=DAY)
    return str(invoice.result()), sale.changed


@with_holds
def test_a_sale_takes_one_number_however_often_it_is_paid(url):
    store = Store(url)
    store.init("s", 9)
    for order in "abc":
        store.hold(order, {"s": 1})
    assert pay(store, "a", "a/pay") == ("INV-2026-000001", True)
    assert pay(store, "a", "a/pay") == ("INV-2026-000001", False)
    again = refusal(lambda: pay(store, "a", None))
    assert (again.code, again.operation) == ("already_applied", 0)
    assert refusal(lambda: pay(store, "b", "a/pay")).code == "key_reused"
    store.find_hold("b").release()
    late = refusal(lambda: pay(store, "b", "b/pay"))
    assert (late.code, late.operation, late.state) == ("hold_ended", 0, "released")
    assert pay(store, "c", "c/pay") == ("INV-2026-000002", True)


@with_holds
def test_every_operation_in_one_transaction(url):
    with Store(url).transaction() as it:
        counts = [it.set_counter("c", 5), it.next("c", 2, 10), it.counter("c")]
        counts += [it.delete_counter("c")]
        it.init("s", 1)
        it.init("s", 20, reset=True)
        counts += [it.reserve("s", 30, partial=True)]
        stocks = [it.complete("s", 2), it.release("s", 18), it.restock("s", 3)]
        counts += [it.withdraw("s", 1)]
        stocks += [it.count_stock("s", 10)]
        made = it.hold("h", {"s": 2}, ttl=60)
        holds = [it.change_hold("h", {"s": 4}, revision=0), it.extend_hold("h", 600)]
        holds += [it.complete_hold_so_far("h", {"s": 1}), it.complete_hold("h", {"s": 3})]
        it.hold("g", {"s": 1})
        holds += [it.release_hold("g"), it.hold_status("h")]
        stocks += [it.stock("s"), it.delete_stock("s")]
        number = it.next_number("{DD}.{N}", date="2026-11-30")
    assert [each.result() for each in counts] == [5, 12, 12, 12, 20, 1]
    assert [astuple(each.result())[:3] for each in stocks] == [
        *[(0, 18, 2), (18, 0, 2), (21, 0, 2), (10, 0, 2)],
        *[(7, 0, 5), (7, 0, 5)],
    ]
    assert [(each.result().state, each.result().revision) for each in holds] == [
        *[("open", 1)] * 3,
        *[("completed", 1), ("released", 0), ("completed", 1)],
    ]
    assert holds[1].result().expires > made.result().expires > datetime.now(timezone.utc)
    assert holds[-1].result() == HoldStatus("completed", None, 1)
    assert number.result() == Number("30.1", 1, DAY)


@with_holds
def test_a_refusal_says_what_was_short(url):
    store = Store(url)
    store.init("seats", 5), store.init("parking", 1)

    def facts(call):
        it = refusal(call)
        return it.operation, it.item, it.item_name, it.available

    basket = {"seats": 2, "parking": 2}
    assert facts(lambda: store.hold("h", basket)) == (None, 1, "parking", 1)
    assert facts(lambda: store.hold("h", {"seats": 1, "x": 1})) == (None, 1, "x", None)
    sale = store.transaction()
    number, hold = sale.next("c"), sale.hold("h", basket)
    assert facts(sale.commit) == (hold.index, 1, "parking", 1) and store.counter("c") is None
    assert 'operations[1]: "parking": only 1 available' == str(refusal(sale.commit))
    store.restock("parking", 1)
    assert sale.commit() and number.result() == 1
    reserve = store.transaction()
    reserve.reserve("seats", 4)
    assert facts(reserve.commit) == (0, 0, "seats", 3)
    short = refusal(lambda: store.count_stock("seats", 1))
    assert (short.code, short.units, short.available) == ("below_reserved", 1, None)


@with_holds
def test_a_hold_changes_and_is_completed_in_steps(url):
    store = Store(url)
    store.init("s", 5), store.init("p", 1)
    hold = store.hold("h", {"s": 2}, note="café")
    assert hold.change({"s": 3, "p": 1}, revision=hold.revision) and hold.revision == 1
    assert not hold.change({"s": 3, "p": 1}, revision=0)
    stale = refusal(lambda: hold.change({"s": 1}, revision=0))
    assert (stale.code, stale.revision) == ("stale_revision", 1)
    assert refusal(lambda: hold.change({"p": 1, "s": 6})).item_name == "s"
    assert [hold.complete_so_far({"s": 2}) for _ in range(2)] == [True, False]
    assert refusal(lambda: hold.change({"s": 1})).code == "below_completed"
    assert (hold.state, hold.record().ended, store.find_hold("h").revision) == ("open", None, 1)
    hold.release()
    record = hold.record()
    assert record.items == {"s": HeldItem(3, 2), "p": HeldItem(1, 0)}
    assert (record.key, record.state, record.revision, record.note) == ("h", "released", 1, "café")
    assert record.created <= record.ended <= datetime.now(timezone.utc)


def test_numbers_with_a_pattern(url):
    store = Store(url)
    days = [DAY, "2026-12-01", date(2027, 1, 1)]
    assert [store.next_number("{YY}/{N:2}", date=day).text for day in days] == [
        *["26/01", "26/02", "27/01"]
    ]
    assert store.counter("26/{N}") == 2
    # These zones are 25 hours apart, so their dates always differ.
    behind = store.next_number("{N}", time_zone="Pacific/Pago_Pago")
    ahead = store.next_number("{N}", time_zone=ZoneInfo("Pacific/Kiritimati"))
    assert behind.date < ahead.date and behind.date <= store.next_number("{N}").date


def test_time_zones_need_no_zoneinfo():
    source = """
import os, tallymark
number = tallymark.Store("sqlite:store").next_number("{N}", time_zone="Asia/Tokyo")
print(os.listdir("/usr/share/zoneinfo"), number)
"""
    assert run(*without_zoneinfo, sys.executable, "-c", source) == "[] 1\n"


def test_a_transaction_is_committed_once_and_only_when_its_block_ends_well():
    store = Store("sqlite:store")
    with pytest.raises(KeyboardInterrupt), store.transaction() as dropped:
        never = dropped.next("c")
        raise KeyboardInterrupt
    with store.transaction() as sale:
        first = sale.next("c")
        sale.commit()
    assert first.result() == store.counter("c") == 1
    for misuse in [never.result, sale.commit, sale.__enter__, lambda: sale.next("c")]:
        with pytest.raises(RuntimeError, match="committed"):
            misuse()
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(never)


def test_a_child_that_leaves_its_parents_block_commits_nothing():
    source = """
import os, sys, tallymark
with tallymark.Store("sqlite:store").transaction() as sale:
    number = sale.next("c")
    os.waitpid(os.fork() or sys.exit(), 0)
print(number.result())
"""
    assert run(sys.executable, "-c", source) == "1\n"


def counting(store, steps):
    with store.transaction() as it:
        for step in steps:
            it.next("c", step)


@pytest.mark.parametrize(
    ("code", "operation", "call"),
    [
        ("operation_count", None, lambda store: counting(store, [])),
        ("operation_count", None, lambda store: counting(store, [1] * 101)),
        ("zero_step", 1, lambda store: counting(store, [1, 0])),
        ("number_field_count", None, lambda store: store.next_number("INV")),
        ("number_field_count", None, lambda store: store.next_number("{N}{N}")),
        ("unknown_time_zone", None, lambda store: store.next_number("{N}", time_zone="Mars/Gale")),
        ("bad_date", None, lambda store: store.next_number("{N}", date="2026-02-30")),
        ("bad_date", None, lambda store: store.next_number("{N}", date=date(1969, 1, 1))),
        ("bad_request", None, lambda store: store.next_number("{N}", date=DAY, time_zone="UTC")),
        ("bad_note", None, lambda store: store.next("c", note="x" * 201)),
        ("empty_item", None, lambda store: store.hold("h", {"s": 0})),
    ],
)
def test_bad_input_has_a_code_and_changes_nothing(code, operation, call):
    store = Store("sqlite:store")
    error = refusal(lambda: call(store), InvalidInput)
    assert (error.code, error.operation, list(store.counters())) == (code, operation, [])
    assert isinstance(error, ValueError) and not isinstance(error, Error)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (TypeError, lambda store: store.next_number("{N}", date=datetime.now())),
        (TypeError, lambda store: store.next_number("{N}", time_zone=timezone(timedelta(hours=1)))),
        (TypeError, lambda store: store.next("c", note=5)),
        (TypeError, lambda store: store.transaction().reserve("s", True)),
        (TypeError, lambda store: store.transaction().change_hold("h", {"s": 1}, revision=False)),
        (ValueError, lambda store: store.transaction().change_hold("h", {"s": 1}, revision=2**32)),
        (ValueError, lambda store: store.transaction().change_hold("h", None)),
        (ValueError, lambda store: store.transaction().complete_hold_so_far("h", None)),
        (Error, lambda _: counting(Store("file:files"), [1])),
    ],
)
def test_a_bad_call_raises_the_usual_error(error, call):
    with pytest.raises(error):
        call(Store("sqlite:store"))


def test_a_released_store_needs_an_upgrade(released_url):
    store = Store(released_url)
    assert refusal(lambda: counting(store, [1])).code == "needs_upgrade"
    assert store.upgrade() and store.next_number("new-{N}").text == "new-1"
