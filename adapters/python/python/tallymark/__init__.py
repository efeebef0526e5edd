"""Numbers that are never handed out twice: time-sorted ids, counters and escrow stock."""

from ._async_holds import AsyncHold, HoldRequest
from ._async_store import AsyncStore
from ._errors import Error, InvalidInput, OutcomeUnknown, Refused, Suspended, Unavailable
from ._holds import HeldItem, Hold, HoldRecord
from ._ids import Decoded, Format, Generator, decode, encode, next_text
from ._journal import JournalEntry, JournalItem, JournalPage
from ._native import VERSION as __version__
from ._native import next_id
from ._operations import Pending
from ._replies import HoldStatus, Number, Stock
from ._status import StoreSettings, StoreStatus
from ._store import Store
from ._transaction import AsyncTransaction, Transaction
from ._within import postgres_sql, within

__all__ = [
    "AsyncHold",
    "AsyncStore",
    "AsyncTransaction",
    "Decoded",
    "Error",
    "Format",
    "Generator",
    "HeldItem",
    "Hold",
    "HoldRecord",
    "HoldRequest",
    "HoldStatus",
    "InvalidInput",
    "JournalEntry",
    "JournalItem",
    "JournalPage",
    "Number",
    "OutcomeUnknown",
    "Pending",
    "Refused",
    "Stock",
    "Store",
    "StoreSettings",
    "StoreStatus",
    "Suspended",
    "Transaction",
    "Unavailable",
    "__version__",
    "decode",
    "encode",
    "next_id",
    "next_text",
    "postgres_sql",
    "within",
]
