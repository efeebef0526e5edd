from __future__ import annotations

import os
from collections.abc import Callable
from types import TracebackType
from typing import Any

from . import _native
from ._caller import Caller
from ._operations import Operations

Answer = tuple[bool, list[Any]]


class _Committing(Operations):
    changed: bool
    """True once the commit has changed something. It stays False for a repeat under its key."""

    def __init__(
        self,
        store: Callable[[], _native.Store],
        request_key: str | None,
        note: str | None,
        caller: Caller,
    ) -> None:
        super().__init__()
        self._store, self._request_key, self._note, self._caller = store, request_key, note, caller
        self._due_in: int | None = None
        self.changed = False

    def _begin(self) -> None:
        self._check_uncommitted()
        self._due_in = os.getpid()

    def _is_due(self, kind: type[BaseException] | None) -> bool:
        # A child that was forked in the block leaves it too, and must not commit a second time.
        return kind is None and self._due_in == os.getpid()

    def _commit_call(self) -> Callable[[], Answer]:
        self._check_uncommitted()
        self._due_in, operations = None, list(self._operations)
        return lambda: self._store().transact(operations, self._request_key, self._note)

    def _take(self, answer: Answer) -> bool:
        self.changed, self._replies[:] = answer
        return self.changed


class Transaction(_Committing):
    """Up to 100 operations that all happen, or none. Nothing is sent until the commit.

    As a context manager it is committed at the end of the block, unless the block raises or has
    called `commit` itself.
    """

    def commit(self) -> bool:
        """Applies it, and gives `changed`. After OutcomeUnknown, repeat it only under a key."""
        return self._take(self._caller.call(self._commit_call(), changes=True))

    def __enter__(self) -> Transaction:  # noqa: PYI034
        self._begin()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._is_due(kind):
            self.commit()


class AsyncTransaction(_Committing):
    """As Transaction, for `async with`. Only the commit is awaited."""

    async def commit(self) -> bool:
        """Applies it, and gives `changed`. After OutcomeUnknown, repeat it only under a key."""
        return self._take(await self._caller.call_async(self._commit_call(), changes=True))

    async def __aenter__(self) -> AsyncTransaction:  # noqa: PYI034
        self._begin()
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._is_due(kind):
            await self.commit()
