import pytest
from conftest import BUILD, ROOT, WARNINGS, compile_c, example, run, with_holds, without_zoneinfo

VALGRIND = ["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=full"]
# A thread that is still running at the exit counts as possibly lost.
DEFINITE_LEAKS = ["--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"]


@pytest.mark.parametrize("static", [False, True])
def test_the_manuals_example_runs_clean_under_valgrind(home, static):
    source, printed = example("c.md")
    (home / "shop.c").write_text(source)
    assert run(*VALGRIND, compile_c("shop.c", home / "shop", static)) == printed


@with_holds
@pytest.mark.parametrize("program", ["calls", "sales", "journal"])
def test_every_call_and_every_bad_argument(home, url, program):
    calls = compile_c(ROOT / f"tests/bindings/c/{program}.c", home / "calls")
    run(*VALGRIND, *DEFINITE_LEAKS, calls, url)


@pytest.fixture
def credential(home, url):
    """That of a device which is to have 20 of a server's 100 tickets."""
    for command in [
        "stock init tickets 100",
        "device add f -o f.cred",
        "device allot f tickets=20",
    ]:
        run(BUILD / "tallymark", *command.split(), "--store", url)
    return (home / "f.cred").read_text()


@pytest.mark.parametrize("url", ["http"], indirect=True)
def test_a_gateway_borrows_sells_and_returns(home, url, credential):
    source, printed = example("c.md", 1)
    (home / "borrow.c").write_text(source)
    assert run(compile_c("borrow.c", home / "borrow"), url, credential) == printed

    run(BUILD / "tallymark", "device", "allot", "f", "tickets=5", "--store", url)
    gateway = compile_c(ROOT / "tests/bindings/c/gateway.c", home / "gateway")
    run(*VALGRIND, *DEFINITE_LEAKS, gateway, url, credential, BUILD / "tallymark")


def test_time_zones_need_no_zoneinfo(home):
    sales = compile_c(ROOT / "tests/bindings/c/sales.c", home / "sales")
    assert run(*without_zoneinfo, sales, "sqlite:store") == ""


@pytest.mark.parametrize("header", ["include/tallymark.h", "firmware/include/tallymark_firmware.h"])
def test_the_headers_are_also_cpp(header):
    run("g++", *WARNINGS, "-fsyntax-only", "-x", "c++", ROOT / "adapters/c" / header)
