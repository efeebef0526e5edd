"""Listings of what is offered, and the comparison of two of them.

Each line is `SUBJECT | FACT`. A fact that begins with `demands` is something that users must
supply or handle: a required argument or trait method, or a variant of an exhaustive enum.
"""

import re
from collections.abc import Iterable

SEPARATOR = " | "
# defmt's derive bounds each field's type. With no type parameter, those bounds are always met.
SETTLED_BOUNDS = re.compile(r"(impl(?:<'l\d+>)? defmt::Format for \S+) where .*?(  \[.*)?$")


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


def breaks(released: set[str], current: set[str]) -> list[str]:
    """What was offered and is not now, and what a released subject newly demands."""
    known = subjects(released)
    gone = [f"gone or changed: {it}" for it in released - current if not is_demand(it)]
    demands = [it for it in current - released if is_demand(it) and subject_of(it) in known]
    return sorted(gone) + sorted(f"new demand: {it}" for it in demands)
