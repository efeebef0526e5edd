from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from typing import TypeVar
from zoneinfo import ZoneInfo

from . import _native, _replies
from ._arguments import flag, optional_whole, pairs, whole
from ._errors import Refused
from ._holds import Hold, HoldRecord, read_record, record_from_json
from ._journal import JournalEntry, JournalPage, page_from_json
from ._native import Operation
from ._replies import Number, State, Stock
from ._status import StoreSettings, StoreStatus
from ._times import day, milliseconds, optional_milliseconds
from ._transaction import Transaction

T = TypeVar("T")


class Store:
    """Counters, stock and holds.

    The `url` is sqlite:FILE, file:DIR, postgres://HOST/DATABASE, redis://HOST or http://HOST:PORT.
    With none it is TALLYMARK_STORE, or else SQLite in the user's data folder. Threads can share it,
    and a forked child can go on using it. A change with a `request_key` is applied only once.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        retention: timedelta | float | None = None,
    ) -> None:
        settings = [] if token is None else [("token", token)]
        if retention is not None:
            settings.append(("retention", f"{milliseconds(retention)}ms"))
        self._native = _native.Store(url, settings)

    def next(
        self,
        name: str,
        step: int = 1,
        last_used: int | None = None,
        *,
        request_key: str | None = None,
        note: str | None = None,
    ) -> int:
        """Counts on, from `last_used` if that is further, and gives the new value."""
        operation = Operation(
            "counter_next", name, note, step=whole(step), last_used=optional_whole(last_used)
        )
        return int(self._native.apply(operation, request_key))

    def next_number(
        self,
        pattern: str,
        *,
        date: datetime.date | str | None = None,
        time_zone: ZoneInfo | str | None = None,
        request_key: str | None = None,
        note: str | None = None,
    ) -> Number:
        """The next number of a pattern such as "INV-{YYYY}-{N:6}", by default for today in UTC.

        Only numbers that are taken in the transaction of their sale are free of gaps.
        """
        operation = Operation("number_next", pattern, note, **day(date, time_zone))
        return _replies.number(self._native.apply(operation, request_key))

    def counter(self, name: str) -> int | None:
        """A counter's value, if it exists."""
        operation = Operation("counter_get", name, None)
        return _if_present(lambda: int(self._native.apply(operation, None)))

    def set_counter(
        self, name: str, value: int, *, request_key: str | None = None, note: str | None = None
    ) -> None:
        """Setting it back makes it repeat values."""
        operation = Operation("counter_set", name, note, value=whole(value))
        self._native.apply(operation, request_key)

    def delete_counter(
        self, name: str, *, request_key: str | None = None, note: str | None = None
    ) -> int | None:
        """Gives its last value, if it existed."""
        operation = Operation("counter_delete", name, note)
        return _if_present(lambda: int(self._native.apply(operation, request_key)))

    def init(
        self,
        name: str,
        units: int,
        *,
        reset: bool = False,
        request_key: str | None = None,
        note: str | None = None,
    ) -> Stock:
        """Creates a stock. `reset` also replaces one that has nothing reserved or completed."""
        operation = Operation("stock_init", name, note, reset=flag(reset), units=whole(units))
        return _replies.stock(self._native.apply(operation, request_key))

    def stock(self, name: str) -> Stock | None:
        """A stock's figures, if it exists."""
        operation = Operation("stock_get", name, None)
        return _if_present(lambda: _replies.stock(self._native.apply(operation, None)))

    def reserve(
        self,
        name: str,
        units: int,
        *,
        partial: bool = False,
        request_key: str | None = None,
        note: str | None = None,
    ) -> int:
        """Gives how many were reserved: all or 0, or with `partial` as many as there are."""
        operation = Operation(
            "stock_reserve", name, note, partial=flag(partial), units=whole(units)
        )
        return _replies.moved(self._native.apply(operation, request_key))

    def complete(
        self, name: str, units: int, *, request_key: str | None = None, note: str | None = None
    ) -> Stock:
        """Moves units from reserved to completed, for good."""
        operation = Operation("stock_complete", name, note, units=whole(units))
        return _replies.stock(self._native.apply(operation, request_key))

    def release(
        self, name: str, units: int, *, request_key: str | None = None, note: str | None = None
    ) -> Stock:
        """Moves units from reserved to available."""
        operation = Operation("stock_release", name, note, units=whole(units))
        return _replies.stock(self._native.apply(operation, request_key))

    def restock(
        self, name: str, units: int, *, request_key: str | None = None, note: str | None = None
    ) -> Stock:
        """Adds available units."""
        operation = Operation("stock_restock", name, note, units=whole(units))
        return _replies.stock(self._native.apply(operation, request_key))

    def withdraw(
        self, name: str, units: int, *, request_key: str | None = None, note: str | None = None
    ) -> int:
        """Takes up to this many available units, and gives how many."""
        operation = Operation("stock_withdraw", name, note, units=whole(units))
        return _replies.moved(self._native.apply(operation, request_key))

    def count_stock(
        self, name: str, units: int, *, request_key: str | None = None, note: str | None = None
    ) -> Stock:
        """Books a stocktake: this many units are unsold, the reserved ones included."""
        operation = Operation("stock_count", name, note, units=whole(units))
        return _replies.stock(self._native.apply(operation, request_key))

    def delete_stock(
        self, name: str, *, request_key: str | None = None, note: str | None = None
    ) -> Stock | None:
        """Gives its last figures, if it existed."""
        operation = Operation("stock_delete", name, note)
        return _if_present(lambda: _replies.stock(self._native.apply(operation, request_key)))

    def hold(
        self,
        key: str,
        items: Mapping[str, int],
        ttl: timedelta | float | None = None,
        *,
        request_key: str | None = None,
        note: str | None = None,
    ) -> Hold:
        """Reserves all of the items, for `ttl` seconds or for ever, or raises Refused.

        A repeat moves nothing, and raises Refused if the hold was released or has expired.
        """
        operation = Operation(
            "hold_create", key, note, items=pairs(items), ttl_ms=optional_milliseconds(ttl)
        )
        reply = self._native.apply(operation, request_key)
        return Hold(self._native, key, _replies.hold_status(reply), reply[-1])

    def find_hold(self, key: str) -> Hold | None:
        """A hold that is open or has lately ended."""
        found = read_record(self._native, key)
        return None if found is None else Hold(self._native, key, found, False)

    def transaction(
        self, *, request_key: str | None = None, note: str | None = None
    ) -> Transaction:
        """Begins a transaction. A repeat under its `request_key` gets the first results."""
        return Transaction(self._native, request_key, note)

    def counters(self, *, after: str = "") -> Iterator[tuple[str, int]]:
        """Each counter's name and value, in the byte order of the names."""
        return _paged(self._native.counters, after)

    def stocks(self, *, after: str = "") -> Iterator[tuple[str, Stock]]:
        """Each stock's name and figures, in the byte order of the names."""
        return ((name, Stock(*it)) for name, it in _paged(self._native.stocks, after))

    def holds(self, *, state: State | None = None, after: str = "") -> Iterator[HoldRecord]:
        """Each hold that is open or has lately ended, or those in one state, by their keys."""
        return map(record_from_json, _paged(lambda it: self._native.holds(state, it), after))

    def journal(
        self,
        *,
        name: str | None = None,
        after: str | None = None,
        last: int | None = None,
        follow: bool = False,
    ) -> Iterator[JournalEntry]:
        """The journal's entries, oldest first: all, those after a cursor, or the `last` few.

        With `follow` it never ends, and waits for new entries. `last=0` gives only those.
        """
        follow, last = flag(follow), optional_whole(last)
        limit = 1000 if last is None else last or 1
        first = self.journal_page(name=name, after=after, limit=limit, latest=last is not None)

        def entries(page: JournalPage) -> Iterator[JournalEntry]:
            yield from () if last == 0 else page.entries
            while follow or page.next != page.end:
                page = self.journal_page(name=name, after=page.next, wait=60 if follow else 0)
                yield from page.entries

        return entries(first)

    def journal_page(
        self,
        *,
        name: str | None = None,
        after: str | None = None,
        before: str | None = None,
        limit: int = 1000,
        latest: bool = False,
        wait: timedelta | float = 0,
    ) -> JournalPage:
        """Up to 10,000 entries: the oldest that match, or with `latest` or `before` the latest.

        If there are none, it waits for one for up to `wait` seconds.
        """
        page = self._native.journal(
            name, (after, before), whole(limit), flag(latest), milliseconds(wait)
        )
        return page_from_json(page)

    def settings(self) -> StoreSettings:
        """The settings that it keeps itself."""
        ms, journal = self._native.settings()
        return StoreSettings(None if ms is None else timedelta(milliseconds=ms), journal)

    def set_retention(self, retention: timedelta | float | None) -> None:
        """How long every process keeps ended holds and request keys. None leaves it to each."""
        self._native.set_retention(optional_milliseconds(retention))

    def keep_journal(self, keep: str | int | timedelta) -> None:
        """Keeps a count of entries, those of some time, or "default", "forever" or "off".

        Turning the journal off removes its entries.
        """
        if isinstance(keep, timedelta):
            keep = f"{milliseconds(keep)}ms"
        self._native.keep_journal(keep if isinstance(keep, str) else str(whole(keep)))

    def status(self) -> StoreStatus:
        """Whether it is suspended, and why."""
        return StoreStatus(tuple(self._native.status()))

    def check_open(self) -> None:
        """Raises Suspended, with the reasons and the remedy, if it is suspended."""
        self._native.check_open()

    def resume(self, *, force: bool = False) -> StoreStatus:
        """Lifts every suspension, and gives the status that it had.

        Set the counters and stock right first, or what the store has forgotten is given out again.
        A store that has moved raises Refused without `force`.
        """
        return StoreStatus(tuple(self._native.resume(flag(force))))

    def upgrade(self) -> bool:
        """Brings it to the newest format, which older releases refuse. True if that changed it."""
        return self._native.upgrade()


def _if_present(call: Callable[[], T]) -> T | None:
    try:
        return call()
    except Refused as refusal:
        if refusal.code in ("no_counter", "no_stock"):
            return None
        raise


def _paged(read: Callable[[str], tuple[list[T], str | None]], after: str) -> Iterator[T]:
    """Reads the first page at once, so that a bad argument raises where it was given."""

    def entries(page: list[T], following: str | None) -> Iterator[T]:
        yield from page
        while following is not None:
            page, following = read(following)
            yield from page

    return entries(*read(after))
