from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import partial
from types import TracebackType

from . import _native
from ._arguments import optional_whole, pairs
from ._caller import Caller, OrderedCaller
from ._errors import Error, Refused, refused
from ._native import Operation
from ._replies import HoldStatus, State, hold_status, hold_status_from_json
from ._times import milliseconds, optional_moment


@dataclass(frozen=True)
class HeldItem:
    """What a hold has of one stock."""

    units: int
    completed: int


@dataclass(frozen=True)
class HoldRecord(HoldStatus):
    """All that a store knows of a hold. One from before the store's upgrade lacks its times."""

    key: str
    items: dict[str, HeldItem]
    created: datetime | None
    ended: datetime | None
    note: str | None


class Hold:
    """A reservation that ends exactly once, as it was at the last call on it.

    As a context manager it is completed at the end of the block, or released if the block raises,
    unless the block has ended it itself. Only the call that created it may enter it, and once.
    """

    key: str
    state: State
    expires: datetime | None
    revision: int
    """How often its items have been changed."""
    changed: bool
    """False if that call was a repeat: of all the calls that complete a hold, one gets True."""

    def __init__(
        self, store: _native.Store, key: str, status: HoldStatus, is_new: bool, caller: Caller
    ) -> None:
        self._store, self.key, self._entered_by = store, key, 0
        self._caller = OrderedCaller(caller)
        self._unanswered_end: tuple[Operation, str | None] | None = None
        self._is_new = self._take(status, is_new)

    def change(
        self,
        items: Mapping[str, int],
        *,
        revision: int | None = None,
        request_key: str | None = None,
        note: str | None = None,
    ) -> bool:
        """Gives it exactly these items, or raises Refused and keeps what it had. Gives `changed`.

        With a `revision`, it is refused if the hold has another.
        """
        totals, expected = pairs(items), optional_whole(revision)
        operation = Operation("hold_change", self.key, note, items=totals, revision=expected)
        return self._apply(operation, request_key)

    def complete(
        self,
        items: Mapping[str, int] | None = None,
        *,
        request_key: str | None = None,
        note: str | None = None,
    ) -> bool:
        """Completes all of it, or these units and releases the rest. Gives `changed`."""
        operation = Operation("hold_complete", self.key, note, items=pairs(items))
        return self._end(operation, request_key)

    def complete_so_far(
        self, items: Mapping[str, int], *, request_key: str | None = None, note: str | None = None
    ) -> bool:
        """These totals are completed so far, and the rest stay held. Gives `changed`."""
        operation = Operation("hold_complete", self.key, note, items=pairs(items), keep_open=True)
        return self._apply(operation, request_key)

    def release(self, *, request_key: str | None = None, note: str | None = None) -> bool:
        """Gives its units back. Gives `changed`."""
        return self._end(Operation("hold_release", self.key, note), request_key)

    def extend(
        self, ttl: timedelta | float, *, request_key: str | None = None, note: str | None = None
    ) -> bool:
        """Makes it last at least this long from now, in seconds. Gives `changed`."""
        operation = Operation("hold_extend", self.key, note, ttl_ms=milliseconds(ttl))
        return self._apply(operation, request_key)

    def record(self) -> HoldRecord:
        """Reads it from the store, with its items, its times and its note."""
        found = self._read()
        if found is None:
            raise refused("there is no such hold", "no_hold")
        return found

    def items(self) -> dict[str, HeldItem]:
        """Reads its items from the store."""
        return self.record().items

    def __enter__(self) -> Hold:  # noqa: PYI034
        if self.expires is not None and self.expires <= datetime.now(timezone.utc):
            # The store's clock decides.
            self._take(self._read() or HoldStatus("expired", None, self.revision), False)
        if self.state != "open":
            raise refused(f"the hold has ended: it is {self.state}", "hold_ended", state=self.state)
        # A second block would charge again, or release the units under the first.
        if not self._is_new:
            raise refused("the hold is open already, for an earlier call", "refused")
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
            self._caller.call(self._finish, changes=True)
            return
        # A release would fail too, and hide the error that the caller's retry looks for.
        if self._store.must_roll_back():
            return
        # The block's exception is the one to raise. A hold that stays open runs out its time.
        with contextlib.suppress(Error):
            self.release()

    def __repr__(self) -> str:
        return f"Hold(key={self.key!r}, state={self.state!r}, expires={self.expires!r})"

    def _read(self) -> HoldRecord | None:
        return self._caller.call(partial(read_record, self._store, self.key), changes=False)

    def _apply(self, operation: Operation, request_key: str | None) -> bool:
        return self._caller.call(partial(self._send, operation, request_key), changes=True)

    def _end(self, operation: Operation, request_key: str | None) -> bool:
        def end() -> bool:
            try:
                return self._send(operation, request_key)
            except Error as error:
                if not isinstance(error, Refused):
                    self._unanswered_end = (operation, request_key)
                raise

        return self._caller.call(end, changes=True)

    def _finish(self) -> None:
        """A block that tried to release its hold, or to complete a part, must not sell it all."""
        if self.state == "open":
            self._send(*self._unanswered_end or (Operation("hold_complete", self.key, None), None))

    def _send(self, operation: Operation, request_key: str | None) -> bool:
        reply = self._store.apply(operation, request_key)
        return self._take(hold_status(reply), reply[-1])

    def _take(self, status: HoldStatus, changed: bool) -> bool:
        self.state, self.expires, self.revision = status.state, status.expires, status.revision
        self.changed = changed
        return changed


def read_record(store: _native.Store, key: str) -> HoldRecord | None:
    found = store.read_hold(key)
    return None if found is None else record_from_json(found)


def record_from_json(text: bytes) -> HoldRecord:
    it = json.loads(text)
    return HoldRecord(
        **vars(hold_status_from_json(it)),
        key=it["key"],
        items={item["name"]: HeldItem(item["units"], item["completed"]) for item in it["items"]},
        created=optional_moment(it.get("created_ms")),
        ended=optional_moment(it.get("ended_ms")),
        note=it.get("note"),
    )
