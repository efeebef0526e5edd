"""Python takes a bool for a number, and anything for a bool. Here either would move stock."""

import operator
from collections.abc import Mapping
from typing import TypeVar, cast

Items = TypeVar("Items", bound=Mapping[str, int] | None)


def whole(number: int) -> int:
    if isinstance(number, bool):
        raise TypeError("expected an int, not a bool")
    if abs(operator.index(number)) >= 2**64:
        raise ValueError("the number does not fit 64 bits")
    return int(operator.index(number))


def flag(value: bool) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"expected True or False, not {value!r}")
    return value


def optional_whole(number: int | None) -> int | None:
    return None if number is None else whole(number)


def pairs(items: Mapping[str, int] | None) -> list[tuple[str, int]] | None:
    if items is not None and not isinstance(items, Mapping):
        raise TypeError("items map the names of stocks to units")
    return None if items is None else [(name, whole(units)) for name, units in items.items()]


def copied(items: Items) -> Items:
    """For a call on another thread, as its caller may go on to change them."""
    return cast(Items, dict(items)) if isinstance(items, Mapping) else items
