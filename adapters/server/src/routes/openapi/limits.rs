//! The values that each member and parameter takes. A name has one meaning throughout the API, so
//! its limits are given once, from the constants that the rules use.

use serde_json::{Value, json};
use tallymark::{
    Format, Hold, HoldState, Layout, MAX_LANES, Name, Stock, SuspendReason, Transaction,
    devices::Device,
};
use tallymark_pool::{LEAST_TOKEN, WorkerUse};

use super::{digits, reference, referent};

const NO_CONTROL: &str = r"^[^\x00-\x1f\x7f-\x9f]*$";
/// Neither a control character nor white space.
const VISIBLE: &str = r"[^\x00-\x20\x7f-\xa0\u1680\u2000-\u200A\u2028\u2029\u202F\u205F\u3000]";
const CURSOR: &str = "[0-9]{1,15}-[0-9a-f]{8}";
const NUMBER_TEXT: &str = r"(\{(YYYY|YY|MM|DD)\}|\{\{|\}\}|[^{}\x00-\x1f\x7f-\x9f])*";

/// Sets that are complete. Error codes and the journal's operations are not, as releases add to them.
pub(super) fn enums() -> [(&'static str, Value); 5] {
    let of = |names: Vec<&str>| json!({"type": "string", "enum": names});
    [
        ("HoldState", of(HoldState::ALL.map(HoldState::name).into())),
        ("IdFormat", of(Format::ALL.iter().map(|it| it.name()).collect())),
        ("OwnerKind", of(vec!["host", "device", "lease"])),
        ("SuspendReason", of(SuspendReason::ALL.iter().map(|it| it.name()).collect())),
        ("WorkerState", of(WorkerUse::ALL.map(WorkerUse::name).into())),
    ]
}

/// `owner` is the name of the member's schema, or the parameter's place: `path`, `query` or `header`.
/// The journal's cursors and an enrolment's serial number have places of their own.
pub(super) fn narrow(owner: &str, member: &str, schema: &mut Value) {
    if let Some(name) = enum_of(owner, member) {
        return refer(schema, name);
    }
    if is_exact(schema) {
        let positive = digits::between(1, i64::MAX.unsigned_abs());
        let zero = if member == "step" { "" } else { "0|" };
        retype(schema, "string");
        schema["pattern"] = format!("^({zero}-?({positive})|{})$", i64::MIN).into();
    }
    // A generator takes int32 for signed, and these are not.
    if schema["format"] == "int32" && !matches!(member, "status" | "item" | "worker") {
        (schema["format"], schema["maximum"]) = ("int64".into(), u32::MAX.into());
    }
    if let Value::Object(limits) = limits(owner, member) {
        limits.into_iter().for_each(|(keyword, value)| schema[keyword] = value);
    }
}

fn enum_of(owner: &str, member: &str) -> Option<&'static str> {
    Some(match (owner, member) {
        ("Worker", "state") => "WorkerState",
        ("Owner", "kind") => "OwnerKind",
        (_, "state") => "HoldState",
        (_, "format" | "could_be") => "IdFormat",
        _ => return None,
    })
}

