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
        return self._native.counter("next", name, whole(step), last_used, request_key)

    def counter(self, name: str) -> int | None:
        """A counter's value, if it exists."""
        return _if_present(lambda: self._native.counter("get", name, 0, None, None))

    def set_counter(self, name: str, value: int, *, request_key: str | None = None) -> None:
        """Setting it back makes it repeat values."""
        self._native.counter("set", name, whole(value), None, request_key)

    def delete_counter(self, name: str, *, request_key: str | None = None) -> int | None:
        """Gives its last value, if it existed."""
        return _if_present(lambda: self._native.counter("delete", name, 0, None, request_key))

    def init(
        self, name: str, units: int, *, reset: bool = False, request_key: str | None = None
    ) -> Stock:
        """Creates a stock. `reset` also replaces one that has nothing reserved or completed."""
        return self._stock("reset" if flag(reset) else "init", name, units, request_key)

    def stock(self, name: str) -> Stock | None:
        """A stock's figures, if it exists."""
        return _if_present(lambda: self._stock("get", name, 0, None))

    def reserve(
        self, name: str, units: int, *, partial: bool = False, request_key: str | None = None
    ) -> int:
        """Gives how many were reserved: all or 0, or with `partial` as many as there are."""
        return self._native.stock(
            "reserve_partial" if flag(partial) else "reserve", name, whole(units), request_key
        )[0]

    def complete(self, name: str, units: int, *, request_key: str | None = None) -> Stock:
        """Moves units from reserved to completed, for good."""
        return self._stock("complete", name, units, request_key)

    def release(self, name: str, units: int, *, request_key: str | None = None) -> Stock:
        """Moves units from reserved to available."""
        return self._stock("release", name, units, request_key)

    def restock(self, name: str, units: int, *, request_key: str | None = None) -> Stock:
        """Adds available units."""
        return self._stock("restock", name, units, request_key)

    def withdraw(self, name: str, units: int, *, request_key: str | None = None) -> int:
        """Takes up to this many available units, and gives how many."""
        return self._native.stock("withdraw", name, whole(units), request_key)[0]

    def delete_stock(self, name: str, *, request_key: str | None = None) -> Stock | None:
        """Gives its last figures, if it existed."""
        return _if_present(lambda: self._stock("delete", name, 0, request_key))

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
        return Hold(
            self._native, key, self._native.hold("create", key, pairs(items), ttl_ms, request_key)
        )

    def find_hold(self, key: str) -> Hold | None:
        """A hold that is open or has lately ended."""
        found = self._native.read_hold(key)
        return None if found is None else Hold(self._native, key, found[0])

    def _stock(self, verb: str, name: str, units: int, request_key: str | None) -> Stock:
        return Stock(*self._native.stock(verb, name, whole(units), request_key)[1])


def _if_present(call: Callable[[], T]) -> T | None:
    try:
        return call()
    except Refused as refusal:
        if refusal.code in ("no_counter", "no_stock"):
            return None
        raise
