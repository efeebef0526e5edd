from typing import Any


class Error(Exception):
    """A call failed. A bad argument is a ValueError or a TypeError instead."""

    code: str = "failed"
    """Never changes, unlike the message. The codes are those of the HTTP API."""


class _Details:
    """Each of these is None where it does not apply."""

    code: str
    operation: int | None = None
    """Which of a transaction's operations it is about, from 0."""
    item: int | None = None
    """Which of the items it is about, from 0."""
    item_name: str | None = None
    """The name of that item's stock."""
    units: int | None = None
    """The number of units that the message gives: available, reserved, held or lacking."""
    state: str | None = None
    """How the hold ended."""
    revision: int | None = None
    """The revision that the hold has, if the change named another."""

    @property
    def available(self) -> int | None:
        """How many units are available, if they are too few."""
        return self.units if self.code == "too_few_available" else None


class Refused(Error, _Details):
    """The rules refused, and nothing changed."""


class InvalidInput(ValueError, _Details):
    """A ValueError with a code, such as "trimmed_cursor". Nothing changed."""

    code: str = "bad_request"


class Unavailable(Error):
    """The store is busy or out of reach. Nothing changed, and a later call may succeed."""


class OutcomeUnknown(Error):
    """The change may or may not have been applied. With a request key, it is safe to repeat."""


class Suspended(Error):
    """The store may have forgotten something, so it takes only repairs until it is resumed.

    Nothing changed. The code is "rolled_back" if it has lost changes, and otherwise "suspended".
    """


def refused(message: str, code: str, **details: Any) -> Refused:
    error = Refused(message)
    vars(error).update(details, code=code)
    return error


def invalid(message: str, code: str, **details: Any) -> InvalidInput:
    error = InvalidInput(message)
    vars(error).update(details, code=code)
    return error


def failed(message: str, code: str, **_details: Any) -> Error:
    by_code: dict[str, type[Error]] = {
        "unavailable": Unavailable,
        "outcome_unknown": OutcomeUnknown,
        "suspended": Suspended,
        "rolled_back": Suspended,
    }
    error = by_code.get(code, Error)(message)
    error.code = code
    return error