fn limits(owner: &str, member: &str) -> Value {
    // The rules count bytes, which JSON Schema cannot.
    let text = |least: usize| json!({"minLength": least, "maxLength": Name::MAX_LEN, "pattern": NO_CONTROL});
    let matching = |pattern: &str| json!({"pattern": format!("^({pattern})$")});
    let items = json!({"minItems": 1, "maxItems": Hold::MAX_ITEMS});
    match (owner, member) {
        ("ItemToHold", "units") => json!({"minimum": 1, "maximum": Stock::MAX_UNITS}),
        (_, "units" | "available" | "reserved" | "completed" | "held" | "moved") => {
            json!({"maximum": Stock::MAX_UNITS})
        }
        (_, "ttl_ms" | "retention_ms") => {
            json!({"minimum": 1, "maximum": Hold::MAX_TTL.as_millis() as u64})
        }
        ("Batch", "api_level") => json!({"maximum": tallymark_wire::API_LEVEL}),

        ("CreateHold", "items") => {
            json!({"items": reference("ItemToHold"), "minItems": 1, "maxItems": Hold::MAX_ITEMS})
        }
        ("ChangeHold" | "CompleteHold" | "Operation" | "RestoredHold", "items") => items,
        ("Transaction", "operations") => json!({"minItems": 1, "maxItems": Transaction::MAX_LEN}),
        ("Allot", "levels") => json!({"minItems": 1, "maxItems": Device::MAX_STOCKS}),
        ("WriteOff", "sold") => json!({"maxItems": Device::MAX_STOCKS}),
        ("Renew", "leases") => json!({"maxItems": MAX_LANES}),
        ("Status", "reasons") | ("Resumed", "lifted") => {
            json!({"items": reference("SuspendReason")})
        }

        // An empty `name` in the journal's query is none.
        (_, "note") | ("query", "name") => text(0),
        ("path" | "Item" | "ItemToHold" | "HeldItem" | "Operation", "name" | "key")
        | ("query", "key") => text(1),
        // A device that only has a worker id may have a longer one.
        ("enrolment", "serial") => serial(Name::MAX_LEN),
        ("path" | "AddDevice", "serial") => serial(Device::MAX_SERIAL_LEN),
        ("query", "id") => json!({"minLength": 1}),
        // A preset, or settings. No pattern can add up the bits.
        (_, "layout") => {
            let presets = Vec::from_iter(Layout::PRESETS.iter().map(|(name, _)| *name));
            matching(&format!("{}|[ -~]+=[ -~]+", presets.join("|")))
        }
        // A header cannot carry more, and loses the spaces at its ends.
        ("header", "Idempotency-Key") => {
            json!({"maxLength": Name::MAX_LEN, "pattern": "^[!-~]([ -~]*[!-~])?$"})
        }
        ("header", "Tallymark-Retry-Token") | ("path", "token") => {
            matching(r"[0-9a-f]{32}\.[0-9]{1,19}")
        }
        ("NextNumber", "pattern") => number_pattern(),
        (_, "time_zone") => matching("[A-Za-z][A-Za-z0-9_+-]*(/[A-Za-z0-9_+-]+){0,2}"),
        (_, "date" | "number_date") => json!({"format": "date"}),
        (_, "utc_offset") => matching("Z|UTC|[+-]((0?[0-9]|1[0-7])(:[0-5][0-9])?|18(:00)?)"),
        ("journal", "after" | "before") => matching(&format!("({CURSOR})?")),
        ("RestoreJournal", "after") | ("JournalEntry", "cursor") => matching(CURSOR),
        ("ChangeSettings", "journal") => {
            matching("off|default|forever|[1-9][0-9]{0,14}(ms)?|[1-9][0-9]{0,7}[smhd]")
        }
        ("Acquire", "token") => matching(&digits::between(LEAST_TOKEN, u64::MAX)),
        ("Holding" | "Release", "token") => matching(&digits::between(0, u64::MAX)),
        ("KeyRecord", "fingerprint")
        | ("WriteOff", "incarnation")
        | ("Incarnation", "id")
        | (_, "first_items" | "last_items") => matching("[0-9a-f]{16}"),
        _ => Value::Null,
    }
}

pub(super) fn number_pattern() -> Value {
    let pattern = format!(r"^{NUMBER_TEXT}\{{N(:([1-9]|1[0-9]))?\}}{NUMBER_TEXT}$");
    json!({"maxLength": Name::MAX_LEN, "pattern": pattern})
}

fn serial(longest: usize) -> Value {
    let pattern = format!(r"^{VISIBLE}([^\x00-\x1f\x7f-\x9f]*{VISIBLE})?$");
    json!({"minLength": 1, "maxLength": longest, "pattern": pattern})
}

/// A named string would be a class of its own in most clients.
fn is_exact(schema: &Value) -> bool {
    let choices = schema["oneOf"].as_array().into_iter().flatten();
    choices.chain([schema]).any(|it| referent(it) == Some("Exact"))
}

fn is_nullable(schema: &Value) -> bool {
    schema.get("oneOf").is_some() || schema["type"].is_array()
}

fn retype(schema: &mut Value, name: &str) {
    let kind = if is_nullable(schema) { json!([name, "null"]) } else { name.into() };
    replace(schema, json!({"type": kind}));
}

fn refer(schema: &mut Value, name: &str) {
    let or_null = json!({"oneOf": [{"type": "null"}, reference(name)]});
    replace(schema, if is_nullable(schema) { or_null } else { reference(name) });
}

/// Keeps its description.
fn replace(schema: &mut Value, mut new: Value) {
    let choices = schema["oneOf"].as_array().into_iter().flatten();
    if let Some(description) = choices.chain([&*schema]).find_map(|it| it.get("description")) {
        new["description"] = description.clone();
    }
    *schema = new;
}
