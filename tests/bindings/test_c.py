import pytest
from conftest import ROOT, WARNINGS, compile_c, example, run, with_holds, without_zoneinfo

VALGRIND = ["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=full"]


@pytest.mark.parametrize("static", [False, True])
def test_the_manuals_example_runs_clean_under_valgrind(home, static):
    source, printed = example("c.md")
    (home / "shop.c").write_text(source)
    assert run(*VALGRIND, compile_c("shop.c", home / "shop", static)) == printed


@with_holds
@pytest.mark.parametrize("program", ["calls", "sales", "journal"])
def test_every_call_and_every_bad_argument(home, url, program):
    calls = compile_c(ROOT / f"tests/bindings/c/{program}.c", home / "calls")
    # A thread that is still running at the exit counts as possibly lost.
    run(*VALGRIND, "--show-leak-kinds=definite", "--errors-for-leak-kinds=definite", calls, url)


def test_time_zones_need_no_zoneinfo(home):
    sales = compile_c(ROOT / "tests/bindings/c/sales.c", home / "sales")
    assert run(*without_zoneinfo, sales, "sqlite:store") == ""


@pytest.mark.parametrize("header", ["include/tallymark.h", "firmware/include/tallymark_firmware.h"])
def test_the_headers_are_also_cpp(header):
    run("g++", *WARNINGS, "-fsyntax-only", "-x", "c++", ROOT / "adapters/c" / header)
