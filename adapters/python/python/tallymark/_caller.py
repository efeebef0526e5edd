"""Runs a store's calls on worker threads, so that their callers can stop waiting for them.

A call that has begun cannot be taken back. It goes on in its thread until the store answers or
the store's own timeout passes.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import timedelta
from typing import Any, TypeVar

from ._errors import failed
from ._times import milliseconds

T = TypeVar("T")

# Calls that are under way together share a commit, so more threads mean fewer commits.
THREADS = 64
MAY_BE_APPLIED = "the change may still be applied, so repeat it only with a request key"


class Workers:
    """Threads that start when they are needed. A forked child gets its own."""

    def __init__(self) -> None:
        self._pools: dict[int, ThreadPoolExecutor] = {}

    def submit(self, work: Callable[[], T]) -> Future[T]:
        pid = os.getpid()
        if pid not in self._pools:
            self._pools.setdefault(pid, ThreadPoolExecutor(THREADS, "tallymark"))
        # The pool queues the work before it starts a thread, and may then fail. Only a future of
        # our own can still take that work back.
        call: Future[T] = Future()
        try:
            self._pools[pid].submit(_run, work, call)
        except RuntimeError as error:
            if call.cancel():
                raise failed(f"{error}; nothing changed", "unavailable") from error
        return call


def _run(work: Callable[[], T], call: Future[T]) -> None:
    if call.set_running_or_notify_cancel():
        try:
            call.set_result(work())
        except BaseException as error:
            call.set_exception(error)


class Caller:
    """Waits for each call for up to `timeout` seconds, and withdraws one that has not begun."""

    def __init__(self, timeout: float | None, workers: Workers) -> None:
        self.timeout, self.workers = timeout, workers

    def start(self, work: Callable[[], T]) -> Future[T]:
        return self.workers.submit(work)

    def call(self, work: Callable[[], T], *, changes: bool) -> T:
        if self.timeout is None:
            return work()
        call = self.start(work)
        try:
            wait([call], self.timeout)
        except BaseException as interruption:
            self._interrupted(call, changes, interruption)
            raise
        return self._result(call, changes)

    async def call_async(self, work: Callable[[], T], *, changes: bool) -> T:
        # Importing it takes longer than all of this package, and most programs never need it.
        import asyncio

        loop = asyncio.get_running_loop()
        ended: asyncio.Future[None] = loop.create_future()

        def wake(_: Future[T]) -> None:
            # The loop may have closed since.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(ended.set_result, None)

        call = self.start(work)
        call.add_done_callback(wake)
        try:
            await asyncio.wait([ended], timeout=self.timeout)
        except BaseException as interruption:
            self._interrupted(call, changes, interruption)
            raise
        return self._result(call, changes)

    def _withdraw(self, call: Future[Any]) -> bool:
        return call.cancel()

    def _result(self, call: Future[T], changes: bool) -> T:
        if call.done():
            return call.result()
        late = f"the store did not answer within {self.timeout:g} s"
        if self._withdraw(call) or not changes:
            raise failed(f"{late}; nothing changed", "unavailable")
        raise failed(f"{late}; {MAY_BE_APPLIED}", "outcome_unknown")

    def _interrupted(self, call: Future[Any], changes: bool, error: BaseException) -> None:
        # asyncio tells a cancellation by its exact class, so it gets a note and not a subclass.
        if not self._withdraw(call) and changes:
            note = f"tallymark: the call was interrupted, and {MAY_BE_APPLIED}"
            vars(error).setdefault("__notes__", []).append(note)


class OrderedCaller(Caller):
    """Runs every call, and each after the one before, even if nobody waits for them any more.

    So a hold's release can neither be lost nor overtake the completion that it follows.
    """

    def __init__(self, like: Caller) -> None:
        super().__init__(like.timeout, like.workers)
        self._last: dict[int, Future[Any]] = {}

    def start(self, work: Callable[[], T]) -> Future[T]:
        # A forked child must not wait for its parent's call.
        earlier = self._last.get(os.getpid())

        def in_turn() -> T:
            wait([earlier] if earlier else [])
            return work()

        call = self._last[os.getpid()] = super().start(in_turn)
        return call

    def _withdraw(self, call: Future[Any]) -> bool:
        return False


def seconds(timeout: timedelta | float | None) -> float | None:
    if timeout is None:
        return None
    if milliseconds(timeout) == 0:
        raise ValueError("a timeout must be at least a millisecond; None means no timeout")
    return min(milliseconds(timeout) / 1000, threading.TIMEOUT_MAX / 2)
