import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from datetime import datetime, timedelta, timezone
from http.client import HTTPConnection

import pytest
import tallymark
from conftest import example, free_port, run, with_holds
from tallymark import Generator, Refused, Store


def test_the_manuals_example():
    source, printed = example("python.md")
    assert run(sys.executable, "-c", source) == printed


def test_ids_rise_and_decode_in_every_form():
    with Generator(worker=7, utc_offset="+08:00") as ids:
        first, batch = ids.next_id(), ids.next_batch(10)
        texts = [ids.next_text(format) for format in ("int", "sid", "short", "base32")]
        numbers = [first, *batch, *(ids.decode(text).id for text in texts)]
        assert numbers == sorted(set(numbers)) and ids.scope == "global"
        assert abs(ids.decode(first).time - datetime.now(timezone.utc)) < timedelta(minutes=1)
    assert ids.scope is None
    assert tallymark.encode(numbers[-3], "sid", utc_offset="+08:00") == texts[1]
    moment = datetime(2018, 10, 10, 20, 19, 24, 211000, timezone.utc)
    assert astuple(tallymark.decode(1050118621198921728, layout="twitter"))[1:] == (moment, 347, 0)


def test_decode_reads_what_people_paste_and_warns():
    tweet = tallymark.decode("https://x.com/someone/status/1567881733600600065?s=20")
    assert (tweet.time.isoformat(), tweet.warnings) == ("2022-09-08T14:25:09.781000+00:00", {})
    assert tallymark.decode(-9223372036854775807, layout="discord").id == 9223372036854775809
    assert list(tallymark.decode("1294030472427830000", layout="twitter").warnings) == ["zeroed"]
    split = "time=41,datacenter=5,worker=5,sequence=12,epoch=1288834974657"
    with Generator(layout=split, worker=354, spread=8) as ids:
        assert ids.decode(ids.next_id()).fields == {"datacenter": 11, "worker": 2}


def test_counters_and_stock(url):
    store = Store(url)
    assert [store.counter("é/.."), store.next("é/.."), store.next("é/..", -3, -10)] == [
        None,
        1,
        -13,
    ]
    store.set_counter("c", 2**63 - 1)
    with pytest.raises(Refused) as refusal:
        store.next("c")
    assert pickle.loads(pickle.dumps(refusal.value)).code == "overflow"
    assert [store.delete_counter("c"), store.delete_counter("c")] == [2**63 - 1, None]

    store.init("s", 1)
    assert store.init("s", 9, reset=True).available == 9
    assert [store.reserve("s", 10), store.reserve("s", 10, partial=True)] == [0, 9]
    store.complete("s", 2), store.release("s", 4), store.restock("s", 5)
    assert store.count_stock("s", 13).available == 10
    assert store.withdraw("s", 2) == 2
    assert [astuple(store.delete_stock("s")), store.stock("s")] == [(8, 3, 2, 0, False), None]


@with_holds
def test_a_block_completes_its_hold_or_releases_it(url):
    store = Store(url, retention=timedelta(hours=1))
    store.init("s", 10)
    with store.hold("paid", {"s": 2}, ttl=60) as hold:
        assert store.stock("s").held == 2 and hold.expires > datetime.now(timezone.utc)
    with pytest.raises(KeyboardInterrupt), store.hold("declined", {"s": 3}):
        raise KeyboardInterrupt
    with store.hold("part", {"s": 4}) as part:
        assert part.complete({"s": 1}) and part.items() == {"s": tallymark.HeldItem(4, 1)}
    with pytest.raises(Refused, match="expired"), store.hold("late", {"s": 1}, ttl=0.01):
        time.sleep(0.05)
    for key, units in [("paid", 2), ("declined", 3), ("late", 1), ("too many", 8)]:
        with pytest.raises(Refused), store.hold(key, {"s": units}):
            pytest.fail("the block ran without its units")
    assert astuple(store.stock("s"))[:3] == (7, 0, 3)
    assert (hold.state, store.find_hold("paid").complete(), store.find_hold("x")) == (
        "completed",
        False,
        None,
    )

    with store.hold("twice", {"s": 1}) as first:
        with pytest.raises(Refused, match="open already"), store.hold("twice", {"s": 1}):
            pytest.fail("a double click ran the block twice")
        assert first.release()
    stale = store.hold("stale", {"s": 1}, ttl=0.01)
    time.sleep(0.05)
    with pytest.raises(Refused, match="expired"), stale:
        pytest.fail("the block ran without its units")

    kept = store.hold("kept", {"s": 1}, ttl=timedelta(minutes=1))
    before = kept.expires
    assert kept.extend(3600) and kept.expires > before and kept.release()
    assert [store.next("c", request_key="once") for _ in range(2)] == [1, 1]


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda store: store.next("")),
        (ValueError, lambda store: store.next("a\0b")),
        (ValueError, lambda store: store.next("\ud800")),
        (ValueError, lambda store: store.next("c", 0)),
        (ValueError, lambda store: store.next("c", 2**63)),
        (ValueError, lambda store: store.reserve("s", -1)),
        (ValueError, lambda store: store.hold("h", {})),
        (ValueError, lambda store: store.hold("h", {"s": 1}, ttl=0)),
        (ValueError, lambda store: store.hold("h", {"s": 1}, ttl=float("nan"))),
        (ValueError, lambda _: Store("ftp://x")),
        (ValueError, lambda _: Generator(worker=1024)),
        (ValueError, lambda _: Generator(worker_dir="")),
        (ValueError, lambda _: tallymark.decode(-1)),
        (ValueError, lambda _: tallymark.decode(2**59, layout="icicle,tick=60s")),
        (ValueError, lambda _: tallymark.decode("1.49347E+14")),
        (ValueError, lambda _: tallymark.encode(1, "hex")),
        (ValueError, lambda store: store.next("c", 2**200)),
        (TypeError, lambda store: store.next(b"c")),
        (TypeError, lambda store: store.set_counter("c", False)),
        (TypeError, lambda store: store.init("s", 5, reset="false")),
        (TypeError, lambda store: store.reserve("s", 5, partial="no")),
        (TypeError, lambda store: store.hold("h", {"s": True})),
        (TypeError, lambda store: store.reserve("s", 1.5)),
        (TypeError, lambda store: store.hold("h", ["s"])),
        (TypeError, lambda store: store.hold("h", {"s": 1}, ttl="10m")),
        (TypeError, lambda _: tallymark.decode(1e18)),
        (TypeError, lambda _: Generator(worker="7")),
        (tallymark.Error, lambda _: Store("file:files").hold("h", {"s": 1})),
        (tallymark.Unavailable, lambda _: Store(f"redis://127.0.0.1:{free_port()}").next("c")),
    ],
)
def test_a_bad_call_raises_the_usual_error(error, call):
    with pytest.raises(error):
        call(Store("sqlite:store"))


