from __future__ import annotations

import copy
import datetime
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from . import _native, _replies
from ._arguments import flag, optional_whole, pairs, whole
from ._caller import Caller, Workers, seconds
from ._errors import Refused
from ._holds import Hold, HoldRecord, read_record, record_from_json
from ._journal import FOLLOWING_WAIT, JournalEntry, JournalPage, Waiting, first_page, page_from_json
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

    With a `timeout`, a call waits for at most that many seconds. A change that passes it raises
    OutcomeUnknown, since it may still be applied.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        retention: timedelta | float | None = None,
        timeout: timedelta | float | None = None,
    ) -> None:
        self._caller, self._journal_workers = Caller(seconds(timeout), Workers()), Workers()
        settings = [] if token is None else [("token", token)]
        if retention is not None:
            settings.append(("retention", f"{milliseconds(retention)}ms"))
        self._native = self._read(_native.Store, url, settings)

    def with_timeout(self, timeout: timedelta | float | None) -> Store:
        """The same store, whose calls wait for up to this many seconds."""
        other = copy.copy(self)
        other._caller = Caller(seconds(timeout), self._caller.workers)
        return other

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
        return int(self._change(operation, request_key))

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
        return _replies.number(self._change(operation, request_key))

    def counter(self, name: str) -> int | None:
        """A counter's value, if it exists."""
        operation = Operation("counter_get", name, None)
        return _if_present(lambda: int(self._read(self._native.apply, operation, None)))

    def set_counter(
        self, name: str, value: int, *, request_key: str | None = None, note: str | None = None
    ) -> None:
        """Setting it back makes it repeat values."""
        operation = Operation("counter_set", name, note, value=whole(value))
        self._change(operation, request_key)

    def delete_counter(
        self, name: str, *, request_key: str | None = None, note: str | None = None
    ) -> int | None:
        """Gives its last value, if it existed."""
        operation = Operation("counter_delete", name, note)
        return _if_present(lambda: int(self._change(operation, request_key)))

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
        return _replies.stock(self._change(operation, request_key))

    def stock(self, name: str) -> Stock | None:
        """A stock's figures, if it exists."""
        operation = Operation("stock_get", name, None)
        return _if_present(lambda: _replies.stock(self._read(self._native.apply, operation, None)))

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
        return _replies.moved(self._change(operation, request_key))

    def complete(
        self, name: str, units: int, *, request_key: str | None = None, note: str | None = None
    ) -> Stock:
        """Moves units from reserved to completed, for good."""
        operation = Operation("stock_complete", name, note, units=whole(units))
        return _replies.stock(self._change(operation, request_key))

    def release(
        self, name: str, units: int, *, request_key: str | None = None, note: str | None = None
    ) -> Stock:
        """Moves units from reserved to available."""
        operation = Operation("stock_release", name, note, units=whole(units))
        return _replies.stock(self._change(operation, request_key))

    def restock(
        self, name: str, units: int, *, request_key: str | None = None, note: str | None = None
    ) -> Stock:
        """Adds available units."""
        operation = Operation("stock_restock", name, note, units=whole(units))
        return _replies.stock(self._change(operation, request_key))

    def withdraw(
        self, name: str, units: int, *, request_key: str | None = None, note: str | None = None
    ) -> int:
        """Takes up to this many available units, and gives how many."""
        operation = Operation("stock_withdraw", name, note, units=whole(units))
        return _replies.moved(self._change(operation, request_key))

    def count_stock(
        self, name: str, units: int, *, request_key: str | None = None, note: str | None = None
    ) -> Stock:
        """Books a stocktake: this many units are unsold, the reserved ones included."""
        operation = Operation("stock_count", name, note, units=whole(units))
        return _replies.stock(self._change(operation, request_key))

    def delete_stock(
        self, name: str, *, request_key: str | None = None, note: str | None = None
    ) -> Stock | None:
        """Gives its last figures, if it existed."""
        operation = Operation("stock_delete", name, note)
        return _if_present(lambda: _replies.stock(self._change(operation, request_key)))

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
        reply = self._change(operation, request_key)
        return Hold(self._native, key, _replies.hold_status(reply), reply[-1], self._caller)

    def find_hold(self, key: str) -> Hold | None:
        """A hold that is open or has lately ended."""
        found = self._read(read_record, self._native, key)
        return None if found is None else Hold(self._native, key, found, False, self._caller)

    def transaction(
        self, *, request_key: str | None = None, note: str | None = None
    ) -> Transaction:
        """Begins a transaction. A repeat under its `request_key` gets the first results."""
        return Transaction(lambda: self._native, request_key, note, self._caller)

    def counters(self, *, after: str = "") -> Iterator[tuple[str, int]]:
        """Each counter's name and value, in the byte order of the names."""
        return _paged(partial(self._read, self._native.counters), after)

    def stocks(self, *, after: str = "") -> Iterator[tuple[str, Stock]]:
        """Each stock's name and figures, in the byte order of the names."""
        pairs = _paged(partial(self._read, self._native.stocks), after)
        return ((name, Stock(*it)) for name, it in pairs)

    def holds(self, *, state: State | None = None, after: str = "") -> Iterator[HoldRecord]:
        """Each hold that is open or has lately ended, or those in one state, by their keys."""
        return map(record_from_json, _paged(partial(self._read, self._native.holds, state), after))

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
        limit, latest = first_page(last, follow)
        first = self.journal_page(name=name, after=after, limit=limit, latest=latest)

        def entries(page: JournalPage) -> Iterator[JournalEntry]:
            yield from () if last == 0 else page.entries
            while follow or page.next != page.end:
                wait = FOLLOWING_WAIT if follow else 0
                page = self.journal_page(name=name, after=page.next, wait=wait)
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

        If there are none, it waits for one for up to `wait` seconds. A timeout begins after that.
        """
        read = partial(self._native.journal, name, (after, before), whole(limit), flag(latest))
        if self._caller.timeout is None:
            return page_from_json(read(milliseconds(wait)))
        waiting = Waiting(wait, self._caller.timeout, self._journal_workers)
        while True:
            caller, part = waiting.next_part()
            page = page_from_json(caller.call(partial(read, milliseconds(part)), changes=False))
            if waiting.is_over(page):
                return page

    def settings(self) -> StoreSettings:
        """The settings that it keeps itself."""
        ms, journal = self._read(self._native.settings)
        return StoreSettings(None if ms is None else timedelta(milliseconds=ms), journal)

    def set_retention(self, retention: timedelta | float | None) -> None:
        """How long every process keeps ended holds and request keys. None leaves it to each."""
        self._write(self._native.set_retention, optional_milliseconds(retention))

    def keep_journal(self, keep: str | int | timedelta) -> None:
        """Keeps a count of entries, those of some time, or "default", "forever" or "off".

        Turning the journal off removes its entries.
        """
        if isinstance(keep, timedelta):
            keep = f"{milliseconds(keep)}ms"
        self._write(self._native.keep_journal, keep if isinstance(keep, str) else str(whole(keep)))

    def status(self) -> StoreStatus:
        """Whether it is suspended, and why."""
        return StoreStatus(tuple(self._read(self._native.status)))

    def check_open(self) -> None:
        """Raises Suspended, with the reasons and the remedy, if it is suspended."""
        self._read(self._native.check_open)

    def resume(self, *, force: bool = False) -> StoreStatus:
        """Lifts every suspension, and gives the status that it had.

        Set the counters and stock right first, or what the store has forgotten is given out again.
        A store that has moved raises Refused without `force`.
        """
        return StoreStatus(tuple(self._write(self._native.resume, flag(force))))

    def upgrade(self) -> bool:
        """Brings it to the newest format, which older releases refuse. True if that changed it."""
        return self._write(self._native.upgrade)

    def _change(self, operation: Operation, request_key: str | None) -> Any:
        return self._write(self._native.apply, operation, request_key)

    def _write(self, call: Callable[..., T], *arguments: object) -> T:
        return self._caller.call(partial(call, *arguments), changes=True)

    def _read(self, call: Callable[..., T], *arguments: object) -> T:
        return self._caller.call(partial(call, *arguments), changes=False)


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
