"""Follows the manual's steps outside the checkout. `cargo xtask dist` makes what they need."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DIST = Path(os.environ["TALLYMARK_TEST_DIST"])
IS_REHEARSAL = "TALLYMARK_TEST_REHEARSAL" in os.environ
ID = r"\d{18,19}\n"

only_in_dist = pytest.mark.skipif(IS_REHEARSAL, reason="a rehearsal builds this by another route")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def bash(script):
    ran = subprocess.run(["bash", "-eo", "pipefail", "-c", script], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def build(script):
    """A rehearsal takes the dev profile, whose dependencies the other checks have built."""
    if IS_REHEARSAL:
        script = script.replace(" --release", "").replace("cargo install", "cargo install --debug")
    return bash(script)


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """The project's files as they are, in a repository of their own."""
    folder = tmp_path_factory.mktemp("clone")
    listed = bash(f"git -C '{ROOT}' ls-files -z --cached --others --exclude-standard")
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    commit = "git -c user.name=test -c user.email= -c commit.gpgsign=false commit -qm All"
    bash(f"cd '{folder}' && git init -q && git add . && {commit}")
    return folder


@pytest.fixture(autouse=True)
def here(tmp_path, clone, monkeypatch):
    """Has `tallymark` and `dist`. Programs are installed into it, and keep their state in it."""
    for name in [name for name in os.environ if name.startswith("TALLYMARK_")]:
        monkeypatch.delenv(name)
    for name in ["TALLYMARK_WORKER_DIR", "TALLYMARK_CLAIM_DIR", "XDG_DATA_HOME", "COMPOSER_HOME"]:
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    monkeypatch.setenv("CARGO_INSTALL_ROOT", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    bash(f"git clone -q '{clone}' tallymark && cp -r '{DIST}' dist")
    return tmp_path


@pytest.fixture
def redis_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    redis = subprocess.Popen(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""])
    while subprocess.run(["redis-cli", "-p", port, "ping"]).returncode != 0:
        assert redis.poll() is None
        time.sleep(0.05)
    yield port
    redis.kill()
    redis.wait()


@pytest.fixture
def for_boards(monkeypatch):
    """Firmware keeps its own profile, and may need its standard library built."""

    def apply():
        for name, value in list(os.environ.items()):
            if re.match("CARGO_(PROFILE_|TARGET_DIR|BUILD_BUILD_DIR)|RUSTFLAGS", name):
                monkeypatch.delenv(name)
            elif name.startswith("FOR_BOARDS_"):
                monkeypatch.setenv(name.removeprefix("FOR_BOARDS_"), value)

    return apply


def assert_works(here):
    assert shutil.which("tallymark") == str(here / "bin/tallymark")
    script = "tallymark stock init s 3; tallymark hold create h s=2; tallymark counter next n"
    assert bash(script) == "open\n1\n"
    bash("tallymark device add ferry-1 -o ferry.cred; tallymark backup shop.backup")
    restored = "export TALLYMARK_STORE=sqlite:restored.db; tallymark restore shop.backup"
    assert "ferry-1" in bash(f"{restored} > /dev/null; tallymark device list")
    assert "CREATE TABLE" in bash("tallymark postgres sql")


def write_example(page, language, name):
    """Saves a page's program, and gives what the page says that it prints."""
    Path(name).write_text(blocks(page, language)[0])
    return blocks(page, "text")[0]


def test_the_readmes_first_command_in_a_clone():
    first, shown = blocks("README.md", "console")[0].removeprefix("$ ").split("\n", 1)
    assert re.fullmatch(re.sub(r"\d+", r"\\d+", shown), build(f"cd tallymark; {first}"))


@only_in_dist
def test_the_program_from_a_clone(here):
    install = re.search("`(cargo install .*?)`", (ROOT / "README.md").read_text())[1]
    build(f"cd tallymark; {install}")
    assert_works(here)


@only_in_dist
def test_the_program_from_git(here):
    assert re.fullmatch(ID, build(blocks("docs/install.md", "sh")[0]))
    assert_works(here)


def test_the_program_from_the_packaged_crates_and_then_the_firmware_guide(here, for_boards):
    out_of_reach = Path("tallymark").rename("away")
    assert re.fullmatch(ID, build(blocks("docs/install.md", "sh")[2]))
    assert_works(here)
    crates = [folder for folder in Path("dist/crates").iterdir() if folder.is_dir()]
    manifests = [ROOT / "Cargo.toml", ROOT / "core/Cargo.toml"]
    manifests += ROOT.glob("adapters/**/Cargo.toml")
    expected = {re.search('name = "(.*)"', manifest.read_text())[1] for manifest in manifests}
    assert {folder.name.rpartition("-")[0] for folder in crates} == expected
    assert all("MIT License" in (folder / "LICENSE-MIT").read_text() for folder in crates)

    out_of_reach.rename("tallymark")
    for_boards()
    copy, image, _needs_a_board, emulate = blocks("docs/guides/device.md", "sh")
    assert '"flash", "rtc"' in bash(f"{copy}{image}cat Cargo.toml")
    for chip in ["esp32c3", "rp2040", "stm32l476"]:
        example = (ROOT / f"examples/hals/{chip}/src/main.rs").read_text()
        assert "worker=77" in bash(re.search(r"tallymark flash image[^&`]*", example)[0])
    [made] = re.findall(r"id=(\d+)", bash(emulate))
    assert json.loads(bash(f"tallymark decode --json {made}"))["worker"] == 77


