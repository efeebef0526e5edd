"""A suspended store, as Python, PHP and C see it."""

import json
import pickle
from http.client import HTTPConnection

import pytest
from conftest import BUILD, ROOT, compile_c, run, with_holds
from tallymark import Refused, Store, StoreStatus, Suspended

PHP = r"""
require 'vendor/autoload.php';
$store = new Tallymark\Store();
function tried(Closure $call): mixed {
    try { return $call(); } catch (Tallymark\Failure $it) { return [$it::class, $it->errorCode]; }
}
echo json_encode([CALLS]);
"""


@pytest.fixture
def suspend(url, serve):
    """Gives the store a status, through a server on it."""
    if url.startswith("http"):
        port = int(url.rsplit(":", 1)[1])
    else:
        options = ["--store", url, "--port", "PORT", "--log-level", "error"]
        port = serve(BUILD / "tallymark", "serve", *options)

    def ask(method, body=None):
        connection = HTTPConnection("127.0.0.1", port)
        connection.request(method, "/v1/status", body, {"Content-Type": "application/json"})
        return json.load(connection.getresponse())

    def replace(*reasons):
        old = ask("GET")["text"]
        new = "\t".join([*reasons, *filter(None, [old])])
        assert ask("PUT", json.dumps({"old": old, "new": new})) == {"changed": True}

    return replace


def php(*calls):
    tried = ", ".join(f"tried(fn () => {call})" for call in calls)
    return json.loads(run("php", "-r", PHP.replace("CALLS", tried)))


@with_holds
def test_python_repairs_and_resumes(url, suspend):
    store = Store(url)
    assert (store.next("c"), store.status().suspended, store.check_open()) == (1, False, None)
    for reason, code in [("restored", "suspended"), ("rolled_back", "rolled_back")]:
        suspend(reason)
        assert store.status() == StoreStatus((reason,)) and store.status().suspended
        for call in [lambda: store.next("c"), store.check_open]:
            with pytest.raises(Suspended, match="tallymark resume") as refusal:
                call()
            assert pickle.loads(pickle.dumps(refusal.value)).code == code
        store.set_counter("c", 40)
        assert store.next("c", last_used=41) == 42
        assert (store.resume().reasons, store.next("c")) == ((reason,), 43)

    suspend("restored", "moved mark sqlite:new.db")
    with pytest.raises(Suspended, match="new.db"):
        store.next("c", last_used=50)
    with pytest.raises(Refused):
        store.resume()
    with pytest.raises(TypeError):
        store.resume(force="no")
    assert (store.resume(force=True).reasons, store.next("c")) == (("moved", "restored"), 44)


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_php_repairs_and_resumes(url, suspend, vendor, monkeypatch):
    monkeypatch.setenv("TALLYMARK_STORE", url)
    suspend("rolled_back", "importing mark")
    status = {"suspended": True, "reasons": ["rolled_back", "importing"]}
    refusal = ["Tallymark\\Suspended", "rolled_back"]
    calls = ["status()", "next('c')", "checkOpen()", "next('c', 1, 41)", "resume()", "next('c')"]
    assert php(*(f"$store->{it}" for it in calls)) == [status, refusal, refusal, 42, status, 43]

    suspend("restored", "moved mark sqlite:new.db")
    assert php("$store->next('c')", "$store->resume()", "$store->resume(true)") == [
        ["Tallymark\\Suspended", "suspended"],
        ["Tallymark\\Refused", "refused"],
        {"suspended": True, "reasons": ["moved", "restored"]},
    ]
    assert php("$store->status()") == [{"suspended": False, "reasons": []}]


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_c_resumes_and_upgrades(home, url, suspend, released_url):
    suspend("restored", "moved mark sqlite:new.db")
    run(compile_c(ROOT / "tests/bindings/c/suspension.c", home / "suspension"), url, released_url)


def test_python_upgrades(released_url):
    store = Store(released_url)
    assert [store.upgrade(), store.upgrade()] == [True, False]


def test_php_upgrades(released_url, vendor, monkeypatch):
    monkeypatch.setenv("TALLYMARK_STORE", released_url)
    assert php("$store->upgrade()", "$store->upgrade()") == [True, False]
