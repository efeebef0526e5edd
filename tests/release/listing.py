"""Listings of what is offered, and the comparison of two of them.

Each line is `SUBJECT | FACT`. A fact that begins with `demands` is something that users must
supply or handle: a required argument or trait method, or a variant of an exhaustive enum.
"""

import re
from collections.abc import Iterable

SEPARATOR = " | "
# defmt's derive bounds each field's type. With no type parameter, those bounds are always met.
SETTLED_BOUNDS = re.compile(r"(impl(?:<'l\d+>)? defmt::Format for \S+) where .*?(  \[.*)?$")
STRUCT = re.compile(r"(\S+) \| struct<(.*)>")


def line(subject: str, fact: str) -> str:
    return f"{subject}{SEPARATOR}{fact}"


def subject_of(text: str) -> str:
    return text.partition(SEPARATOR)[0]


def is_demand(text: str) -> bool:
    return text.partition(SEPARATOR)[2].startswith("demands ")


def subjects(lines: Iterable[str]) -> set[str]:
    return set(map(subject_of, lines))


def without_settled_bounds(text: str) -> str:
    return SETTLED_BOUNDS.sub(r"\1\2", text)


def with_numbered_constants(text: str) -> str:
    """Users never see the names of an impl's constants."""
    if f"{SEPARATOR}impl<" in text:
        for at, name in enumerate(re.findall(r"(?:<|, )const (\w+):", text)):
            text = re.sub(rf"\b{name}\b", f"C{at}", text)
    return text


def without_new_defaults(released: set[str], current: set[str]) -> set[str]:
    """The current lines, as seen by a program that leaves a struct's new constants alone."""
    before, now = (
        {it[1]: it[2].split(", ") for it in map(STRUCT.match, lines) if it}
        for lines in (released, current)
    )
    for path, parameters in before.items():
        added = now.get(path, [])[len(parameters) :]
        if added and all(it.startswith("const ") and " = " in it for it in added):
            current = {without_constants(it, path, len(parameters), added) for it in current}
    return current


def without_constants(text: str, path: str, kept: int, added: list[str]) -> str:
    if text.startswith(line(path, "struct<")):
        return text.replace(f", {', '.join(added)}>", ">")
    used = re.search(rf"{path}<([\w, ]+)>", text)
    names = used[1].split(", ")[kept:] if used else []
    shorter = text.replace(f", {', '.join(names)}>", ">")
    for name in names:
        shorter, declared = re.subn(rf", const {name}: \w+", "", shorter)
        # Only a line that holds for every value is sure to hold for the default.
        if not declared or re.search(rf"\b{name}\b", shorter):
            return text
    return shorter


def breaks(released: set[str], current: set[str]) -> list[str]:
    """What was offered and is not now, and what a released subject newly demands."""
    known = subjects(released)
    gone = [f"gone or changed: {it}" for it in released - current if not is_demand(it)]
    demands = [it for it in current - released if is_demand(it) and subject_of(it) in known]
    return sorted(gone) + sorted(f"new demand: {it}" for it in demands)
