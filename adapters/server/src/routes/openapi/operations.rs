//! Which members go with each `op`, from the core's table.

use serde_json::{Value, json};
use tallymark_core::table::{Arguments, BadArguments, Verb};

/// `Operation` stays one flat object for generators, which pass over these keywords.
pub(super) fn add_rules(schemas: &mut Value) {
    let date_or_zone = json!({"properties": {"time_zone": {"type": "null"}}});
    schemas["Operation"]["dependentSchemas"] = json!({
        "op": {"anyOf": Vec::from_iter(Verb::ALL.iter().map(|&verb| rule(verb)))},
        "date": date_or_zone,
    });
    schemas["NextNumber"]["dependentSchemas"] = json!({"date": date_or_zone});
}

fn rule(verb: Verb) -> Value {
    let spec = verb.spec();
    let own = spec.params.iter().map(|param| param.name());
    let members = Vec::from_iter(["op", "name", "key", "note"].into_iter().chain(own));
    let mut rule =
        json!({"properties": {"op": {"enum": [spec.name]}}, "propertyNames": {"enum": members}});
    if let Err(BadArguments::Missing(param)) = verb.with(&Arguments::NONE) {
        rule["required"] = json!([param.name()]);
    }
    rule
}
