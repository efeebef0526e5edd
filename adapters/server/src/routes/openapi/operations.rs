//! Which members go together, above all those of each `op` in the core's table.
//!
//! The rules are in `dependentSchemas`, which validators read and generators pass over. So each
//! schema stays one flat object in a client.

use serde_json::{Value, json};
use tallymark_core::table::{Arguments, BadArguments, Verb};

pub(super) fn add_rules(schemas: &mut Value) {
    let since_1970 = json!({"pattern": "^(19[7-9]|[2-9])"});
    let date_or_zone = json!({"properties": {"date": since_1970, "time_zone": {"type": "null"}}});
    schemas["Operation"]["dependentSchemas"] = json!({
        "op": {"anyOf": Vec::from_iter(Verb::ALL.iter().map(|&verb| rule(verb)))},
        "date": date_or_zone,
    });
    schemas["NextNumber"]["dependentSchemas"] = json!({"date": date_or_zone});
    schemas["ChangeHold"]["dependentSchemas"] = json!({"items": keeps_a_unit()});
    schemas["CompleteHold"]["dependentSchemas"] = completion();
    schemas["Transaction"]["dependentSchemas"] =
        json!({"operations": {"properties": {"operations": {"items": in_a_transaction()}}}});
}

fn rule(verb: Verb) -> Value {
    let spec = verb.spec();
    let own = spec.params.iter().map(|param| param.name());
    let members = Vec::from_iter(["op", "name", "key", "note"].into_iter().chain(own));
    let mut rule =
        json!({"properties": {"op": one_of(&[verb])}, "propertyNames": {"enum": members}});
    if let Err(BadArguments::Missing(param)) = verb.with(&Arguments::NONE) {
        rule["required"] = json!([param.name()]);
        rule["properties"][param.name()] = json!({"not": {"type": "null"}});
    }
    match verb {
        Verb::HoldCreate => {
            rule["required"] = json!(["items"]);
            rule["properties"]["items"] = json!({"type": "array", "items": has_units()});
        }
        Verb::HoldChange => rule["dependentSchemas"] = json!({"items": keeps_a_unit()}),
        Verb::HoldComplete => rule["dependentSchemas"] = completion(),
        Verb::NumberNext => rule["properties"]["name"] = super::limits::number_pattern(),
        _ => {}
    }
    rule
}

/// One that ends the hold must complete a unit, and one that keeps it open must give its items.
fn completion() -> Value {
    let keeps_open =
        json!({"properties": {"keep_open": {"const": true}}, "required": ["keep_open"]});
    let has_items = json!({"properties": {"items": {"type": "array"}}, "required": ["items"]});
    json!({
        "items": {"if": keeps_open, "else": keeps_a_unit()},
        "keep_open": {"if": keeps_open, "then": has_items},
    })
}

fn in_a_transaction() -> Value {
    let copies = one_of(&[Verb::KeyGet, Verb::KeyRestore, Verb::HoldRestore]);
    json!({
        "properties": {"key": {"type": "null"}, "op": {"not": copies}},
        "if": {"properties": {"op": one_of(&[Verb::StockReserve, Verb::StockWithdraw])}},
        "then": has_units(),
    })
}

fn keeps_a_unit() -> Value {
    json!({"properties": {"items": {"contains": has_units()}}})
}

fn has_units() -> Value {
    json!({"properties": {"units": {"minimum": 1}}})
}

fn one_of(verbs: &[Verb]) -> Value {
    json!({"enum": Vec::from_iter(verbs.iter().map(|verb| verb.spec().name))})
}
