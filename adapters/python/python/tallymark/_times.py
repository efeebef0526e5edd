from datetime import date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def moment(unix_ms: int) -> datetime:
    """Exact, as a float of seconds would not be."""
    try:
        return _EPOCH + timedelta(milliseconds=unix_ms)
    except OverflowError:
        raise ValueError(f"{unix_ms} ms after 1970 is past the year 9999") from None


def optional_moment(unix_ms: int | None) -> datetime | None:
    return None if unix_ms is None else moment(unix_ms)


def milliseconds(span: timedelta | float) -> int:
    seconds = span.total_seconds() if isinstance(span, timedelta) else span
    if isinstance(seconds, bool):
        raise TypeError("a time is a timedelta or seconds, not a bool")
    if not 0 <= seconds < 1e15:
        raise ValueError(f"a time cannot be {seconds}")
    return round(seconds * 1000)


def optional_milliseconds(span: timedelta | float | None) -> int | None:
    return None if span is None else milliseconds(span)


def day(given: date | str | None, time_zone: ZoneInfo | str | None) -> dict[str, str | None]:
    """The arguments of a number."""
    if isinstance(given, datetime):
        raise TypeError("the day of a datetime depends on the time zone; pass its date()")
    if isinstance(time_zone, ZoneInfo):
        if time_zone.key is None:
            raise ValueError("this time zone has no name; use one like Europe/Berlin")
        time_zone = time_zone.key
    return {"date": given.isoformat() if isinstance(given, date) else given, "time_zone": time_zone}
