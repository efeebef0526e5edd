"""A host's signals do not fail a call, and no call kills its host with SIGPIPE."""

import fcntl
import os
import select
import signal
import socket
import sqlite3
import ssl
import struct
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from conftest import ROOT, compile_c, run

over_a_network = pytest.mark.parametrize("url", ["redis", "http"], indirect=True)
with_and_without_tls = pytest.mark.parametrize("tls", [False, True])


class Host:
    """The program in c/signals.c."""

    def __init__(self, url: str, stderr: int | None = None) -> None:
        program = compile_c(ROOT / "tests/bindings/c/signals.c", Path.cwd() / "signals")
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            [program, url], stdin=pipe, stdout=pipe, stderr=stderr, bufsize=0
        )

    def call(self, meanwhile: Callable[[], object] = lambda: None) -> str:
        self.process.stdin.write(b"\n")
        meanwhile()
        assert select.select([self.process.stdout], [], [], 60)[0], "the call never ended"
        return self.process.stdout.readline().decode().strip()


@contextmanager
def hosting(url: str, stderr: int | None = None) -> Iterator[Host]:
    host = Host(url, stderr)
    try:
        yield host
        host.process.stdin.close()
        assert host.process.wait(60) == 0
    finally:
        host.process.kill()


class Relay:
    """A proxy, perhaps with TLS, that keeps replies back while `is_open` is clear."""

    def __init__(self, url: str, tls: bool) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.target, self.context = urlsplit(url).port, certified() if tls else None
        self.is_open, self.is_holding = threading.Event(), threading.Event()
        self.is_open.set()
        self.must_reset, self.has_reset = threading.Event(), threading.Event()
        scheme, options = urlsplit(url).scheme + "s" * tls, "ca=node.pem&" * tls
        self.url = f"{scheme}://127.0.0.1:{self.listener.getsockname()[1]}?{options}timeout="
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        while True:
            client, _ = self.listener.accept()
            threading.Thread(target=self.relay, args=[client], daemon=True).start()

    def relay(self, client: socket.socket) -> None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            if self.context:
                client = self.context.wrap_socket(client, server_side=True)
            while not self.must_reset.is_set():
                for source in select.select([client, server], [], [], 0.01)[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is server and not self.is_open.is_set():
                        self.is_holding.set()
                        self.is_open.wait()
                    (client if source is server else server).sendall(data)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.close()
            self.must_reset.clear()
            self.has_reset.set()


def certified() -> ssl.SSLContext:
    command = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2
        -subj /CN=node -keyout node.key -out node.pem -addext subjectAltName=IP:127.0.0.1
        -addext basicConstraints=critical,CA:FALSE"""
    run(*command.split())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("node.pem", "node.key")
    return context


@pytest.fixture
def closed_pipe() -> Iterator[int]:
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@over_a_network
@with_and_without_tls
def test_an_idle_connection_is_reset(url: str, tls: bool) -> None:
    relay = Relay(url, tls)
    with hosting(relay.url + "30s") as host:
        assert host.call() == "1"
        relay.must_reset.set()
        assert relay.has_reset.wait(60)
        # An HTTP client needs a moment to see it, and is in doubt about a call that comes sooner.
        time.sleep(0.3)
        assert host.call() == "2"


@over_a_network
@with_and_without_tls
def test_a_slow_reply_outlasts_signals_and_a_stop(url: str, tls: bool) -> None:
    relay = Relay(url, tls)
    relay.is_open.clear()
    with hosting(relay.url + "30s") as host:

        def disturb() -> None:
            assert relay.is_holding.wait(60)
            for number in signal.SIGSTOP, signal.SIGCONT:
                host.process.send_signal(number)
                time.sleep(0.1)
            relay.is_open.set()

        assert host.call(disturb) == "1"


@over_a_network
@with_and_without_tls
def test_signals_do_not_put_off_a_timeout(url: str, tls: bool) -> None:
    relay = Relay(url, tls)
    relay.is_open.clear()
    with hosting(relay.url + "500ms") as host:
        error = host.call()
        assert "did not answer in time" in error or "deadline has elapsed" in error


@pytest.mark.parametrize("url", ["file", "sqlite"], indirect=True)
def test_a_wait_for_a_lock_outlasts_signals(home: Path, url: str) -> None:
    with hosting(url) as host:
        assert host.call() == "1"
        if url.startswith("file:"):
            holder = next(home.glob("store/*.counter")).open()
            fcntl.flock(holder, fcntl.LOCK_EX)
        else:
            holder = sqlite3.connect(home / "store", isolation_level=None)
            holder.execute("BEGIN IMMEDIATE")

        def let_go() -> None:
            with closing(holder):
                time.sleep(0.2)

        assert host.call(let_go) == "2"


def test_nobody_reads_the_warnings(monkeypatch: pytest.MonkeyPatch, closed_pipe: int) -> None:
    monkeypatch.setenv("TALLYMARK_WORKER", "0")
    with hosting("file:store", stderr=subprocess.PIPE) as host:
        assert host.call() == "1" and b"warning" in host.process.stderr.readline()
    with hosting("file:store", stderr=closed_pipe) as host:
        assert host.call() == "2"
