class Error(Exception):
    """A call failed. A bad argument is a ValueError or a TypeError instead."""

    code: str = "failed"
    """Never changes, unlike the message. The codes are those of the HTTP API."""


class Refused(Error):
    """The rules refused, and nothing changed."""


class Unavailable(Error):
    """The store is busy or out of reach. Nothing changed, and a later call may succeed."""


class OutcomeUnknown(Error):
    """The change may or may not have been applied. With a request key, it is safe to repeat."""


class Suspended(Error):
    """The store may have forgotten something, so it takes only repairs until it is resumed.

    Nothing changed. The code is "rolled_back" if it has lost changes, and otherwise "suspended".
    """


def make(message: str, code: str, is_refusal: bool) -> Error:
    by_code: dict[str, type[Error]] = {
        "unavailable": Unavailable,
        "outcome_unknown": OutcomeUnknown,
        "suspended": Suspended,
        "rolled_back": Suspended,
    }
    error = Refused(message) if is_refusal else by_code.get(code, Error)(message)
    error.code = code
    return error
