//! Makes each schema one flat object, since generators of clients misread `allOf` and `oneOf`.
//!
//! The schemas are still derived from the types that serde writes, so they cannot drift from the JSON.

use serde_json::{Map, Value, json};

use super::{each_object, reference, referent};

/// The first part of a route's path, the `kind` that it gives, and that kind's part of a schema's name.
const KINDS: [(&str, &str, &str); 5] = [
    ("counters", "counter", "Counter"),
    ("stocks", "stock", "Stock"),
    ("holds", "hold", "Hold"),
    ("numbers", "number", "Number"),
    ("keys", "key", "Key"),
];

/// The server always sends these, although its own client can do without them.
const ALWAYS_SENT: [&str; 6] = ["held", "exhausted", "revision", "due_ms", "expires", "text"];

/// One of the shapes that a schema allows.
#[derive(Clone, Default)]
struct Variant {
    properties: Map<String, Value>,
    required: Vec<Value>,
}

pub(super) fn flatten(paths: &mut Value, schemas: &mut Value) {
    let nested = schemas.clone();
    for (name, schema) in nested.as_object().into_iter().flatten() {
        if schema.get("allOf").or(schema.get("oneOf")).is_some() {
            schemas[name] = merged(&variants(schema, &nested));
            if let Some(description) = schema.get("description") {
                schemas[name]["description"] = description.clone();
            }
        }
    }
    for (part, kind, prefix) in KINDS {
        for name in ["Reply", "Entry"] {
            schemas[format!("{prefix}{name}")] = of_kind(kind, &nested[name], &nested);
        }
        let mut page = nested["Page"].clone();
        page["properties"]["entries"]["items"] = reference(&format!("{prefix}Entry"));
        page["required"] = json!(["entries", "next"]);
        schemas[format!("{prefix}Page")] = page;

        let routes = paths.as_object_mut().into_iter().flatten();
        for (_, route) in routes.filter(|(path, _)| path.split('/').nth(2) == Some(part)) {
            each_object(route, &mut |it| {
                if let Some(name @ ("Reply" | "Entry" | "Page")) = referent(it) {
                    *it = reference(&format!("{prefix}{name}"));
                }
            });
        }
    }
}

fn of_kind(kind: &str, schema: &Value, schemas: &Value) -> Value {
    let mut variants = variants(schema, schemas);
    variants.retain(|it| it.kind() == Some(kind));
    for Variant { properties, required } in &mut variants {
        // Only a `key_get` has it.
        properties.remove("number_date");
        required.retain(|name| !ALWAYS_SENT.iter().any(|it| name == it));
        let sent = ALWAYS_SENT.into_iter().filter(|&name| properties.contains_key(name));
        required.extend(sent.map(Value::from));
        if let Some(text) = properties.get_mut("text") {
            text["type"] = "string".into();
        }
    }
    merged(&variants)
}

fn variants(schema: &Value, schemas: &Value) -> Vec<Variant> {
    if let Some(name) = referent(schema) {
        variants(&schemas[name], schemas)
    } else if let Some(choices) = schema["oneOf"].as_array() {
        choices.iter().flat_map(|it| variants(it, schemas)).collect()
    } else if let Some(parts) = schema["allOf"].as_array() {
        parts.iter().fold(vec![Variant::default()], |so_far, part| {
            let more = variants(part, schemas);
            so_far.iter().flat_map(|it| more.iter().map(|other| it.and(other))).collect()
        })
    } else {
        let properties = schema["properties"].as_object().cloned().unwrap_or_default();
        vec![Variant {
            properties,
            required: schema["required"].as_array().cloned().unwrap_or_default(),
        }]
    }
}

/// An object with the members of every variant. It requires those that all of them have.
fn merged(variants: &[Variant]) -> Value {
    let mut all = variants.iter().rev().fold(Variant::default(), |all, it| all.and(it));
    all.required = variants.first().map(|it| it.required.clone()).unwrap_or_default();
    all.required.retain(|name| variants.iter().all(|it| it.required.contains(name)));
    let mut schema = json!({"type": "object", "properties": all.properties});
    if !all.required.is_empty() {
        schema["required"] = all.required.into();
    }
    let kinds = Vec::from_iter(variants.iter().filter_map(Variant::kind));
    if kinds.len() > 1 {
        schema["properties"]["kind"]["enum"] = kinds.into();
        // Validators read this keyword, and generators pass over it.
        let rule = |it: &Variant| {
            Some(json!({"properties": {"kind": {"enum": [it.kind()?]}}, "required": it.required}))
        };
        schema["dependentSchemas"]["kind"]["anyOf"] = variants.iter().filter_map(rule).collect();
    }
    schema
}

impl Variant {
    fn kind(&self) -> Option<&str> {
        self.properties.get("kind")?["enum"][0].as_str()
    }

    fn and(&self, other: &Self) -> Self {
        let mut both = self.clone();
        both.properties.extend(other.properties.clone());
        both.required.extend(other.required.clone());
        both
    }
}
