"""Prints millions of calls a second: ids in bursts, ids flat out, and UUIDs."""

import statistics
import time
import uuid
from collections.abc import Callable

import tallymark


def rate(make: Callable[[], object], count: int) -> float:
    # Lets a new tick begin.
    time.sleep(0.001)
    started = time.perf_counter()
    values = [make() for _ in range(count)]
    seconds = time.perf_counter() - started
    assert len(set(values)) == count
    return count / seconds / 1e6


WORK = [(tallymark.next_id, 1000), (tallymark.next_id, 100_000), (uuid.uuid4, 1000)]
rounds = [[rate(make, count) for make, count in WORK] for _ in range(41)]
for rates in zip(*rounds, strict=True):
    print(statistics.median(rates))