@only_in_dist
def test_a_new_project_on_the_library(redis_port):
    bash(blocks("docs/install.md", "sh")[1])
    source = blocks("docs/install.md", "rust,no_run")[0]
    Path("shop/src/main.rs").write_text(source.replace("6379", redis_port))
    printed = build("cd shop; cargo run -q --release; cargo run -q --release")
    assert re.fullmatch(r"order \d+, visitor 1\norder \d+, visitor 2\n", printed)


@pytest.mark.parametrize("source", ["git", pytest.param("packages", marks=only_in_dist)])
def test_the_other_crates_and_features(here, source):
    manifest = (ROOT / "Cargo.toml").read_text()
    if source == "git":
        cargo, origin = "cargo", f'git = "file://{here}/tallymark"'
    else:
        shutil.rmtree("tallymark")
        bash('for crate in dist/crates/*.crate; do tar -xzf "$crate" -C dist/crates; done')
        cargo = f"cargo --config '{here}/dist/crates/patch.toml'"
        origin = re.search("^version = .*", manifest, re.M)[0]

    def project(name, features, others):
        bash(f"cargo new --lib {name}")
        lines = [f"tallymark = {{ {origin}, features = {json.dumps(features)} }}"]
        lines += [f"tallymark-{other} = {{ {origin} }}" for other in others]
        with Path(name, "Cargo.toml").open("a") as file:
            print(*lines, 'serde_json = "1"', sep="\n", file=file)
        # With the project's versions, a rehearsal finds most dependencies built.
        shutil.copy(ROOT / "Cargo.lock", name)

    project("some", ["flash", "lending", "rtc", "serde", "std"], ["conformance", "transfer"])
    shutil.copy(Path(__file__).with_name("crates.rs"), "some/src/lib.rs")
    assert re.search(r"ok\. [1-9]\d* passed", bash(f"cd some; {cargo} test -q --lib"))

    table = manifest.partition("[features]")[2].partition("\n[")[0]
    project("every", re.findall(r"^(\S+) =", table, re.M), ["conformance", "server", "transfer"])
    bash(f"cd every; {cargo} update -q --workspace")
    locked = set(re.findall('^name = "(.*)"', Path("every/Cargo.lock").read_text(), re.M))
    assert {"diesel", "sea-orm", "sqlx", "tallymark-postgres", "tokio-rustls"} <= locked
    # A rehearsal leaves these slow builds to `orms` and `bindings`, which use the checkout.
    if not IS_REHEARSAL:
        bash(f"cd every; {cargo} check -q")
        c_library = "tallymark/adapters/c" if source == "git" else "dist/crates/tallymark-c-[0-9]*/"
        bash(f"cd {c_library}; {cargo} check -q")


def test_the_wheel_in_a_fresh_environment():
    printed = write_example("docs/python.md", "python", "shop.py")
    assert bash(blocks("docs/python.md", "sh")[0] + "python shop.py").endswith(printed)
    [wheel] = DIST.glob("*.whl")
    names = {Path(name).name for name in zipfile.ZipFile(wheel).namelist()}
    assert {"py.typed", "LICENSE-MIT", "LICENSE-APACHE"} <= names


def test_the_c_archive():
    printed = write_example("docs/c.md", "c", "shop.c")
    assert bash(blocks("docs/c.md", "sh")[0] + "./shop") == printed


def test_c_firmware_with_cmake_and_without(for_boards):
    for_boards()
    with_cmake, with_cargo = blocks("docs/c-firmware.md", "sh")
    assert re.search(f"^id={ID}", bash(f"exec 2>&1\n{with_cmake}"), re.M)
    # What the first build compiled serves the second.
    built = Path("tallymark/examples/c-firmware/build/tallymark/cargo")
    built.rename("tallymark/adapters/c/firmware/target")
    assert "tallymark_fw_next_id" in bash(with_cargo + "nm target/*/release/*.a")


def test_the_php_archive():
    printed = write_example("docs/php.md", "php", "shop.php")
    Path("composer.json").write_text('{"repositories": {"packagist.org": false}}')
    quietly = "export COMPOSER_NO_INTERACTION=1\n"
    assert bash(quietly + blocks("docs/php.md", "sh")[0] + "php shop.php").endswith(printed)
    assert len(list(Path("vendor/tallymark/tallymark/processwire").iterdir())) == 2
