"""What the Python package exports. stubtest keeps the native module's stub true."""

from collections.abc import Iterator

import griffe
from griffe import ParameterKind
from listing import line
from project import ROOT

BY_NAME = {ParameterKind.keyword_only, ParameterKind.positional_or_keyword}
BY_POSITION = {ParameterKind.positional_only, ParameterKind.positional_or_keyword}


def lines() -> Iterator[str]:
    folder = ROOT / "adapters/python/python"
    package = griffe.load("tallymark", search_paths=[folder], allow_inspection=False)
    for name in map(str, package.exports):
        yield from facts(f"tallymark.{name}", package[name])


def facts(path: str, item: griffe.Object | griffe.Alias) -> Iterator[str]:
    yield line(path, item.kind.value)
    for label in item.labels & {"async", "classmethod", "staticmethod", "writable"}:
        yield line(path, label)
    if item.is_class:
        yield from (line(path, f"extends {base}") for base in item.bases)
        for name, member in item.all_members.items():
            if member.is_public and not is_internal_constructor(member):
                yield from facts(f"{path}.{name}", member)
    elif item.is_function:
        yield from (line(path, fact) for fact in signature(item))
    elif item.annotation:
        yield line(path, f"is {item.annotation}")
    elif str(item.value).startswith("Literal["):
        yield from (line(path, f"may be {it}") for it in item.value.slice.elements)


def is_internal_constructor(member: griffe.Object | griffe.Alias) -> bool:
    return member.name == "__init__" and "_native." in str(member.signature())


def signature(function: griffe.Function) -> Iterator[str]:
    yield f"returns {function.returns}"
    for position, parameter in enumerate(it for it in function.parameters if it.name != "self"):
        name = parameter.name
        if parameter.kind in BY_NAME:
            yield f"takes {name} by name"
        if parameter.kind in BY_POSITION:
            yield f"takes {name} at {position}"
        yield from (f"takes {name} as {it}" for it in alternatives(parameter.annotation))
        yield f"demands {name}" if parameter.required else f"defaults {name}={parameter.default}"


def alternatives(annotation: str | griffe.Expr | None) -> list[str]:
    """Each type of a union is a fact of its own, so that a parameter may come to accept more."""
    if isinstance(annotation, griffe.ExprBinOp):
        return alternatives(annotation.left) + alternatives(annotation.right)
    return [str(annotation)] if annotation else []
