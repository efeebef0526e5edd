from datetime import datetime, timedelta, timezone

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def moment(unix_ms: int) -> datetime:
    """Exact, as a float of seconds would not be."""
    try:
        return _EPOCH + timedelta(milliseconds=unix_ms)
    except OverflowError:
        raise ValueError(f"{unix_ms} ms after 1970 is past the year 9999") from None


def milliseconds(span: timedelta | float) -> int:
    seconds = span.total_seconds() if isinstance(span, timedelta) else span
    if isinstance(seconds, bool):
        raise TypeError("a time is a timedelta or seconds, not a bool")
    if not 0 <= seconds < 1e15:
        raise ValueError(f"a time cannot be {seconds}")
    return round(seconds * 1000)
