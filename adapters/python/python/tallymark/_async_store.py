from __future__ import annotations

import copy
import functools
import os
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from datetime import timedelta
from itertools import islice
from typing import Any, Concatenate, ParamSpec, TypeVar

from ._arguments import copied
from ._async_holds import AsyncHold, HoldRequest
from ._caller import Caller, OrderedCaller, Workers, seconds
from ._holds import Hold, HoldRecord
from ._journal import FOLLOWING_WAIT, JournalEntry, JournalPage, Waiting, first_page
from ._replies import State, Stock
from ._store import Store
from ._transaction import AsyncTransaction

P = ParamSpec("P")
T = TypeVar("T")

PAGE_LEN = 1000


def _awaited(
    method: Callable[Concatenate[Store, P], T], *, changes: bool
) -> Callable[Concatenate[AsyncStore, P], Coroutine[Any, Any, T]]:
    """Store's method as a coroutine, with the same parameters."""

    @functools.wraps(method, assigned=("__name__", "__doc__"))
    async def call(self: AsyncStore, /, *arguments: P.args, **named: P.kwargs) -> T:
        return await self._caller.call_async(
            lambda: method(self._open(), *arguments, **named), changes=changes
        )

    return call


class AsyncStore:
    """As Store, for asyncio. Its calls run on threads of its own, and never block the event loop.

    The first call opens the store. It is tied to no event loop. A change that is cancelled, like
    one that passes the `timeout`, may still be applied.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        retention: timedelta | float | None = None,
        timeout: timedelta | float | None = None,
    ) -> None:
        self._open = _Opener(functools.partial(Store, url, token=token, retention=retention))
        self._caller, self._journal_workers = Caller(seconds(timeout), Workers()), Workers()

    def with_timeout(self, timeout: timedelta | float | None) -> AsyncStore:
        """The same store, whose calls wait for up to this many seconds."""
        other = copy.copy(self)
        other._caller = Caller(seconds(timeout), self._caller.workers)
        return other

    next = _awaited(Store.next, changes=True)
    next_number = _awaited(Store.next_number, changes=True)
    counter = _awaited(Store.counter, changes=False)
    set_counter = _awaited(Store.set_counter, changes=True)
    delete_counter = _awaited(Store.delete_counter, changes=True)

    init = _awaited(Store.init, changes=True)
    stock = _awaited(Store.stock, changes=False)
    reserve = _awaited(Store.reserve, changes=True)
    complete = _awaited(Store.complete, changes=True)
    release = _awaited(Store.release, changes=True)
    restock = _awaited(Store.restock, changes=True)
    withdraw = _awaited(Store.withdraw, changes=True)
    count_stock = _awaited(Store.count_stock, changes=True)
    delete_stock = _awaited(Store.delete_stock, changes=True)

    settings = _awaited(Store.settings, changes=False)
    set_retention = _awaited(Store.set_retention, changes=True)
    keep_journal = _awaited(Store.keep_journal, changes=True)
    status = _awaited(Store.status, changes=False)
    check_open = _awaited(Store.check_open, changes=False)
    resume = _awaited(Store.resume, changes=True)
    upgrade = _awaited(Store.upgrade, changes=True)

    def hold(
        self,
        key: str,
        items: Mapping[str, int],
        ttl: timedelta | float | None = None,
        *,
        request_key: str | None = None,
        note: str | None = None,
    ) -> HoldRequest:
        """Reserves all of the items, or raises Refused. Await it, or use it in `async with`."""
        items = copied(items)

        def create(request_key: str | None) -> Hold:
            return self._open().hold(key, items, ttl, request_key=request_key, note=note)

        return HoldRequest(create, request_key, self._caller)

    async def find_hold(self, key: str) -> AsyncHold | None:
        """A hold that is open or has lately ended."""
        found = await self._caller.call_async(lambda: self._open().find_hold(key), changes=False)
        return None if found is None else AsyncHold(found, OrderedCaller(self._caller))

    def transaction(
        self, *, request_key: str | None = None, note: str | None = None
    ) -> AsyncTransaction:
        """Begins a transaction. A repeat under its `request_key` gets the first results."""
        return AsyncTransaction(lambda: self._open()._native, request_key, note, self._caller)

    def counters(self, *, after: str = "") -> AsyncIterator[tuple[str, int]]:
        """Each counter's name and value, in the byte order of the names."""
        return self._paged(lambda: self._open().counters(after=after))

    def stocks(self, *, after: str = "") -> AsyncIterator[tuple[str, Stock]]:
        """Each stock's name and figures, in the byte order of the names."""
        return self._paged(lambda: self._open().stocks(after=after))

    def holds(self, *, state: State | None = None, after: str = "") -> AsyncIterator[HoldRecord]:
        """Each hold that is open or has lately ended, or those in one state, by their keys."""
        return self._paged(lambda: self._open().holds(state=state, after=after))

    async def journal(
        self,
        *,
        name: str | None = None,
        after: str | None = None,
        last: int | None = None,
        follow: bool = False,
    ) -> AsyncIterator[JournalEntry]:
        """The journal's entries, oldest first, as Store.journal gives them."""
        limit, latest = first_page(last, follow)
        page = await self.journal_page(name=name, after=after, limit=limit, latest=latest)
        for entry in () if last == 0 else page.entries:
            yield entry
        while follow or page.next != page.end:
            wait = FOLLOWING_WAIT if follow else 0
            page = await self.journal_page(name=name, after=page.next, wait=wait)
            for entry in page.entries:
                yield entry

    async def journal_page(
        self,
        *,
        name: str | None = None,
        after: str | None = None,
        before: str | None = None,
        limit: int = 1000,
        latest: bool = False,
        wait: timedelta | float = 0,
    ) -> JournalPage:
        """As Store.journal_page. The timeout begins when the wait ends."""

        def read(wait: float) -> JournalPage:
            return self._open().journal_page(
                name=name, after=after, before=before, limit=limit, latest=latest, wait=wait
            )

        waiting = Waiting(wait, self._caller.timeout, self._journal_workers)
        while True:
            caller, part = waiting.next_part()
            page = await caller.call_async(functools.partial(read, part), changes=False)
            if waiting.is_over(page):
                return page

    async def _paged(self, begin: Callable[[], Iterator[T]]) -> AsyncIterator[T]:
        entries = await self._caller.call_async(begin, changes=False)
        while page := await self._caller.call_async(
            lambda: list(islice(entries, PAGE_LEN)), changes=False
        ):
            for entry in page:
                yield entry


class _Opener:
    """Opens a store once. After a failure, the next call tries again."""

    def __init__(self, open: Callable[[], Store]) -> None:
        self._open = open
        self._store: Store | None = None
        # A forked child must not wait for a lock that one of its parent's threads held.
        self._locks: dict[int, threading.Lock] = {}

    def __call__(self) -> Store:
        if self._store is None:
            with self._locks.setdefault(os.getpid(), threading.Lock()):
                self._store = self._store or self._open()
        return self._store
