"""Writes the types in rustdoc's JSON as Rust, with the paths by which users know them."""

import re
from collections.abc import Callable, Iterable

from rust_items import Item, Json, Key


class Syntax:
    def __init__(self, item: Item, path_of: Callable[[Key], str]) -> None:
        self.item, self.path_of = item, path_of

    def type(self, type: Json | str) -> str:
        if isinstance(type, str):
            return "_"
        [(kind, it)] = type.items()
        match kind:
            case "primitive":
                return it
            case "generic":
                return it if it == "Self" else f"${it}"
            case "resolved_path":
                return self.path(it)
            case "tuple":
                return f"({self.types(it)})"
            case "slice":
                return f"[{self.type(it)}]"
            case "array":
                return f"[{self.type(it['type'])}; {it['len']}]"
            case "borrowed_ref":
                return "&" + words(
                    it["lifetime"], it["is_mutable"] and "mut", self.type(it["type"])
                )
            case "raw_pointer":
                return f"*{'mut' if it['is_mutable'] else 'const'} {self.type(it['type'])}"
            case "impl_trait":
                return f"impl {self.bounds(it)}"
            case "dyn_trait":
                traits = sorted(self.path(bound["trait"]) for bound in it["traits"])
                return "dyn " + " + ".join(filter(None, [*traits, it["lifetime"]]))
            case "function_pointer":
                return f"fn{self.signature(it['sig'])}"
            case "qualified_path":
                return f"{self.type(it['self_type'])}::{it['name']}{self.arguments(it['args'])}"
        raise ValueError(f"rustdoc has a new kind of type: {kind}")

    def types(self, types: Iterable[Json]) -> str:
        return ", ".join(map(self.type, types))

    def path(self, path: Json) -> str:
        return self.path_of(self.item.key(path["id"])) + self.arguments(path["args"])

    def arguments(self, arguments: Json | None) -> str:
        if not arguments:
            return ""
        if call := arguments.get("parenthesized"):
            return f"({self.types(call['inputs'])}){self.result(call['output'])}"
        angled = arguments["angle_bracketed"]
        return angle(
            [self.term(it) for it in angled["args"]]
            + [f"{it['name']}{self.binding(it['binding'])}" for it in angled["constraints"]]
        )

    def binding(self, binding: Json) -> str:
        if "equality" in binding:
            return f" = {self.term(binding['equality'])}"
        return f": {self.bounds(binding['constraint'])}"

    def term(self, term: Json) -> str:
        [(kind, it)] = term.items()
        return self.type(it) if kind == "type" else it if kind == "lifetime" else it["expr"]

    def bounds(self, bounds: list[Json]) -> str:
        return " + ".join(sorted(map(self.bound, bounds)))

    def bound(self, bound: Json) -> str:
        if trait := bound.get("trait_bound"):
            return "?" * (trait["modifier"] == "maybe") + self.path(trait["trait"])
        return bound.get("outlives") or f"use{angle([[*it.values()][0] for it in bound['use']])}"

    def result(self, type: Json | None) -> str:
        return f" -> {self.type(type)}" if type else ""

    def signature(self, signature: Json) -> str:
        inputs = (("self: " * (name == "self")) + self.type(it) for name, it in signature["inputs"])
        return f"({', '.join(inputs)}){self.result(signature['output'])}"

    def generic(self, before: str, generics: Json, after: str = "") -> str:
        """Every bound goes in a `where`, so that moving one there is no change."""
        names, bounds = [], []
        for parameter in generics["params"]:
            name, [(kind, it)] = parameter["name"], parameter["kind"].items()
            if kind == "lifetime":
                names.append(name)
                bounds += [f"{name}: {other}" for other in it["outlives"]]
            elif kind == "const":
                names.append(
                    words(f"const {name}: {self.type(it['type'])}", it["default"], by=" = ")
                )
            elif not it["is_synthetic"]:
                names.append(
                    words(f"${name}", it["default"] and self.type(it["default"]), by=" = ")
                )
                bounds += [f"${name}: {self.bound(bound)}" for bound in it["bounds"]]
        for predicate in generics["where_predicates"]:
            if it := predicate.get("lifetime_predicate"):
                bounds += [f"{it['lifetime']}: {other}" for other in it["outlives"]]
            else:
                it = predicate["bound_predicate"]
                bounds += [f"{self.type(it['type'])}: {self.bound(each)}" for each in it["bounds"]]
        return words(before + angle(names) + after, ", ".join(sorted(set(bounds))), by=" where ")


def numbered(text: str) -> str:
    """Numbers the type parameters and lifetimes, whose names are no promise."""
    seen: dict[str, int] = {}

    def number(name: re.Match[str]) -> str:
        return f"{'T' if name[1] else name[0][0] + 'l'}{seen.setdefault(name[0], len(seen))}"

    return re.sub(r"(\$\w+)|'(?!static\b|_\b)\w+", number, text)


def angle(parts: list[str]) -> str:
    return f"<{', '.join(parts)}>" if parts else ""


def words(*parts: str | bool | None, by: str = " ") -> str:
    return by.join(str(part) for part in parts if part)
