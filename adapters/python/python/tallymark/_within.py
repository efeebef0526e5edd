from __future__ import annotations

from datetime import timedelta

from . import _native
from ._arguments import flag
from ._caller import Caller, Workers
from ._connections import link_to
from ._store import Store
from ._times import milliseconds


class _StoreWithin(Store):
    def __init__(self, native: _native.Store) -> None:
        self._native, self._caller = native, Caller(None, Workers())

    def with_timeout(self, timeout: timedelta | float | None) -> Store:
        # A call that went on in another thread would use the connection behind its owner's back.
        raise TypeError("a store from within() takes no timeout; set the statement_timeout instead")


def within(
    connection: object,
    *,
    schema: str = "tallymark",
    retention: timedelta | float | None = None,
    create: bool = True,
) -> Store:
    """A store whose changes are part of your own PostgreSQL transaction, and roll back with it.

    `connection` is a psycopg connection, a Django connection, or a SQLAlchemy Session or
    Connection. Each call runs in the transaction that it has at that moment, and a database error
    is raised just as for your own queries. With `create`, the first call creates missing tables.
    """
    span = None if retention is None else f"{milliseconds(retention)}ms"
    settings = (schema, span, flag(create))
    # A bad setting raises where it was given.
    _native.Schema(*settings)
    return _StoreWithin(_native.Store.within(link_to(connection, settings)))


def postgres_sql(schema: str = "tallymark") -> str:
    """The SQL that creates the tables, for a migration."""
    return _native.Schema(schema, None, True).sql()
