import getpass
import glob
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import tallymark
from conftest import ROOT, example, free_port, run, with_holds

SCRIPT = r"""<?php
require __DIR__ . '/vendor/autoload.php';
try {
    $ids = new Tallymark\Generator(workerDir: $_GET['folder'] ?? null, requireScope: 'host');
    $store = new Tallymark\Store();
    $made = array_map(fn () => $ids->nextId(), range(1, 300));
    echo json_encode([getmypid(), $store->next('c'), $store->stock('s')->available(), $made]);
} catch (Exception $error) {
    echo json_encode($error::class . ': ' . $error->getMessage());
}
"""


def phpunit(vendor, test, **variables):
    path = ROOT / "tests/bindings/php" / test
    strictly = ["--fail-on-warning", "--fail-on-risky", "--do-not-cache-result"]
    run("phpunit", *strictly, "--bootstrap", vendor, path, env=os.environ | variables)


@pytest.mark.parametrize("page", ["php.md", "guides/from-thread-safe-counters.md"])
def test_the_manuals_examples(home, vendor, page):
    source, printed = example(page)
    (home / "shop.php").write_text(source)
    assert run("php", "shop.php") == printed


def test_the_package(vendor, redis_port):
    phpunit(vendor, "PackageTest.php", REDIS_PORT=str(redis_port))


@with_holds
@pytest.mark.parametrize("test", ["SalesTest.php", "JournalTest.php"])
def test_sales_and_the_journal(vendor, url, test):
    phpunit(vendor, test, TALLYMARK_STORE=url)


def test_an_entry_about_a_device_has_a_text(vendor, lending_url):
    """It comes through the C library's entry."""
    source = r"""require $argv[1];
        foreach ((new Tallymark\Store($argv[2]))->journal()->entries() as $it);
        echo json_encode([$it->op, $it->name, $it->text, $it->value, $it->moved]);"""
    printed = run("php", "-r", source, vendor, lending_url)
    assert json.loads(printed) == ["device_allot", "ferry", "s=2", None, None]


def test_the_processwire_modules_on_a_stand_in(home, vendor, redis_port, serve):
    # This server ignores .htaccess, as nginx does.
    web_port = serve("php", "-q", "-S", "127.0.0.1:PORT", "-t", home)
    phpunit(vendor, "ModulesTest.php", REDIS_PORT=str(redis_port), WEB_PORT=str(web_port))


WITHOUT_COMPOSER = r"""
require_once "ThreadsafeCountersBase.php";
echo ThreadsafeCountersKIND::next('page'), ' ', ThreadsafeCountersKIND::next('page', 2, 40), ' ';
$seats = new ThreadsafeKINDCounter('seats');
$seats->init(100, true);
echo $seats->reserve(5), ' ', $seats->reserve(200, ThreadsafeCountersBase::ALLOW_PARTIAL_XFER);
"""


@pytest.mark.parametrize("folder", ["", "aliases"])
@pytest.mark.parametrize("url", ["file", "redis"], indirect=True)
def test_thread_safe_counters_need_no_composer(monkeypatch, url, folder):
    monkeypatch.setenv("TALLYMARK_STORE", url)
    script = WITHOUT_COMPOSER.replace("KIND", url.split(":")[0].title())
    assert run("php", f"-dinclude_path={ROOT}/adapters/php/{folder}", "-r", script) == "1 42 5 95"


def test_a_script_releases_its_worker_id_when_it_ends(vendor):
    script = r"require 'vendor/autoload.php'; echo Tallymark\Id::next();"
    ran = [subprocess.run(["php", "-r", script], capture_output=True, text=True) for _ in range(3)]
    assert len({int(it.stdout) for it in ran}) == 3
    assert not any("lead the clock" in it.stderr for it in ran)


@pytest.mark.parametrize(
    ("options", "library", "advice"),
    [(["-n"], None, "extension=ffi"), ([], "/nowhere.so", "TALLYMARK_LIBRARY")],
)
def test_what_is_missing_is_named(vendor, monkeypatch, options, library, advice):
    if library:
        monkeypatch.setenv("TALLYMARK_LIBRARY", library)
    script = r"""require 'vendor/autoload.php';
        try { Tallymark\Id::next(); } catch (Tallymark\NotSetUp $it) { echo $it->getMessage(); }"""
    assert advice in run("php", *options, "-r", script)


