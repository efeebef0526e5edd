"""Real programs for the tests of the bindings. `cargo xtask bindings` builds what they need."""

import os
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

import psycopg
import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["TALLYMARK_TEST_BUILD"])
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
HIDE_ZONEINFO = 'mount -t tmpfs none /usr/share/zoneinfo && exec "$@"'
without_zoneinfo = ["unshare", "-Urm", "sh", "-c", HIDE_ZONEINFO, "sh"]


def run(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, timeout=150, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def example(page, at=0):
    """A program on a page of the manual, and what the page says that it prints."""
    text = (ROOT / "docs" / page).read_text()
    return re.findall(r"```(?:c|python|php)\n(.*?)```\s*```text\n(.*?)```", text, re.S)[at]


def compile_c(source, program, static=False):
    shared = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-ltallymark_c"]
    library = [BUILD / "libtallymark_c.a", "-lpthread", "-ldl", "-lm"] if static else shared
    run(
        "cc", "-std=c99", *WARNINGS, f"-I{ROOT}/adapters/c/include", source, *library, "-o", program
    )
    return program


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("TALLYMARK_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TALLYMARK_CLAIM_DIR", str(tmp_path))
    monkeypatch.setenv("TALLYMARK_LIBRARY", str(BUILD / "libtallymark_c.so"))
    return tmp_path


@pytest.fixture
def serve(home):
    """Starts a program, with a port of its own in place of PORT, and gives that port."""
    running = []

    def start(*command, port=None):
        port = port or free_port()
        words = [str(word).replace("PORT", str(port)) for word in command]
        running.append(subprocess.Popen(words, stdout=subprocess.DEVNULL))
        for _ in range(3000):
            assert running[-1].poll() is None, f"{words} ended"
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return port
            time.sleep(0.01)
        pytest.fail(f"{words} does not listen")

    yield start
    for program in running:
        program.terminate()
        program.wait()


@pytest.fixture
def redis_port(serve):
    return serve("redis-server", "--bind", "127.0.0.1", "--port", "PORT", "--save", "")


@pytest.fixture(scope="session")
def postgres_server():
    command = [BUILD / "tallymark-postgres-rig", "deadlock_timeout = 50ms"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as rig:
        url = rig.stdout.readline().strip()
        assert url, "PostgreSQL did not start"
        # Django copies it for its test database.
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("CREATE DATABASE template1 TEMPLATE postgres")
        yield url


@pytest.fixture
def postgres_url(postgres_server):
    """A database with no tables."""
    with psycopg.connect(postgres_server) as connection:
        connection.execute("DROP SCHEMA IF EXISTS tallymark, public CASCADE; CREATE SCHEMA public")
    return postgres_server


@pytest.fixture(params=["file", "sqlite", "redis", "http"])
def url(request, home, serve):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    if request.param == "redis":
        return f"redis://127.0.0.1:{request.getfixturevalue('redis_port')}"
    if request.param == "http":
        options = ["--port", "PORT", "--log-level", "error"]
        return f"http://127.0.0.1:{serve(BUILD / 'tallymark', 'serve', *options)}"
    return f"{request.param}:{home}/store"


@pytest.fixture
def lending_url(home):
    """A store whose journal ends with the level that the device `ferry` was given."""
    url = f"sqlite:{home}/store"
    for command in ["stock init s 5", "device add ferry -o ferry.cred", "device allot ferry s=2"]:
        run(BUILD / "tallymark", "--store", url, *command.split())
    return url


@pytest.fixture
def released_url(home):
    """A store in the format of the last release."""
    return f"sqlite:{shutil.copy(ROOT / 'tests/samples/store-2.db', home)}"


with_holds = pytest.mark.parametrize("url", ["sqlite", "redis", "http"], indirect=True)


@pytest.fixture
def vendor(home):
    """Installs the PHP package with Composer, as a user would, and gives the autoloader."""
    (home / "composer.json").write_text(
        f"""{{"require": {{"tallymark/tallymark": "*"}}, "minimum-stability": "dev", "repositories":
        [{{"type": "path", "url": "{ROOT}/adapters/php", "options": {{"symlink": false}}}},
         {{"packagist.org": false}}]}}"""
    )
    run("composer", "install", "--no-interaction", "--no-plugins", "--no-scripts", "--quiet")
    return home / "vendor/autoload.php"
