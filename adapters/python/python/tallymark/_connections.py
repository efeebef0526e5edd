"""Runs the store's statements on the caller's connection, the way that its own queries run.

No driver or framework is imported here: whoever has one of their objects has imported it already.
"""

from __future__ import annotations

import re
import sys
from abc import ABC, abstractmethod
from contextlib import nullcontext
from typing import Any
from weakref import WeakKeyDictionary

from ._errors import InvalidInput
from ._native import Schema

Settings = tuple[str, str | None, bool]
"""The arguments of a Schema."""

# libpq's PGTransactionStatusType.
_IDLE, _IN_TRANSACTION, _IN_ERROR, _UNKNOWN = 0, 2, 3, 4

# A Schema remembers that its tables exist. That is a fact about one database, and a framework's
# connection can move to another, as Django's does in tests. The driver's connection cannot.
_schemas: WeakKeyDictionary[Any, dict[Settings, Schema]] = WeakKeyDictionary()


def link_to(connection: object, settings: Settings) -> Link:
    def is_a(module: str, *names: str) -> bool:
        classes = (getattr(sys.modules.get(module), name, ()) for name in names)
        return isinstance(connection, tuple(classes))

    if is_a("psycopg", "Connection"):
        return Psycopg(connection, settings)
    if is_a("psycopg2.extensions", "connection"):
        return Psycopg2(connection, settings)
    if is_a("django.utils.connection", "ConnectionProxy"):
        return Django(connection, settings)
    if is_a("django.db.backends.base.base", "BaseDatabaseWrapper"):
        return Django(connection, settings)
    if is_a("sqlalchemy.engine", "Connection"):
        return SqlAlchemy(connection, settings)
    if is_a("sqlalchemy.orm", "Session", "scoped_session"):
        return SqlAlchemySession(connection, settings)
    if is_a("sqlalchemy.ext.asyncio", "AsyncSession", "AsyncConnection"):
        raise TypeError(
            "within() cannot await; call it inside run_sync(), on the object that this passes"
        )
    if is_a("psycopg", "AsyncConnection"):
        raise TypeError("within() cannot await; use a psycopg.Connection, in a thread")
    raise TypeError(
        "within() takes a psycopg connection, a Django connection, or a SQLAlchemy Session or "
        f"Connection, not {type(connection).__name__}"
    )


class Link(ABC):
    """What the native module calls. It keeps no state, so it follows a proxy across threads."""

    _remedy = "make it inside `with connection.transaction():`"

    def __init__(self, connection: Any, settings: Settings) -> None:
        self._connection, self._settings = connection, settings

    def schema(self) -> Schema:
        known = _schemas.setdefault(self._driver_connection(), {})
        if self._settings not in known:
            known[self._settings] = Schema(*self._settings)
        return known[self._settings]

    def query(self, statement: str, parameters: list[str]) -> str | None:
        """The first column of the first row. The statement has $1, $2 and so on, in order."""
        row = self._first_row(statement, tuple(parameters) or None)
        value: str | bytes | None = None if row is None else row[0]
        # psycopg leaves text undecoded if the client's encoding is SQL_ASCII.
        return value.decode() if isinstance(value, bytes) else value

    def is_in_transaction(self) -> bool:
        """True only if the next statement is certain to be in one."""
        driver = self._driver_connection()
        return not driver.autocommit or driver.info.transaction_status == _IN_TRANSACTION

    def check_transaction(self) -> None:
        """The store would refuse too, but cannot say how this caller begins a transaction."""
        driver = self._driver_connection()
        if driver.autocommit and driver.info.transaction_status == _IDLE:
            raise InvalidInput(
                "the connection is in autocommit mode, and a change needs a transaction; "
                + self._remedy
            )

    def must_roll_back(self) -> bool:
        return self._driver_connection().info.transaction_status in (_IN_ERROR, _UNKNOWN)

    @abstractmethod
    def _driver_connection(self) -> Any: ...

    @abstractmethod
    def _first_row(self, statement: str, parameters: tuple[str, ...] | None) -> Any: ...


