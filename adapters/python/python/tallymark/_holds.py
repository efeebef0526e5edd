from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from types import TracebackType
from typing import Literal

from . import _native
from ._arguments import whole
from ._errors import Error, make
from ._times import milliseconds, moment

State = Literal["open", "completed", "released", "expired"]


@dataclass(frozen=True)
class HeldItem:
    """What a hold has of one stock."""

    units: int
    completed: int


class Hold:
    """A reservation that ends exactly once, as it was at the last call on it.

    As a context manager it is completed at the end of the block, or released if the block raises,
    unless the block has ended it itself. Only the call that created it may enter it, and once.
    """

    key: str
    state: State
    expires: datetime | None
    changed: bool
    """False if that call was a repeat: of all the calls that complete a hold, one gets True."""

    def __init__(
        self, store: _native.Store, key: str, reply: tuple[State, int | None, bool]
    ) -> None:
        self._store, self.key, self._entered_by = store, key, 0
        self._is_new = self._take(reply)

    def complete(
        self, items: Mapping[str, int] | None = None, *, request_key: str | None = None
    ) -> bool:
        """Completes all of it, or these units and releases the rest. Gives `changed`."""
        return self._take(
            self._store.hold("hold_complete", self.key, request_key, items=pairs(items))
        )

    def release(self, *, request_key: str | None = None) -> bool:
        """Gives its units back. Gives `changed`."""
        return self._take(self._store.hold("hold_release", self.key, request_key))

    def extend(self, ttl: timedelta | float, *, request_key: str | None = None) -> bool:
        """Makes it last at least this long from now, in seconds. Gives `changed`."""
        return self._take(
            self._store.hold("hold_extend", self.key, request_key, ttl_ms=milliseconds(ttl))
        )

    def items(self) -> dict[str, HeldItem]:
        """Reads its items from the store."""
        found = self._store.read_hold(self.key)
        if found is None:
            raise make("there is no such hold", "no_hold", True)
        return {name: HeldItem(units, completed) for name, units, completed in found[1]}

    def __enter__(self) -> Hold:  # noqa: PYI034
        if self.expires is not None and self.expires <= datetime.now(timezone.utc):
            # The store's clock decides.
            found = self._store.read_hold(self.key)
            self._take(("expired", None, False) if found is None else found[0])
        if self.state != "open":
            raise make(f"the hold has ended: it is {self.state}", "hold_ended", True)
        # A second block would charge again, or release the units under the first.
        if not self._is_new:
            raise make("the hold is open already, for an earlier call", "refused", True)
        self._is_new = False
        self._entered_by = os.getpid()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        # A child that was forked in the block leaves it too, and the hold is its parent's to end.
        if self.state != "open" or self._entered_by != os.getpid():
            return
        if kind is None:
            self.complete()
            return
        # The block's exception is the one to raise. A hold that stays open runs out its time.
        with contextlib.suppress(Error):
            self.release()

    def __repr__(self) -> str:
        return f"Hold(key={self.key!r}, state={self.state!r}, expires={self.expires!r})"

    def _take(self, reply: tuple[State, int | None, bool]) -> bool:
        self.state, expires_ms, self.changed = reply
        self.expires = None if expires_ms is None else moment(expires_ms)
        return self.changed


def pairs(items: Mapping[str, int] | None) -> list[tuple[str, int]] | None:
    if items is not None and not isinstance(items, Mapping):
        raise TypeError("items map the names of stocks to units")
    return None if items is None else [(name, whole(units)) for name, units in items.items()]
