"""Finds the public items in rustdoc's JSON, following re-exports from crate to crate."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from project import HERE, TARGET, output

Json = dict[str, Any]
# Where an item is defined: its kind, then its crate, modules and name.
Key = tuple[str, ...]


@dataclass(frozen=True)
class Item:
    crate: Json = field(repr=False)
    id: int

    @property
    def data(self) -> Json:
        return self.crate["index"][str(self.id)]

    @property
    def kind(self) -> str:
        return next(iter(self.data["inner"]))

    @property
    def inner(self) -> Json:
        return self.data["inner"][self.kind]

    @property
    def name(self) -> str:
        return self.data["name"]

    @property
    def is_hidden(self) -> bool:
        return "doc(hidden)" in str(self.data["attrs"])

    def key(self, id: int) -> Key:
        """Of an item that this one mentions."""
        summary = self.crate["paths"][str(id)]
        return (summary["kind"], *summary["path"])

    def visible(self, ids: list[int | None]) -> list["Item"]:
        items = [Item(self.crate, id) for id in ids if str(id) in self.crate["index"]]
        return [it for it in items if not it.is_hidden]


class Crates:
    """A package with some features, and the crates of the workspace that it then depends on."""

    def __init__(self, package: str, features: list[str]) -> None:
        choice = [
            "--locked",
            "--quiet",
            "--features",
            ",".join(f"{package}/{it}" for it in features),
        ]
        tree = output("cargo", "tree", "-p", package, "-e", "normal", "--prefix", "none", *choice)
        names = {it.split()[0] for it in tree.splitlines() if it.startswith("tallymark")}
        packages = [f"--package={name}" for name in sorted(names)]
        output("cargo", "doc", "--no-deps", *packages, *choice, RUSTDOC=str(HERE / "rustdoc-json"))
        self.crates: dict[str, Json] = {
            name: json.loads((TARGET / f"doc/{name}.json").read_text())
            for name in (name.replace("-", "_") for name in names)
        }
        self.items = [
            Item(crate, data["id"])
            for crate in self.crates.values()
            for data in crate["index"].values()
            if data["crate_id"] == 0
        ]
        self.defined = {it.key(it.id): it for it in self.items if str(it.id) in it.crate["paths"]}

    def exports(self, name: str) -> Iterator[tuple[str, Key]]:
        """Every public path of a crate, with the item that it leads to."""
        if name in self.crates:
            yield from self.below(name, ("module", name))

    def below(self, path: str, module: Key) -> Iterator[tuple[str, Key]]:
        for name, key in self.children(self.defined[module]):
            yield f"{path}::{name}", key
            if key[0] == "module" and key in self.defined:
                yield from self.below(f"{path}::{name}", key)

    def children(self, parent: Item) -> Iterator[tuple[str, Key]]:
        for item in parent.visible(parent.inner["variants" if parent.kind == "enum" else "items"]):
            if item.kind != "use":
                yield item.name, item.key(item.id)
            elif item.inner["is_glob"]:
                # A private module has no path, but is in its own crate's index.
                id = item.inner["id"]
                is_local = str(id) in item.crate["index"]
                source = Item(item.crate, id) if is_local else self.defined[item.key(id)]
                yield from self.children(source)
            else:
                key = item.key(item.inner["id"])
                if key not in self.defined or not self.defined[key].is_hidden:
                    yield item.inner["name"], key
