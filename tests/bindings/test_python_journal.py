"""The journal, the store's settings and listings."""

import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from datetime import datetime, timedelta, timezone

import pytest
from conftest import with_holds
from tallymark import Error, InvalidInput, JournalItem, Refused, Stock, Store, StoreSettings


def journaled(url):
    store = Store(url)
    store.keep_journal("default")
    return store


def fill(store, count, add):
    for first in range(0, count, 100):
        with store.transaction() as it:
            for at in range(first, min(count, first + 100)):
                add(it, f"{at:05}")


@with_holds
def test_entries_say_what_happened(url):
    store = journaled(url)
    store.init("s", 5, note="opening")
    store.hold("h", {"s": 2})
    with store.transaction(request_key="h/pay", note="card") as sale:
        sale.complete_hold("h")
        sale.next_number("A{N}", note="invoice")
    store.next("c", -(2**62))
    store.delete_counter("c")
    init, made, paid, number, step, deleted = store.journal()
    assert (init.op, init.name, init.note, init.hold) == ("stock_init", "s", "opening", None)
    assert (init.available_change, init.stock) == (5, Stock(5, 0, 0, 0, False))
    assert abs(init.time - datetime.now(timezone.utc)) < timedelta(minutes=1)
    assert made.items == {"s": JournalItem(2, 0, -2, Stock(3, 2, 0, 2, False))}
    assert (paid.hold.state, paid.request_key, paid.note) == ("completed", "h/pay", "card")
    assert (number.name, number.text, number.value, number.note) == ("A{N}", "A1", 1, "invoice")
    assert made.transaction is None and paid.transaction == number.transaction > 0
    assert (step.step, step.value, deleted.value) == (-(2**62), -(2**62), None)

    assert list(store.journal(name="s")) == [init, made, paid]
    assert (
        list(store.journal(after=number.cursor)) == list(store.journal(last=2)) == [step, deleted]
    )
    page = store.journal_page(before=number.cursor, limit=2)
    assert (page.entries, page.end) == ((made, paid), deleted.cursor)
    assert store.journal_page(after=page.start, limit=1).next == init.cursor


def test_an_entry_about_a_device_has_a_text(lending_url):
    added, allotted = Store(lending_url).journal(name="ferry")
    assert (added.op, allotted.op, allotted.text) == ("device_add", "device_allot", "s=2")
    assert (allotted.value, allotted.stock, allotted.items) == (None, None, {})


@with_holds
def test_a_follower_sees_an_expiry_that_nobody_asks_for(url):
    store = journaled(url)
    store.init("s", 5)
    entries = store.journal(name="s", last=0, follow=True)
    threading.Timer(0.3, lambda: store.hold("h", {"s": 2}, ttl=0.3)).start()
    assert [next(entries).op, next(entries).op] == ["hold_create", "hold_expire"]
    assert store.journal_page(after=store.journal_page().end, wait=0.3).entries == ()


@with_holds
def test_ctrl_c_ends_a_wait(url):
    journaled(url)
    source = """
import signal, sys, tallymark
# A job in the background begins with the signal ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    store = tallymark.Store(sys.argv[1])
    print("waiting")
    store.journal_page(wait=3600)
except KeyboardInterrupt:
    print("interrupted")
"""
    command = [sys.executable, "-uc", source, url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as follower:
        try:
            assert follower.stdout.readline() == "waiting\n"
            time.sleep(0.3)
            follower.send_signal(signal.SIGINT)
            assert follower.communicate(timeout=60)[0] == "interrupted\n"
        finally:
            follower.kill()


@with_holds
def test_settings_are_kept_in_the_store(url):
    store = Store(url)
    store.set_retention(timedelta(days=7))
    for keep, text in [(500, "500"), (timedelta(days=400), "400d"), ("forever", "forever")]:
        store.keep_journal(keep)
        assert Store(url).settings() == StoreSettings(timedelta(days=7), text)
    store.set_retention(None), store.keep_journal("off")
    assert store.settings() == StoreSettings(None, "off")
    with pytest.raises(Refused) as refusal:
        store.journal()
    assert refusal.value.code == "journal_off"


def test_a_cursor_that_cannot_be_resumed_has_its_own_code():
    store, other = Store("sqlite:store"), Store("sqlite:other")
    store.keep_journal(10)
    trimmed = store.journal_page().end
    fill(store, 3000, lambda it, _: it.next("c"))
    other.next("c")
    cursors = {"bad": "17", "trimmed": trimmed, "foreign": store.journal_page().end}
    for kind, cursor in cursors.items():
        with pytest.raises(InvalidInput) as error:
            (other if kind == "foreign" else store).journal(after=cursor)
        assert error.value.code == f"{kind}_cursor"


@with_holds
def test_listings_and_the_journal_go_on_past_a_page(url):
    store, names = journaled(url), [f"{at:05}" for at in range(1100)]
    fill(store, 1100, lambda it, name: it.next(name, 7))
    fill(store, 1100, lambda it, name: it.init(name, 2))
    fill(store, 1100, lambda it, name: it.hold(name, {name: 1}))
    store.find_hold("01050").release()
    assert dict(store.counters()) == dict.fromkeys(names, 7)
    assert [name for name, _ in store.stocks()] == [it.key for it in store.holds()] == names
    assert list(store.stocks(after="01098")) == [("01099", Stock(1, 1, 0, 1, False))]
    assert list(store.holds(state="released")) == [store.find_hold("01050").record()]
    assert len(list(store.holds(state="open", after="00099"))) == 999
    assert [entry.name for entry in store.journal()] == [*names * 3, "01050"]


def test_a_search_goes_on_past_an_empty_page():
    store = Store("sqlite:store")
    fill(store, 1000, lambda it, name: it.init(name, 20))
    for key in range(12):
        last = store.hold(f"{key:02}", {name: 1 for name, _ in store.stocks()})
    last.release()
    assert [it.key for it in store.holds(state="released")] == ["11"]


def test_a_long_listing_takes_the_memory_of_a_page():
    store = Store("sqlite:store")
    fill(store, 30_000, lambda it, name: it.next(name))
    tracemalloc.start()
    count = sum(1 for _ in store.counters())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 30_000 and peak < 600_000


def test_the_file_store_lists_what_it_has():
    store = Store("file:files")
    store.next("c"), store.init("s", 1)
    assert [*store.counters(), *store.stocks()] == [("c", 1), ("s", Stock(1, 0, 0, 0, False))]


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda store: store.holds(state="paid")),
        (ValueError, lambda store: store.journal(name="")),
        (ValueError, lambda store: store.journal(last=-1)),
        (ValueError, lambda store: store.journal_page(limit=0)),
        (ValueError, lambda store: store.journal_page(limit=10_001)),
        (ValueError, lambda store: store.journal_page(wait=-1)),
        (ValueError, lambda store: store.keep_journal("always")),
        (ValueError, lambda store: store.keep_journal(0)),
        (ValueError, lambda store: store.set_retention(0)),
        (TypeError, lambda store: store.keep_journal(False)),
        (TypeError, lambda store: store.journal(follow="no")),
        (TypeError, lambda store: store.counters(after=5)),
        (TypeError, lambda store: store.stocks(after=5)),
        (Error, lambda _: Store("file:files").holds()),
        (Error, lambda _: Store("file:files").journal()),
    ],
)
def test_a_bad_call_raises_the_usual_error(error, call):
    with pytest.raises(error):
        call(Store("sqlite:store"))