class Psycopg(Link):
    def _driver_connection(self) -> Any:
        return self._connection

    def _first_row(self, statement: str, parameters: tuple[str, ...] | None) -> Any:
        psycopg, connection = sys.modules["psycopg"], self._connection
        # The caller's class of cursor decides whether statements are prepared, as a pooler needs.
        with connection.cursor(row_factory=psycopg.rows.tuple_row) as cursor:
            if not isinstance(cursor, getattr(psycopg, "RawCursor", ())):
                statement = _in_format_style(statement, parameters)
            # In pipeline mode, the end of a nested block waits for the result.
            with connection.pipeline() if connection.pgconn.pipeline_status else nullcontext():
                cursor.execute(statement, parameters)
            return _fetch(cursor)


class Psycopg2(Link):
    def check_transaction(self) -> None:
        """Left to the store: `with connection:` overrides autocommit, and nothing shows that."""

    def _driver_connection(self) -> Any:
        return self._connection

    def _first_row(self, statement: str, parameters: tuple[str, ...] | None) -> Any:
        of_tuples = sys.modules["psycopg2.extensions"].cursor
        with self._connection.cursor(cursor_factory=of_tuples) as cursor:
            cursor.execute(_in_format_style(statement, parameters), parameters)
            return _fetch(cursor)


class Django(Link):
    _remedy = "make it inside `with transaction.atomic():`"

    def must_roll_back(self) -> bool:
        return self._connection.needs_rollback or super().must_roll_back()

    def _driver_connection(self) -> Any:
        if self._connection.vendor != "postgresql":
            raise TypeError(f"within() needs PostgreSQL, not {self._connection.vendor}")
        self._connection.ensure_connection()
        return self._connection.connection

    def _first_row(self, statement: str, parameters: tuple[str, ...] | None) -> Any:
        try:
            with self._connection.cursor() as cursor:
                cursor.execute(_in_format_style(statement, parameters), parameters)
                return _fetch(cursor)
        except BaseException:
            # As Model.save() does. Otherwise a block that caught the error would seem to commit,
            # and run its on_commit() callbacks.
            if self._connection.in_atomic_block:
                self._connection.set_rollback(True)
            raise


class SqlAlchemy(Link):
    _remedy = "use an isolation level other than AUTOCOMMIT"

    def must_roll_back(self) -> bool:
        connection = self._current()
        return connection.closed or connection.invalidated or super().must_roll_back()

    def _current(self) -> Any:
        return self._connection

    def _driver_connection(self) -> Any:
        connection = self._current()
        name, driver = connection.dialect.name, connection.dialect.driver
        if name != "postgresql" or driver not in ("psycopg", "psycopg2"):
            raise TypeError(f"within() needs postgresql+psycopg or psycopg2, not {name}+{driver}")
        return connection.connection.driver_connection

    def _first_row(self, statement: str, parameters: tuple[str, ...] | None) -> Any:
        result = self._current().exec_driver_sql(
            _in_format_style(statement, parameters),
            parameters,
            # A server-side cursor cannot run every kind of statement.
            {"no_parameters": parameters is None, "stream_results": False, "yield_per": None},
        )
        return result.first() if result.returns_rows else None


class SqlAlchemySession(SqlAlchemy):
    def must_roll_back(self) -> bool:
        return not self._connection.is_active or super().must_roll_back()

    def _current(self) -> Any:
        return self._connection.connection()


def _in_format_style(statement: str, parameters: tuple[str, ...] | None) -> str:
    """A driver reads % only in a statement that has parameters."""
    if parameters is None:
        return statement
    return re.sub(r"\$\d+", "%s", statement.replace("%", "%%"))


def _fetch(cursor: Any) -> Any:
    return None if cursor.description is None else cursor.fetchone()
