"""Fails if something that was released is gone or changed. Run it as `cargo xtask release`."""

import argparse
import sys
from collections.abc import Callable, Iterable

import c_api
import http_api
import program
import python_api
import rust_api
from listing import (
    breaks,
    subject_of,
    with_numbered_constants,
    without_new_defaults,
    without_settled_bounds,
)
from project import HERE, output

# Each is given the released lines, or none while recording.
KINDS: dict[str, Callable[[set[str]], Iterable[str]]] = {
    "rust": rust_api.lines,
    "c": lambda _: c_api.lines(),
    "python": lambda _: python_api.lines(),
    "php": lambda _: output("php", HERE / "php_api.php").splitlines(),
    "program": lambda _: program.lines(),
    "http": lambda _: http_api.lines(),
}


def record(kind: str) -> None:
    lines = sorted(set(KINDS[kind](set())))
    (HERE / f"recorded/{kind}.txt").write_text("".join(f"{it}\n" for it in lines))
    print(f"{kind}: recorded {len(lines)} lines")


def is_kept(kind: str) -> bool:
    released = set((HERE / f"recorded/{kind}.txt").read_text().splitlines())
    released = set(map(without_settled_bounds, released))
    current = without_new_defaults(released, set(KINDS[kind](released)))
    released, current = (set(map(with_numbered_constants, it)) for it in (released, current))
    found = breaks(released, current)
    changed = {subject_of(it) for it in released - current}
    instead = sorted(f"now: {it}" for it in current - released if subject_of(it) in changed)
    for message in found and found + instead:
        print(f"{kind}: {message}")
    print(f"{kind}: {len(found)} breaks in {len(released)} released lines", flush=True)
    return not found


def main() -> int:
    parser = argparse.ArgumentParser("cargo xtask release", description=__doc__)
    parser.add_argument("--record", action="store_true", help="take this tree for the release")
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    arguments = parser.parse_args()
    kinds = arguments.kinds or list(KINDS)
    if unknown := set(kinds) - set(KINDS):
        parser.error(f"no such kind: {', '.join(unknown)}; choose from {', '.join(KINDS)}")
    if arguments.record:
        for kind in kinds:
            record(kind)
    return 0 if arguments.record or all([is_kept(kind) for kind in kinds]) else 1


if __name__ == "__main__":
    sys.exit(main())
