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


def make(message: str, code: str, is_refusal: bool) -> Error:
    by_code: dict[str, type[Error]] = {
        "unavailable": Unavailable,
        "outcome_unknown": OutcomeUnknown,
    }
    error = Refused(message) if is_refusal else by_code.get(code, Error)(message)
    error.code = code
    return error
