"""Each language opens a store on PostgreSQL, and leases worker ids from it."""

import sys

import pytest
import tallymark
from conftest import BUILD, ROOT, compile_c, run

PHP = r"""
require getenv('AUTOLOAD');
echo (new Tallymark\Generator(lease: $argv[1]))->nextId(), ' ';
echo (new Tallymark\Store($argv[1]))->next('invoice');
"""

FORKS = """
import os, sys, tallymark
ids, store = tallymark.Generator(lease=sys.argv[1]), tallymark.Store(sys.argv[1])
def work():
    for _ in range(20):
        os.write(1, b"%d %d\\n" % (ids.next_id(), store.next("invoice")))
work()
children = [pid for _ in range(3) if (pid := os.fork()) or work() or sys.exit()]
work()
failed = any([os.waitpid(pid, 0)[1] for pid in children])
work()
sys.exit(failed)
"""


@pytest.fixture
def pool_url(postgres_url):
    run(BUILD / "tallymark", "postgres", "init", postgres_url, "--workers=700-709")
    return postgres_url


def assert_leased_and_counted(url, id, value):
    assert tallymark.decode(id).worker in range(700, 710)
    assert (int(value), tallymark.Store(url).next("invoice")) == (1, 2)


def test_python(pool_url):
    with tallymark.Generator(lease=pool_url) as ids:
        value = tallymark.Store(pool_url).next("invoice")
        assert_leased_and_counted(pool_url, ids.next_id(), value)


def test_php(pool_url, monkeypatch):
    monkeypatch.setenv("AUTOLOAD", str(ROOT / "adapters/php/autoload.php"))
    assert_leased_and_counted(pool_url, *run("php", "-r", PHP, pool_url).split())


def test_c(pool_url, home):
    program = compile_c(ROOT / "tests/bindings/c/leases.c", home / "leases")
    assert_leased_and_counted(pool_url, *run(program, pool_url).split())


def test_forked_children_repeat_nothing_and_their_parent_goes_on(pool_url):
    lines = [line.split() for line in run(sys.executable, "-c", FORKS, pool_url).splitlines()]
    assert len({id for id, _ in lines}) == 120
    assert sorted(int(value) for _, value in lines) == list(range(1, 121))
