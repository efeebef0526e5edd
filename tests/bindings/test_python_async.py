"""AsyncStore and timeouts. The slow server is a real one, which SIGSTOP keeps from answering."""

import asyncio
import contextlib
import inspect
import os
import signal
import subprocess
import sys
import threading
import time

import pytest
import tallymark
from conftest import BUILD, example, run, with_holds
from tallymark import AsyncStore, OutcomeUnknown, Refused, Store, Unavailable
from tallymark._caller import THREADS

SHORT = 0.05


class Server:
    def __init__(self, process):
        self.process, self.url = process, process.stdout.readline().strip()
        self.store = Store(self.url)

    def stop(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def go_on(self):
        self.process.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.go_on()

    def ends_with(self, state, available, completed=0):
        """Lets it answer, and waits for the hold `order` to reach this state."""
        self.go_on()
        soon(lambda: getattr(self.store.find_hold("order"), "state", None) == state)
        seats = self.store.stock("seats")
        assert (seats.available, seats.completed) == (available, completed)


@contextlib.contextmanager
def serving(port):
    command = [BUILD / "tallymark", "serve", "--port", port, "--log-level", "error"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.kill()


@pytest.fixture
def server():
    with serving("0") as server:
        server.store.init("seats", 10)
        yield server


def soon(is_true):
    deadline = time.monotonic() + 30
    while not is_true():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def in_a_loop(test):
    def run_it(**fixtures):
        asyncio.run(test(**fixtures))

    run_it.__signature__ = inspect.signature(test)
    return run_it


async def connected(url, **options):
    store = AsyncStore(url, **options)
    await store.with_timeout(None).counter("any")
    return store


async def cancelled(work):
    """Cancels it once it has had time to send its call, and gives the error."""
    task = asyncio.ensure_future(work)
    await asyncio.sleep(0.2)
    task.cancel()
    with pytest.raises(asyncio.CancelledError) as error:
        await task
    return error.value


def test_the_manuals_example():
    source, printed = example("python.md", 1)
    assert run(sys.executable, "-c", source) == printed


def test_every_call_has_an_async_twin_with_its_parameters():
    for blocking, twin in [(Store, AsyncStore), (tallymark.Hold, tallymark.AsyncHold)]:
        for name in [name for name in vars(blocking) if not name.startswith("_")]:
            ours, theirs = (inspect.signature(getattr(it, name)) for it in (blocking, twin))
            assert ours.parameters == theirs.parameters, name


@with_holds
@in_a_loop
async def test_racing_blocks_sell_each_seat_once(url):
    store = AsyncStore(url)

    async def buy(at):
        with contextlib.suppress(Refused, ZeroDivisionError):
            async with store.hold(f"order-{at}", {"seats": 1}, ttl=60):
                return 1 / (at % 3) and await store.next("receipt")

    await store.init("seats", 20)
    receipts = sorted(filter(None, await asyncio.gather(*map(buy, range(100)))))
    assert receipts == list(range(1, len(receipts) + 1))
    sold = len(receipts)
    assert sold > 0 and await store.stock("seats") == tallymark.Stock(
        20 - sold, 0, sold, 0, sold == 20
    )
    assert len([it async for it in store.holds(state="completed")]) == sold


@in_a_loop
async def test_holds_transactions_and_listings(home):
    store = AsyncStore(f"sqlite:{home}/store")
    await store.init("seats", 10)
    hold = await store.hold("order", {"seats": 2}, ttl=60, note="web")
    assert await hold.change({"seats": 4}, revision=0) and hold.revision == 1
    assert await hold.extend(600) and await hold.complete_so_far({"seats": 1})
    assert await hold.items() == {"seats": tallymark.HeldItem(4, 1)}
    async with hold:
        pass
    assert (await store.find_hold("order")).state == hold.state == "completed"
    assert await store.find_hold("other") is None

    for first in range(0, 1100, 100):
        async with store.transaction() as batch:
            values = [batch.next(f"c{at:04}") for at in range(first, first + 100)]
        assert batch.changed and values[99].result() == 1
    with pytest.raises(ZeroDivisionError):
        async with store.transaction() as dropped:
            dropped.next("never"), 1 / 0
    assert [it async for it in store.counters()] == [(f"c{at:04}", 1) for at in range(1100)]
    assert [(name, it.completed) async for name, it in store.stocks()] == [("seats", 4)]
    assert len([it async for it in store.journal()]) == 1106
    with pytest.raises(ValueError):
        await AsyncStore("ftp://nowhere").next("c")


@in_a_loop
async def test_the_loop_runs_while_the_server_is_silent(server):
    store = AsyncStore(server.url)
    with server.stopped():
        calls = asyncio.gather(*(store.next("c") for _ in range(200)))
        for _ in range(20):
            await asyncio.sleep(0.005)
        assert not calls.done()
    assert sorted(await calls) == list(range(1, 201))


@in_a_loop
async def test_a_late_change_is_unknown_and_its_key_settles_it(server):
    store, blocking = await connected(server.url, timeout=0.2), server.store.with_timeout(0.2)
    with server.stopped():
        with pytest.raises(OutcomeUnknown, match="within 0.2 s; the change may still be applied"):
            await store.next("a", request_key="a")
        with pytest.raises(OutcomeUnknown, match="may still be applied"):
            blocking.next("b", request_key="b")
        with pytest.raises(OutcomeUnknown), blocking.transaction(request_key="c") as sale:
            sale.next("c")
        with pytest.raises(Unavailable, match="nothing changed"):
            await store.with_timeout(SHORT).stock("seats")
        for read in [lambda: blocking.counter("a"), blocking.counters, blocking.journal_page]:
            with pytest.raises(Unavailable, match="nothing changed"):
                read()
        error = await cancelled(store.with_timeout(None).next("d"))
        assert "may still be applied" in error.__notes__[0]
    soon(lambda: dict(server.store.counters()) == dict.fromkeys("abcd", 1))
    assert [server.store.next(name, request_key=name) for name in "ab"] == [1, 1]


@in_a_loop
async def test_a_change_that_was_still_queued_is_withdrawn(server):
    store = await connected(server.url)
    with server.stopped():
        busy = asyncio.gather(*(store.next("busy") for _ in range(THREADS)))
        await asyncio.sleep(0)
        with pytest.raises(Unavailable, match="nothing changed"):
            await store.with_timeout(SHORT).next("queued")
        assert not hasattr(await cancelled(store.next("queued")), "__notes__")
    await busy
    assert await store.next("queued") == 1


@in_a_loop
async def test_a_change_that_got_no_thread_is_never_applied(home):
    store = AsyncStore(f"sqlite:{home}/store")
    usual = threading.stack_size(2**60)
    try:
        with pytest.raises(Unavailable, match="nothing changed"):
            await store.next("c")
    finally:
        threading.stack_size(usual)
    assert [await store.next("c"), await store.counter("c")] == [1, 1]


@pytest.mark.parametrize("how", ["timeout", "cancellation", "lost reply"])
@in_a_loop
async def test_a_hold_whose_block_never_ran_is_released(server, how):
    url = server.url + ("?timeout=2s" if how == "lost reply" else "")
    store = await connected(url, timeout=0.2 if how == "timeout" else None)

    async def buy():
        async with store.hold("order", {"seats": 2}):
            pytest.fail("the block ran")

    server.stop()
    if how == "cancellation":
        await cancelled(buy())
    else:
        with pytest.raises(OutcomeUnknown):
            await buy()
    server.ends_with("released", available=10)


@pytest.mark.parametrize("url_timeout", ["30s", "1s"])
@in_a_loop
async def test_a_second_click_that_gives_up_leaves_the_first_ones_hold(server, url_timeout):
    store = await connected(f"{server.url}?timeout={url_timeout}", timeout=2)
    with server.store.hold("order", {"seats": 2}):
        with server.stopped(), pytest.raises(OutcomeUnknown):
            async with store.hold("order", {"seats": 2}):
                pytest.fail("the block ran")
        # Waits for all that it still does in the background.
        store._caller.workers._pools[os.getpid()].shutdown()
    server.ends_with("completed", available=8, completed=2)


@in_a_loop
async def test_a_cancelled_block_releases_though_it_is_cancelled_again(server):
    store, entered = await connected(server.url), asyncio.Event()

    async def buy():
        async with store.hold("order", {"seats": 2}):
            entered.set()
            await asyncio.sleep(60)

    task = asyncio.create_task(buy())
    await entered.wait()
    server.stop()
    task.cancel()
    await cancelled(task)
    server.ends_with("released", available=10)


@in_a_loop
async def test_a_finished_block_completes_though_nobody_waits(server):
    store, finished = await connected(server.url), asyncio.Event()

    async def buy():
        async with store.hold("order", {"seats": 2}):
            server.stop()
            finished.set()

    task = asyncio.create_task(buy())
    await finished.wait()
    assert "may still be applied" in (await cancelled(task)).__notes__[0]
    server.ends_with("completed", available=8, completed=2)


@pytest.mark.parametrize("sold", [0, 1])
@in_a_loop
async def test_the_end_of_a_block_does_not_overtake_its_own_late_call(server, sold):
    store = await connected(server.url)
    async with store.hold("order", {"seats": 2}) as hold:
        with server.stopped():
            await cancelled(hold.complete({"seats": 1}) if sold else hold.release())
    server.ends_with("completed" if sold else "released", available=10 - sold, completed=sold)


def test_a_block_whose_release_failed_does_not_complete(server):
    store = Store(f"{server.url}?timeout=2s")
    with contextlib.ExitStack() as servers:
        with store.hold("order", {"seats": 2}) as hold:
            server.process.kill()
            server.process.wait()
            with pytest.raises((OutcomeUnknown, Unavailable)):
                hold.release()
            restarted = servers.enter_context(serving(server.url.rpartition(":")[2]))
        restarted.ends_with("released", available=10)


@in_a_loop
async def test_a_follower_outlasts_the_timeout_and_holds_up_no_call(server):
    store, blocking = await connected(server.url, timeout=3), server.store.with_timeout(3)
    end = server.store.journal_page().end
    follow = store.journal(after=end, follow=True)
    followers = [asyncio.ensure_future(anext(follow))]
    followers += [asyncio.create_task(store.journal_page(after=end, wait=30)) for _ in range(3)]
    assert (await asyncio.to_thread(blocking.journal_page, after=end, wait=3.2)).entries == ()
    await store.with_timeout(None).next("c")
    entry, *pages = await asyncio.gather(*followers)
    assert entry.name == "c" and all(page.entries == (entry,) for page in pages)


def test_a_forked_child_gets_threads_of_its_own(home):
    program = """
import asyncio, os, tallymark
store, blocking = tallymark.AsyncStore("sqlite:db"), tallymark.Store("sqlite:db", timeout=30)
take = lambda: print(asyncio.run(store.next("c")), blocking.next("c"), flush=True)
take()
if os.fork():
    os.wait()
take()
"""
    assert run(sys.executable, "-c", program) == "1 2\n3 4\n5 6\n"


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), True, "1"])
def test_a_bad_timeout_is_refused_where_it_is_given(timeout):
    for kind in (Store, AsyncStore):
        with pytest.raises((TypeError, ValueError)):
            kind("sqlite:db", timeout=timeout)
