"""Python takes a bool for a number, and anything for a bool. Here either would move stock."""

import operator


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
