"""Rust, C, Python and PHP at once, on one worker folder, one counter and one stock."""

import subprocess
import sys

import pytest
import tallymark
from conftest import BUILD, ROOT, compile_c, run

PYTHON = """
import tallymark
store = tallymark.Store()
input()
for _ in range(150):
    ids, value = [tallymark.next_id() for _ in range(200)], store.next("invoice")
    moved = store.reserve("seats", 1)
    store.complete("seats", moved)
    print(*ids, value, moved)
"""

PHP = r"""
require 'vendor/autoload.php';
$store = new Tallymark\Store();
fgets(STDIN);
for ($round = 0; $round < 150; $round++) {
    $ids = array_map(fn () => Tallymark\Id::next(), range(1, 200));
    $seats = $store->stock('seats');
    $sold = $seats->complete($seats->reserve(1));
    echo implode(' ', [...$ids, $store->next('invoice'), $sold]), "\n";
}
"""

RUST = """
set -e; read -r
for round in {1..30}; do
    if moved=$("$0" stock reserve seats 1); then "$0" stock complete seats 1; else test $? = 3; fi
    echo $("$0" id -n 1000) "$("$0" counter next invoice)" "$moved"
done
"""


def test_nothing_repeats_and_nothing_is_oversold(home, url, vendor, monkeypatch):
    monkeypatch.setenv("TALLYMARK_STORE", url)
    monkeypatch.setenv("TALLYMARK_REQUIRE_SCOPE", "host")
    store = tallymark.Store()
    store.init("seats", 700)
    commands = 2 * [
        ["bash", "-c", RUST, BUILD / "tallymark"],
        [compile_c(ROOT / "tests/bindings/c/racer.c", home / "racer")],
        [sys.executable, "-c", PYTHON],
        ["php", "-r", PHP],
    ]
    racers = []
    for at, command in enumerate(commands):
        with open(home / f"out-{at}", "w") as output:
            racers.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output))
    for racer in racers:
        racer.stdin.write(b"\n")
        racer.stdin.close()
    assert [racer.wait(timeout=150) for racer in racers] == [0] * 8

    lines = [line.split() for path in home.glob("out-*") for line in path.read_text().splitlines()]
    ids = [id for line in lines for id in line[:-2]]
    assert len(set(ids)) == len(ids) == 240_000
    assert len({tallymark.decode(line[0]).worker for line in lines}) > 1, "they did not overlap"
    assert sorted(int(line[-2]) for line in lines) == list(range(1, 961))
    assert sum(int(line[-1]) for line in lines) == 700
    assert store.stock("seats") == tallymark.Stock(0, 0, 700, 0, True)


def test_each_language_sets_the_clock_policy(vendor, monkeypatch):
    run(BUILD / "tallymark", "id", "--worker=7")
    run(BUILD / "tallymark", "worker", "repair", "7", "--not-before=2099-01-01")
    monkeypatch.setenv("TALLYMARK_WORKER", "7")
    with pytest.raises(tallymark.Error, match="behind"):
        with tallymark.Generator(clock_policy="never-lead") as ids:
            ids.next_id()
    # PHP hands the setting to the C library.
    php = r"""require 'vendor/autoload.php';
        try { (new Tallymark\Generator(clockPolicy: POLICY))->nextId(); echo 'led'; }
        catch (Tallymark\Failure $it) { echo $it->errorCode; }"""
    assert run("php", "-r", php.replace("POLICY", "'never-lead:1s'")) == "clock"
    monkeypatch.setenv("TALLYMARK_CLOCK_POLICY", "never-lead")
    assert run("php", "-r", php.replace("POLICY", "null")) == "clock"
    assert run("php", "-r", php.replace("POLICY", "'lead'")) == "led"
