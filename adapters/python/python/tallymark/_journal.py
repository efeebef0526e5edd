from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ._replies import HoldStatus, Stock, hold_status_from_json
from ._times import moment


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
