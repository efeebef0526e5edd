from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

from . import _native
from ._arguments import flag, whole
from ._errors import Refused
from ._holds import Hold, pairs
from ._times import milliseconds

T = TypeVar("T")


@dataclass(frozen=True)
class Stock:
    """A stock's units. `held` are those of the reserved ones that are in open holds."""

    available: int
    reserved: int
    completed: int
    held: int
    exhausted: bool


@dataclass(frozen=True)
class StoreStatus:
    """Why a store is suspended, gravest first: "moved", "rolled_back", "importing", "restored"."""

    reasons: tuple[str, ...]

    @property
    def suspended(self) -> bool:
        """Whether there is any reason."""
        return bool(self.reasons)


class Store:
    """Counters, stock and holds, at sqlite:FILE, file:DIR, redis://HOST or http://HOST:PORT.

    With no `url` it is TALLYMARK_STORE, or else SQLite in the user's data folder. Threads can share
    it, and a forked child can go on using it. A change with a `request_key` is applied only once.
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
    ) -> int:
        """Counts on, from `last_used` if that is further, and gives the new value."""
        last_used = None if last_used is None else whole(last_used)
        return self._native.counter(
            "counter_next", name, request_key, step=whole(step), last_used=last_used
        )

    def counter(self, name: str) -> int | None:
        """A counter's value, if it exists."""
        return _if_present(lambda: self._native.counter("counter_get", name, None))

    def set_counter(self, name: str, value: int, *, request_key: str | None = None) -> None:
        """Setting it back makes it repeat values."""
        self._native.counter("counter_set", name, request_key, value=whole(value))

    def delete_counter(self, name: str, *, request_key: str | None = None) -> int | None:
        """Gives its last value, if it existed."""
        return _if_present(lambda: self._native.counter("counter_delete", name, request_key))

    def init(
        self, name: str, units: int, *, reset: bool = False, request_key: str | None = None
    ) -> Stock:
        """Creates a stock. `reset` also replaces one that has nothing reserved or completed."""
        return self._stock("stock_init", name, request_key, reset=flag(reset), units=whole(units))

    def stock(self, name: str) -> Stock | None:
        """A stock's figures, if it exists."""
        return _if_present(lambda: self._stock("stock_get", name, None))

    def reserve(
        self, name: str, units: int, *, partial: bool = False, request_key: str | None = None
    ) -> int:
        """Gives how many were reserved: all or 0, or with `partial` as many as there are."""
        return self._native.stock(
            "stock_reserve", name, request_key, partial=flag(partial), units=whole(units)
        )[0]

    def complete(self, name: str, units: int, *, request_key: str | None = None) -> Stock:
        """Moves units from reserved to completed, for good."""
        return self._stock("stock_complete", name, request_key, units=whole(units))

    def release(self, name: str, units: int, *, request_key: str | None = None) -> Stock:
        """Moves units from reserved to available."""
        return self._stock("stock_release", name, request_key, units=whole(units))

    def restock(self, name: str, units: int, *, request_key: str | None = None) -> Stock:
        """Adds available units."""
        return self._stock("stock_restock", name, request_key, units=whole(units))

    def withdraw(self, name: str, units: int, *, request_key: str | None = None) -> int:
        """Takes up to this many available units, and gives how many."""
        return self._native.stock("stock_withdraw", name, request_key, units=whole(units))[0]

    def count_stock(self, name: str, units: int, *, request_key: str | None = None) -> Stock:
        """Books a stocktake: this many units are unsold, the reserved ones included."""
        return self._stock("stock_count", name, request_key, units=whole(units))

    def delete_stock(self, name: str, *, request_key: str | None = None) -> Stock | None:
        """Gives its last figures, if it existed."""
        return _if_present(lambda: self._stock("stock_delete", name, request_key))

    def hold(
        self,
        key: str,
        items: Mapping[str, int],
        ttl: timedelta | float | None = None,
        *,
        request_key: str | None = None,
    ) -> Hold:
        """Reserves all of the items, for `ttl` seconds or for ever, or raises Refused.

        A repeat moves nothing, and raises Refused if the hold was released or has expired.
        """
        ttl_ms = None if ttl is None else milliseconds(ttl)
        made = self._native.hold("hold_create", key, request_key, items=pairs(items), ttl_ms=ttl_ms)
        return Hold(self._native, key, made)

    def find_hold(self, key: str) -> Hold | None:
        """A hold that is open or has lately ended."""
        found = self._native.read_hold(key)
        return None if found is None else Hold(self._native, key, found[0])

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

    def _stock(self, operation: str, name: str, request_key: str | None, **arguments: int) -> Stock:
        return Stock(*self._native.stock(operation, name, request_key, **arguments)[1])


def _if_present(call: Callable[[], T]) -> T | None:
    try:
        return call()
    except Refused as refusal:
        if refusal.code in ("no_counter", "no_stock"):
            return None
        raise