@pytest.fixture
def fpm(home, vendor, serve):
    """Starts PHP-FPM with these settings, for a user whose home cannot be written."""

    def start(*settings, script=SCRIPT, children=3):
        port = free_port()
        (home / "index.php").write_text(script)
        (home / "fpm.conf").write_text(
            f"[global]\nerror_log = {home}/fpm.log\n[test]\nlisten = 127.0.0.1:{port}\n"
            f"pm = static\npm.max_children = {children}\nuser = {getpass.getuser()}\n"
            "env[HOME] = /proc/www\n"
        )
        program = max(glob.glob("/usr/sbin/php-fpm*"))
        serve(
            program, "-F", "-R", "-y", home / "fpm.conf", *(f"-d{it}" for it in settings), port=port
        )
        parameters = {
            name: os.environ[name] for name in ("PATH", "TALLYMARK_LIBRARY", "TALLYMARK_CLAIM_DIR")
        }
        parameters |= {"REQUEST_METHOD": "GET", "SCRIPT_FILENAME": str(home / "index.php")}
        parameters["TALLYMARK_STORE"] = f"sqlite:{home}/store"

        def fetch(query):
            command = ["cgi-fcgi", "-bind", "-connect", f"127.0.0.1:{port}"]
            reply = run(
                *command, env=parameters | {"QUERY_STRING": query}, stdin=subprocess.DEVNULL
            )
            return json.loads(reply.split("\n\n", 1)[1])

        return fetch

    return start


@pytest.mark.parametrize("preloads", [False, True])
def test_under_fpm_handles_outlive_a_request(home, fpm, preloads):
    preload = home / "vendor/tallymark/tallymark/preload.php"
    preloading = [f"opcache.preload={preload}", f"opcache.preload_user={getpass.getuser()}"]
    fetch = fpm(*(["ffi.enable=preload", *preloading] if preloads else ["ffi.enable=1"]))
    tallymark.Store(f"sqlite:{home}/store").init("s", 5)
    with ThreadPoolExecutor(6) as threads:
        replies = list(threads.map(fetch, [f"folder={home}/workers"] * 90))
    assert all(isinstance(reply, list) for reply in replies), replies
    assert sorted((value, available) for _, value, available, _ in replies) == [
        (it, 5) for it in range(1, 91)
    ]
    assert len({id for *_, ids in replies for id in ids}) == 90 * 300
    # Each process has kept one worker id, and holds it still.
    holders = {(pid, tallymark.decode(ids[0]).worker) for pid, *_, ids in replies}
    assert (
        len(holders) == len({pid for pid, _ in holders}) == len({worker for _, worker in holders})
    )
    with tallymark.Generator(worker_dir=home / "workers") as newcomer:
        assert newcomer.decode(newcomer.next_id()).worker not in {worker for _, worker in holders}

    assert (
        "NotSetUp" in fetch("") and "/proc/www" in fetch("") and "TALLYMARK_WORKER_DIR" in fetch("")
    )
    assert "give an absolute path" in fetch("folder=workers")


COUNTS_ON_REDIS = r"""<?php
require __DIR__ . '/vendor/autoload.php';
ThreadsafeCountersRedis::configure('127.0.0.1', (int) $_GET['port']);
try {
    isset($_GET['resume']) && ThreadsafeCountersRedis::store()->resume();
    $answer = ThreadsafeCountersRedis::next('invoice', 1, $_GET['last_used'] ?? null);
} catch (Tallymark\Suspended $error) {
    $answer = $error->errorCode;
}
echo json_encode([getmypid(), $answer]);
"""


@pytest.mark.parametrize("notices_first", [False, True])
def test_under_fpm_last_used_recovers_from_deleted_keys(fpm, redis_port, notices_first):
    fetch, processes = fpm("ffi.enable=1", script=COUNTS_ON_REDIS, children=1), set()

    def take(query=""):
        process, answer = fetch(f"port={redis_port}&{query}")
        processes.add(process)
        return answer

    assert [take(), take("last_used=40")] == [1, 41]
    for last_used in [41, 43]:
        run("redis-cli", "-p", str(redis_port), "FLUSHALL")
        if notices_first:
            assert take() == "rolled_back"
        for value in [last_used, last_used + 1]:
            assert take(f"last_used={value:06}") == value + 1
    # Nothing says that the other counters are right again, until a resume does.
    assert [take(), take("resume"), take()] == ["rolled_back", 46, 47]
    assert len(processes) == 1


def test_under_fpm_a_missing_ffi_setting_is_named(home, fpm):
    said = fpm("ffi.enable=preload")(f"folder={home}/workers")
    assert "NotSetUp" in said and "ffi.enable=true" in said and "preload.php" in said
