from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Generator, Mapping
from datetime import datetime, timedelta
from functools import partial
from types import TracebackType
from typing import Any

from ._arguments import copied
from ._caller import Caller, OrderedCaller
from ._errors import Error, OutcomeUnknown, Refused, Unavailable, failed
from ._holds import HeldItem, Hold, HoldRecord
from ._replies import State

# Before each attempt to release a hold whose block was never entered, in seconds.
UNDO_PAUSES = (0, 1, 2)

Create = Callable[[str | None], Hold]
"""Creates the hold under this request key."""


class AsyncHold:
    """As Hold, with calls that are awaited. They are applied in the order in which they are made.

    `async with` completes it, or releases it if the block raises or is cancelled. Either goes on
    after a timeout or a further cancellation.
    """

    def __init__(self, hold: Hold, caller: OrderedCaller) -> None:
        self._hold, self._caller = hold, caller

    @property
    def key(self) -> str:
        return self._hold.key

    @property
    def state(self) -> State:
        return self._hold.state

    @property
    def expires(self) -> datetime | None:
        return self._hold.expires

    @property
    def revision(self) -> int:
        """How often its items have been changed."""
        return self._hold.revision

    @property
    def changed(self) -> bool:
        """False if the last call was a repeat."""
        return self._hold.changed

    async def change(
        self,
        items: Mapping[str, int],
        *,
        revision: int | None = None,
        request_key: str | None = None,
        note: str | None = None,
    ) -> bool:
        """Gives it exactly these items, or raises Refused and keeps what it had."""
        change = partial(self._hold.change, copied(items), revision=revision)
        return await self._apply(change, request_key, note)

    async def complete(
        self,
        items: Mapping[str, int] | None = None,
        *,
        request_key: str | None = None,
        note: str | None = None,
    ) -> bool:
        """Completes all of it, or these units and releases the rest. Gives `changed`."""
        return await self._apply(partial(self._hold.complete, copied(items)), request_key, note)

    async def complete_so_far(
        self, items: Mapping[str, int], *, request_key: str | None = None, note: str | None = None
    ) -> bool:
        """These totals are completed so far, and the rest stay held. Gives `changed`."""
        complete = partial(self._hold.complete_so_far, copied(items))
        return await self._apply(complete, request_key, note)

    async def release(self, *, request_key: str | None = None, note: str | None = None) -> bool:
        """Gives its units back. Gives `changed`."""
        return await self._apply(self._hold.release, request_key, note)

    async def extend(
        self, ttl: timedelta | float, *, request_key: str | None = None, note: str | None = None
    ) -> bool:
        """Makes it last at least this long from now, in seconds. Gives `changed`."""
        return await self._apply(partial(self._hold.extend, ttl), request_key, note)

    async def record(self) -> HoldRecord:
        """Reads it from the store, with its items, its times and its note."""
        return await self._caller.call_async(self._hold.record, changes=False)

    async def items(self) -> dict[str, HeldItem]:
        """Reads its items from the store."""
        return (await self.record()).items

    async def __aenter__(self) -> AsyncHold:  # noqa: PYI034
        await _Entrance(lambda _: self._hold, None, self._hold).enter(self._caller)
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        leave = partial(self._hold.__exit__, kind, None, None)
        # The block's exception is the one to raise.
        with contextlib.suppress(*([] if kind is None else [Error])):
            await self._caller.call_async(leave, changes=True)

    def __repr__(self) -> str:
        return f"Async{self._hold!r}"

    async def _apply(
        self, method: Callable[..., bool], request_key: str | None, note: str | None
    ) -> bool:
        work = partial(method, request_key=request_key, note=note)
        return await self._caller.call_async(work, changes=True)


class HoldRequest:
    """What AsyncStore.hold gives. Await it for the hold, or use it in `async with`."""

    def __init__(self, create: Create, request_key: str | None, caller: Caller) -> None:
        self._create, self._request_key, self._caller = create, request_key, caller
        self._entered: list[AsyncHold] = []

    def __await__(self) -> Generator[Any, None, AsyncHold]:
        create = partial(self._create, self._request_key)
        hold = yield from self._caller.call_async(create, changes=True).__await__()
        return AsyncHold(hold, OrderedCaller(self._caller))

    async def __aenter__(self) -> AsyncHold:
        caller, entrance = OrderedCaller(self._caller), _Entrance(self._create, self._request_key)
        self._entered.append(AsyncHold(await entrance.enter(caller), caller))
        return self._entered[-1]

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await self._entered.pop().__aexit__(kind, error, traceback)


class _Entrance:
    """One attempt to enter a block. If the block never runs, the hold that was made for it is
    released, but never a hold that another call made under the same key."""

    def __init__(self, create: Create, request_key: str | None, hold: Hold | None = None) -> None:
        self._create, self._hold = create, hold
        # Once a reply is lost, only a key that nobody else has can tell who made the hold.
        self._has_own_key = request_key is None and hold is None
        self._request_key = f"hold-{os.urandom(16).hex()}" if request_key is None else request_key
        self._is_in_doubt = self._is_given_up = self._is_entered = False

    async def enter(self, caller: OrderedCaller) -> Hold:
        try:
            return await caller.call_async(self._enter, changes=True)
        except Refused:
            raise
        except BaseException:
            self._is_given_up = True
            # With no thread for that, the hold runs out its time. The first error is the true one.
            with contextlib.suppress(Unavailable):
                caller.start(self._undo)
            raise

    def _enter(self) -> Hold:
        if self._is_given_up:
            raise Unavailable("nobody waits for the hold any more")
        try:
            hold = self._settled_hold().__enter__()
        except Unavailable as error:
            if self._hold is None:
                raise
            # It was a read that failed, after the store had taken the hold.
            raise failed(f"the hold may still be open: {error}", "outcome_unknown") from error
        self._is_entered = True
        return hold

    def _settled_hold(self) -> Hold:
        """The hold, which knows whether it is new."""
        if self._hold is None:
            try:
                self._hold = self._create(self._request_key)
            except OutcomeUnknown:
                self._is_in_doubt = self._has_own_key
                raise
        if self._has_own_key and not (self._is_entered or self._hold.changed):
            self._hold._is_new = self._hold._store.has_request_key(self._request_key)
        return self._hold

    def _undo(self) -> None:
        if self._hold is None and not self._is_in_doubt:
            return
        for pause in UNDO_PAUSES:
            time.sleep(pause)
            with contextlib.suppress(OutcomeUnknown, Unavailable):
                hold = self._settled_hold()
                if self._is_entered or hold._is_new:
                    hold.release()
                return