def test_other_threads_run_while_a_call_waits(home):
    store = Store("sqlite:store")
    store.next("c")
    # Within one process, two copies of SQLite do not see each other's locks.
    lock = (
        "import sqlite3; db = sqlite3.connect('store'); db.execute('BEGIN IMMEDIATE'); input('\\n')"
    )
    with subprocess.Popen(
        [sys.executable, "-uc", lock], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as locker:
        locker.stdout.readline()
        # Only a thread that runs meanwhile can end the wait.
        threading.Timer(0.2, os.write, [locker.stdin.fileno(), b"\n"]).start()
        assert store.next("c") == 2


def test_threads_share_a_generator():
    with Generator(require_scope="host") as ids, ThreadPoolExecutor(8) as threads:
        taken = threads.map(lambda _: [ids.next_id() for _ in range(20_000)], range(8))
        assert len({id for some in taken for id in some}) == 160_000


FORKS = """
import os, sys, tallymark
ids, store = tallymark.Generator(), tallymark.Store(sys.argv[1])
def work():
    made = [make() for _ in range(3000) for make in (tallymark.next_id, ids.next_id)]
    with open(f"out-{os.getpid()}", "a") as output:
        print(*made, *(store.next("c") for _ in range(20)), file=output)
work()
children = [pid for _ in range(3) if (pid := os.fork()) or work() or sys.exit()]
work()
sys.exit(any(os.waitpid(pid, 0)[1] for pid in children))
"""


def test_forked_children_repeat_nothing(home, url):
    run(sys.executable, "-c", FORKS, url)
    values = [value for path in home.glob("out-*") for value in path.read_text().split()]
    assert len(set(values)) == len(values) == 5 * 6020


def test_a_child_that_leaves_its_parents_block_leaves_the_hold_alone():
    source = """
import os, sys, tallymark
store = tallymark.Store("sqlite:store")
store.init("s", 1)
with store.hold("h", {"s": 1}) as hold:
    os.waitpid(os.fork() or sys.exit(), 0)
print(hold.state)
"""
    assert run(sys.executable, "-c", source) == "completed\n"


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_pool_of_processes_repeats_nothing(home, method):
    (home / "pool.py").write_text(f"""
import multiprocessing, tallymark
def work(_):
    return [tallymark.next_id() for _ in range(5000)]
if __name__ == "__main__":
    ids = work(0)
    with multiprocessing.get_context("{method}").Pool(3) as pool:
        print(len(set(sum(pool.map(work, range(9), 1), ids + work(0)))))
""")
    assert run(sys.executable, "pool.py") == "55000\n"


def test_a_pre_forking_server_repeats_nothing(home, serve):
    (home / "shop.py").write_text("""
import tallymark
store = tallymark.Store("sqlite:store")
tallymark.next_id(), store.next("c")
def application(_, start):
    start("200 OK", [])
    values = [store.next("c"), *(tallymark.next_id() for _ in range(500))]
    return [b"%d " % value for value in values]
""")
    options = ["--preload", "--workers=3", "--max-requests=20", "--bind=127.0.0.1:PORT"]
    port = serve(sys.executable, "-m", "gunicorn", *options, "shop")

    def fetch(_):
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/")
        return connection.getresponse().read().split()

    with ThreadPoolExecutor(6) as threads:
        values = [value for reply in threads.map(fetch, range(120)) for value in reply]
    assert len(set(values)) == len(values) == 120 * 501
