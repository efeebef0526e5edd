import math
from datetime import datetime, timedelta, timezone

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def moment(unix_ms: int) -> datetime:
    """Exact, as a float of seconds would not be."""
    return _EPOCH + timedelta(milliseconds=unix_ms)


def milliseconds(span: timedelta | float) -> int:
    seconds = span.total_seconds() if isinstance(span, timedelta) else span
    if not math.isfinite(seconds):
        raise ValueError(f"a time cannot be {seconds}")
    return round(seconds * 1000)
