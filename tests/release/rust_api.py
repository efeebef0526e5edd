"""The features and items of the public crates.

cargo-semver-checks and cargo-public-api read one crate at a time, and the facade consists of
re-exports. Here an item is known by its public path, so it can move between internal crates.
"""

import json
from collections.abc import Iterator

from listing import is_demand, line, subjects, without_settled_bounds
from project import output
from rust_facts import Describer
from rust_items import Crates, Key
from rust_syntax import numbered

PUBLIC = ["tallymark", "tallymark-server", "tallymark-transfer", "tallymark-conformance"]
# These add no item, and take long to build. `cargo xtask orms` uses what they implement.
ORMS = ["diesel", "sea-orm", "sqlx"]
INTERNAL = "{internal}"


def lines(released: set[str]) -> Iterator[str]:
    metadata = json.loads(output("cargo", "metadata", "--no-deps", "--format-version=1"))
    features = {it["name"]: it["features"] for it in metadata["packages"] if it["name"] in PUBLIC}
    for package, table in features.items():
        for name, implied in table.items():
            yield line(f"{package}/{name}", "feature")
            yield from (
                line(f"{package}/{name}", f"turns on {it}") for it in implied if it in table
            )

    everything = [it for it in features["tallymark"] if it not in ORMS]
    builds = [("tallymark", "no feature", [])]
    builds += [("tallymark", name, [name]) for name in sorted(everything, key="std".__ne__)]
    builds += [("tallymark", "all features", everything)]
    builds += [(package, package.removeprefix("tallymark-"), []) for package in PUBLIC[1:]]
    # A crate that the release lacked has promised nothing yet, so it is listed only for recording.
    crates = {subject.partition("::")[0] for subject in subjects(released)}
    builds = [it for it in builds if it[0].replace("-", "_") in crates or not released]
    seen: set[str] = set()
    for package, label, chosen in builds:
        for text in items(Crates(package, chosen), subjects(released)):
            # An item is listed with the first build that has it, and may later be in more.
            labelled = text if is_demand(text) else f"{text}  [{label}]"
            if text not in seen or labelled in released:
                yield labelled
            seen.add(text)


def items(crates: Crates, released: set[str]) -> Iterator[str]:
    exports = [it for name in PUBLIC for it in crates.exports(name.replace("-", "_"))]
    # Signatures keep the released paths, though an item gains another or becomes public.
    known = [(path, key) for path, key in exports if path in released or not released]
    paths = {key: path for path, key in sorted(known, key=lambda it: (-len(it[0]), it[0]))}

    def path_of(key: Key) -> str:
        _, crate, *rest = key
        if crate in crates.crates:
            return paths.get(key, INTERNAL)
        # The standard library moves items between its crates and its private modules.
        is_standard = crate in ("core", "alloc", "std")
        return "::".join(["std", rest[0], rest[-1]] if is_standard else [crate, *rest[-1:]])

    describer = Describer(path_of)
    for path, key in exports:
        if key not in crates.defined:
            yield line(path, f"is {path_of(key)}")
            continue
        if paths.get(key, path) != path:
            yield line(path, f"is {paths[key]}")
        yield from (
            line(it, numbered(fact)) for it, fact in describer.item(path, crates.defined[key])
        )
    for item in crates.items:
        if item.kind == "impl" and not item.is_hidden:
            for subject, described in describer.implementation(item):
                fact = without_settled_bounds(numbered(described))
                is_internal = INTERNAL in subject or (item.inner["trait"] and INTERNAL in fact)
                if not is_internal:
                    yield line(subject, fact)
