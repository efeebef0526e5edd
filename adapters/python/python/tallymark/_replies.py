"""What operations give, from the plain values of the native module."""

from __future__ import annotations

import datetime
from dataclasses import dataclass
from typing import Any, Literal

from ._times import optional_moment

State = Literal["open", "completed", "released", "expired"]
Figures = tuple[int, int, int, int, bool]


@dataclass(frozen=True)
class Stock:
    """A stock's units. `held` are those of the reserved ones that are in open holds."""

    available: int
    reserved: int
    completed: int
    held: int
    exhausted: bool


@dataclass(frozen=True)
class HoldStatus:
    """A hold after an operation. `revision` is how often its items have been changed."""

    state: State
    expires: datetime.datetime | None
    revision: int


@dataclass(frozen=True)
class Number:
    """A pattern that is filled in, with the counter's value and the date. str() gives its text."""

    text: str
    value: int
    date: datetime.date

    def __str__(self) -> str:
        return self.text


def moved(reply: tuple[int, Figures]) -> int:
    return reply[0]


def stock(reply: tuple[int, Figures]) -> Stock:
    return Stock(*reply[1])


def hold_status(reply: tuple[State, int | None, int, bool]) -> HoldStatus:
    state, expires_ms, revision, _ = reply
    return HoldStatus(state, optional_moment(expires_ms), revision)


def number(reply: tuple[str, int, tuple[int, int, int]]) -> Number:
    text, value, date = reply
    return Number(text, value, datetime.date(*date))


def hold_status_from_json(it: dict[str, Any]) -> HoldStatus:
    expires_ms = it["due_ms"] if it["state"] == "open" else None
    return HoldStatus(it["state"], optional_moment(expires_ms), it["revision"])
