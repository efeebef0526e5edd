"""Numbers that are never handed out twice: time-sorted ids, counters and escrow stock."""

from ._errors import Error, OutcomeUnknown, Refused, Suspended, Unavailable
from ._holds import HeldItem, Hold
from ._ids import Decoded, Format, Generator, decode, encode, next_text
from ._native import VERSION as __version__
from ._native import next_id
from ._store import Stock, Store, StoreStatus

__all__ = [
    "Decoded",
    "Error",
    "Format",
    "Generator",
    "HeldItem",
    "Hold",
    "OutcomeUnknown",
    "Refused",
    "Stock",
    "Store",
    "StoreStatus",
    "Suspended",
    "Unavailable",
    "__version__",
    "decode",
    "encode",
    "next_id",
    "next_text",
]
