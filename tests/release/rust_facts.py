"""What users can rely on about each kind of Rust item. Each function gives subjects and facts."""

from collections.abc import Callable, Iterator

from rust_items import Item, Json, Key
from rust_syntax import Syntax, words

Facts = Iterator[tuple[str, str]]
# rustdoc shows these, but stable Rust cannot name them.
UNSTABLE_TRAITS = {"Freeze", "StructuralPartialEq", "TrivialClone", "UnsafeUnpin"}


class Describer:
    def __init__(self, path_of: Callable[[Key], str]) -> None:
        self.path_of = path_of

    def item(self, path: str, item: Item, context: str = "") -> Facts:
        """`context` is the `impl` that a method or constant is in."""
        syntax, it = Syntax(item, self.path_of), item.inner
        match item.kind:
            case "function":
                header = it["header"]
                keywords = words(
                    header["is_async"] and "async", header["is_unsafe"] and "unsafe", "fn"
                )
                signature = syntax.signature(it["sig"])
                yield path, context + syntax.generic(keywords, it["generics"], signature)
                if header["is_const"]:
                    yield path, "usable in constants"
            case "constant" | "static" | "assoc_const":
                value = it.get("const", {}).get("value")
                yield path, words(f"{context}const {syntax.type(it['type'])}", value, by=" = ")
            case "type_alias":
                yield path, syntax.generic("type", it["generics"], f" = {syntax.type(it['type'])}")
            case "assoc_type":
                yield path, words("type", syntax.bounds(it["bounds"]), by=": ")
            case "struct":
                yield path, syntax.generic("struct", it["generics"])
                yield from self.fields(path, item)
            case "variant":
                yield path, "variant"
                yield from self.fields(path, item)
            case "enum":
                yield path, syntax.generic("enum", it["generics"])
                yield from self.variants(path, item)
            case "trait":
                keywords = words(it["is_unsafe"] and "unsafe", "trait")
                bounds = it["bounds"] and f": {syntax.bounds(it['bounds'])}"
                yield path, syntax.generic(keywords, it["generics"], bounds or "")
                yield from self.trait_items(path, item)
            case "module" | "macro":
                yield path, item.kind
            case _:
                raise ValueError(f"{path} is a {item.kind}, which this check cannot describe")

    def fields(self, path: str, item: Item) -> Facts:
        shape = item.inner["kind"]
        [(form, it)] = shape.items() if isinstance(shape, dict) else [("unit", [])]
        ids = it["fields"] if isinstance(it, dict) else it
        fields, syntax = item.visible(ids), Syntax(item, self.path_of)
        yield from ((f"{path}.{field.name}", syntax.type(field.inner)) for field in fields)
        has_private = len(fields) < len(ids) or (isinstance(it, dict) and it["has_stripped_fields"])
        if not has_private and is_exhaustive(item):
            names = ", ".join(sorted(field.name for field in fields))
            yield path, "built from exactly " + {"unit": "its name"}.get(form, f"{{{names}}}")

    def variants(self, path: str, item: Item) -> Facts:
        variants = item.visible(item.inner["variants"])
        for variant in variants:
            yield from self.item(f"{path}::{variant.name}", variant)
        if is_exhaustive(item):
            yield path, f"has exactly {', '.join(variant.name for variant in variants)}"

    def trait_items(self, path: str, trait: Item) -> Facts:
        if trait.inner["is_dyn_compatible"]:
            yield path, "usable as dyn"
        for item in (Item(trait.crate, id) for id in trait.inner["items"]):
            if not item.is_hidden:
                yield from self.item(f"{path}::{item.name}", item)
            default = {"function": "has_body", "assoc_type": "type", "assoc_const": "value"}
            if not item.inner[default[item.kind]]:
                yield path, f"demands {item.name}"

    def implementation(self, item: Item) -> Facts:
        syntax, it = Syntax(item, self.path_of), item.inner
        trait: Json | None = it["trait"]
        if it["blanket_impl"] or it["is_negative"]:
            return
        target, members = syntax.type(it["for"]), item.visible(it["items"])
        subject = target.partition("<")[0]
        if not trait:
            header = syntax.generic("impl", it["generics"], f" {target}")
            context = f"{header}: " * (target != subject)
            for member in members:
                for path, fact in self.item(f"{subject}::{member.name}", member, context):
                    yield path, fact.replace("Self", target)
        elif item.key(trait["id"])[-1] not in UNSTABLE_TRAITS:
            header = syntax.generic("impl", it["generics"], f" {syntax.path(trait)} for {target}")
            if not subject.startswith("tallymark"):
                subject = self.path_of(item.key(trait["id"]))
            yield subject, header
            for member in (it for it in members if it.kind == "assoc_type"):
                yield subject, f"{header}: {member.name} = {syntax.type(member.inner['type'])}"


def is_exhaustive(item: Item) -> bool:
    return "non_exhaustive" not in item.data["attrs"]
