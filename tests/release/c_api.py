"""What the C headers declare."""

import re
from collections.abc import Iterator

from listing import line
from project import ROOT, output
from pycparser import CParser, c_ast, c_generator

HEADERS = ["adapters/c/include/tallymark.h", "adapters/c/firmware/include/tallymark_firmware.h"]
# The parser needs to know only that these name types.
STANDARD = ["bool", "size_t", *(f"{u}int{bits}_t" for u in ("", "u") for bits in (8, 16, 32, 64))]


def lines() -> Iterator[str]:
    for header in map(ROOT.joinpath, HEADERS):
        source = re.sub(r"#include .*", "", header.read_text())
        macros = output("cc", "-std=c11", "-E", "-dM", "-", stdin=source)
        for name, value in re.findall(r"#define (TALLYMARK_\S+) (.+)", macros):
            yield line(f"{header.name} {name}", f"= {value}")
        prelude = "".join(f"typedef int {name};" for name in STANDARD)
        text = prelude + output("cc", "-std=c11", "-E", "-P", "-", stdin=source)
        for declaration in CParser().parse(text).ext[len(STANDARD) :]:
            for name, fact in facts(declaration):
                yield line(f"{header.name} {name}", fact)


def facts(declaration: c_ast.Node) -> Iterator[tuple[str, str]]:
    """A struct is one fact, since a new field changes its size. An enum may grow."""
    for node in list(descendants(declaration)):
        if isinstance(node, c_ast.Enum) and node.values:
            for constant in node.values.enumerators:
                yield constant.name, f"= {show(constant.value)} in {declaration.name or node.name}"
            node.values = None
        elif isinstance(node, c_ast.ParamList):
            for part in descendants(node):
                if isinstance(part, c_ast.TypeDecl):
                    part.declname = None
    yield declaration.name or declaration.type.name, show(declaration)


def descendants(node: c_ast.Node) -> Iterator[c_ast.Node]:
    yield node
    for child in node:
        yield from descendants(child)


def show(node: c_ast.Node) -> str:
    return " ".join(c_generator.CGenerator().visit(node).split())
