from __future__ import annotations

import json
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from ._arguments import flag, optional_whole
from ._caller import Caller, Workers
from ._replies import HoldStatus, Stock, hold_status_from_json
from ._times import milliseconds, moment

FOLLOWING_WAIT = 60


@dataclass(frozen=True)
class JournalItem:
    """What a change of a hold did to one stock. The figures are those afterwards."""

    units: int
    completed: int
    available_change: int
    stock: Stock


@dataclass(frozen=True, kw_only=True)
class JournalEntry:
    """One change or expiry. What does not apply to it is None."""

    cursor: str
    """Reading after it gives the next entry."""
    time: datetime
    op: str
    """The operation's name, such as "stock_restock", or "hold_expire"."""
    name: str
    """The counter, the stock, the hold's key or the device's serial. A number has its counter's."""
    step: int | None
    value: int | None
    """The counter afterwards, unless it was deleted."""
    text: str | None
    """The number that was given out, or what happened to a device, in words."""
    moved: int | None
    available_change: int | None
    stock: Stock | None
    """The stock afterwards, unless it was deleted."""
    hold: HoldStatus | None
    items: dict[str, JournalItem]
    """By the name of the stock. Empty unless the entry is a hold's."""
    request_key: str | None
    transaction: int | None
    """The same for all the entries of one transaction."""
    token_name: str | None
    note: str | None


@dataclass(frozen=True)
class JournalPage:
    """Entries of the journal, oldest first."""

    entries: tuple[JournalEntry, ...]
    next: str
    """The `after` of the next page. It equals `end` once there is nothing more to read."""
    start: str
    """The cursor just before the oldest entry that is kept."""
    end: str
    """The cursor of the latest entry."""


class Waiting:
    """A wait for entries on a worker thread, a second at a time, so that it ends soon after its
    caller has gone."""

    def __init__(self, wait: timedelta | float, timeout: float | None, workers: Workers) -> None:
        self._ends = time.monotonic() + milliseconds(wait) / 1000
        self._timeout, self._workers = timeout, workers

    def next_part(self) -> tuple[Caller, float]:
        part = max(0, min(1, self._ends - time.monotonic()))
        return Caller(None if self._timeout is None else self._timeout + part, self._workers), part

    def is_over(self, page: JournalPage) -> bool:
        return bool(page.entries) or page.next != page.end or time.monotonic() >= self._ends


def first_page(last: int | None, follow: bool) -> tuple[int, bool]:
    """Its `limit` and `latest`, for a reader with these arguments."""
    flag(follow)
    last = optional_whole(last)
    return (1000, False) if last is None else (last or 1, True)


def page_from_json(text: bytes) -> JournalPage:
    it = json.loads(text)
    return JournalPage(tuple(map(_entry, it["entries"])), it["next"], it["start"], it["end"])


def _entry(it: dict[str, Any]) -> JournalEntry:
    return JournalEntry(
        cursor=it["cursor"],
        time=moment(it["time_ms"]),
        op=it["op"],
        name=it["name"],
        step=_integer(it.get("step")),
        value=_integer(it.get("value")),
        text=it.get("text"),
        moved=it.get("moved"),
        available_change=it.get("available_change"),
        stock=Stock(**it["stock"]) if "stock" in it else None,
        hold=hold_status_from_json(it["hold"]) if "hold" in it else None,
        items={item["name"]: _item(item) for item in it.get("items", ())},
        request_key=it.get("key"),
        transaction=_integer(it.get("transaction")),
        token_name=it.get("token"),
        note=it.get("note"),
    )


def _item(it: dict[str, Any]) -> JournalItem:
    return JournalItem(it["units"], it["completed"], it["available_change"], Stock(**it["stock"]))


def _integer(digits: str | None) -> int | None:
    return None if digits is None else int(digits)
