from __future__ import annotations

import datetime
from collections.abc import Callable, Mapping
from typing import Any, Generic, NoReturn, TypeVar
from zoneinfo import ZoneInfo

from . import _replies
from ._arguments import flag, optional_whole, pairs, whole
from ._native import Operation
from ._replies import HoldStatus, Number, Stock
from ._times import day, milliseconds, optional_milliseconds

T = TypeVar("T")


class Pending(Generic[T]):
    """What one operation of a transaction gives, once that is committed."""

    def __init__(self, replies: list[Any], index: int, read: Callable[[Any], T]) -> None:
        self._replies, self._read = replies, read
        self.index = index
        """Its place in the transaction, as in a refusal's `operation`."""

    def result(self) -> T:
        """Raises RuntimeError unless the transaction has been committed."""
        if not self._replies:
            raise RuntimeError("the transaction has not been committed, so it has no results")
        return self._read(self._replies[self.index])

    def __bool__(self) -> NoReturn:
        # `if sale.reserve(...)` would always pass.
        raise TypeError("a pending result is neither true nor false; use result() after the commit")


class Operations:
    """The operations that a transaction collects, and their replies once it is committed."""

    def __init__(self) -> None:
        self._operations: list[Operation] = []
        self._replies: list[Any] = []

    def next(
        self, name: str, step: int = 1, last_used: int | None = None, *, note: str | None = None
    ) -> Pending[int]:
        """Counts on, from `last_used` if that is further."""
        return self._add(
            Operation(
                "counter_next", name, note, step=whole(step), last_used=optional_whole(last_used)
            ),
            int,
        )

    def next_number(
        self,
        pattern: str,
        *,
        date: datetime.date | str | None = None,
        time_zone: ZoneInfo | str | None = None,
        note: str | None = None,
    ) -> Pending[Number]:
        """Takes the next number of a pattern, such as "INV-{YYYY}-{N:6}"."""
        return self._add(
            Operation("number_next", pattern, note, **day(date, time_zone)), _replies.number
        )

    def counter(self, name: str) -> Pending[int]:
        """Reads a counter, which must exist."""
        return self._add(Operation("counter_get", name, None), int)

    def set_counter(self, name: str, value: int, *, note: str | None = None) -> Pending[int]:
        """Setting it back makes it repeat values."""
        return self._add(Operation("counter_set", name, note, value=whole(value)), int)

    def delete_counter(self, name: str, *, note: str | None = None) -> Pending[int]:
        """Deletes a counter, which must exist, and gives its last value."""
        return self._add(Operation("counter_delete", name, note), int)

    def init(
        self, name: str, units: int, *, reset: bool = False, note: str | None = None
    ) -> Pending[Stock]:
        """Creates a stock. `reset` also replaces one that has nothing reserved or completed."""
        return self._add(
            Operation("stock_init", name, note, units=whole(units), reset=flag(reset)),
            _replies.stock,
        )

    def stock(self, name: str) -> Pending[Stock]:
        """Reads a stock, which must exist."""
        return self._add(Operation("stock_get", name, None), _replies.stock)

    def reserve(
        self, name: str, units: int, *, partial: bool = False, note: str | None = None
    ) -> Pending[int]:
        """Gives how many were reserved. Getting none refuses the transaction."""
        return self._add(
            Operation("stock_reserve", name, note, units=whole(units), partial=flag(partial)),
            _replies.moved,
        )

    def complete(self, name: str, units: int, *, note: str | None = None) -> Pending[Stock]:
        """Moves units from reserved to completed, for good."""
        return self._add(
            Operation("stock_complete", name, note, units=whole(units)), _replies.stock
        )

    def release(self, name: str, units: int, *, note: str | None = None) -> Pending[Stock]:
        """Moves units from reserved to available."""
        return self._add(Operation("stock_release", name, note, units=whole(units)), _replies.stock)

    def restock(self, name: str, units: int, *, note: str | None = None) -> Pending[Stock]:
        """Adds available units."""
        return self._add(Operation("stock_restock", name, note, units=whole(units)), _replies.stock)

    def withdraw(self, name: str, units: int, *, note: str | None = None) -> Pending[int]:
        """Takes up to this many available units. Getting none refuses the transaction."""
        return self._add(
            Operation("stock_withdraw", name, note, units=whole(units)), _replies.moved
        )

    def count_stock(self, name: str, units: int, *, note: str | None = None) -> Pending[Stock]:
        """Books a stocktake: this many units are unsold, the reserved ones included."""
        return self._add(Operation("stock_count", name, note, units=whole(units)), _replies.stock)

    def delete_stock(self, name: str, *, note: str | None = None) -> Pending[Stock]:
        """Deletes a stock, which must exist, and gives its last figures."""
        return self._add(Operation("stock_delete", name, note), _replies.stock)

    def hold(
        self,
        key: str,
        items: Mapping[str, int],
        ttl: datetime.timedelta | float | None = None,
        *,
        note: str | None = None,
    ) -> Pending[HoldStatus]:
        """Reserves all of the items, for `ttl` seconds or for ever."""
        return self._add(
            Operation(
                "hold_create", key, note, items=pairs(items), ttl_ms=optional_milliseconds(ttl)
            ),
            _replies.hold_status,
        )

    def hold_status(self, key: str) -> Pending[HoldStatus]:
        """Reads a hold, which must exist."""
        return self._add(Operation("hold_get", key, None), _replies.hold_status)

    def change_hold(
        self,
        key: str,
        items: Mapping[str, int],
        *,
        revision: int | None = None,
        note: str | None = None,
    ) -> Pending[HoldStatus]:
        """Gives a hold exactly these items. With a `revision`, the hold must have that one."""
        return self._add(
            Operation(
                "hold_change", key, note, items=pairs(items), revision=optional_whole(revision)
            ),
            _replies.hold_status,
        )

    def complete_hold(
        self, key: str, items: Mapping[str, int] | None = None, *, note: str | None = None
    ) -> Pending[HoldStatus]:
        """Completes all of a hold, or these units and releases the rest."""
        return self._add(
            Operation("hold_complete", key, note, items=pairs(items)), _replies.hold_status
        )

    def complete_hold_so_far(
        self, key: str, items: Mapping[str, int], *, note: str | None = None
    ) -> Pending[HoldStatus]:
        """These totals are completed so far, and the rest stay held."""
        return self._add(
            Operation("hold_complete", key, note, items=pairs(items), keep_open=True),
            _replies.hold_status,
        )

    def release_hold(self, key: str, *, note: str | None = None) -> Pending[HoldStatus]:
        """Gives a hold's units back."""
        return self._add(Operation("hold_release", key, note), _replies.hold_status)

    def extend_hold(
        self, key: str, ttl: datetime.timedelta | float, *, note: str | None = None
    ) -> Pending[HoldStatus]:
        """Makes a hold last at least this long from now, in seconds."""
        return self._add(
            Operation("hold_extend", key, note, ttl_ms=milliseconds(ttl)), _replies.hold_status
        )

    def _add(self, operation: Operation, read: Callable[[Any], T]) -> Pending[T]:
        self._check_uncommitted()
        self._operations.append(operation)
        return Pending(self._replies, len(self._operations) - 1, read)

    def _check_uncommitted(self) -> None:
        if self._replies:
            raise RuntimeError("the transaction has been committed; begin another")
