//! The ids in one line of JSON, as `id --json` and `/v1/ids` write them.

use serde_json::Value;

use super::list::Item;

/// Twitter's API has `id_str` because its `id` is a number, which its readers round.
const MEMBERS: [&str; 3] = ["id_str", "id", "ids"];

/// Whether the line begins an object that is indented over several lines, as `jq` and editors write it.
pub fn opens_an_object(line: &str) -> bool {
    line.trim() == "{"
}

/// `None` if the line is not JSON.
pub fn read(line: &str, member: Option<&str>) -> Option<Vec<Result<Item, String>>> {
    let line = line.trim().trim_end_matches(',');
    match line.starts_with(['{', '[']).then(|| serde_json::from_str(line))? {
        Ok(value) => Some(items(&value, member)),
        Err(why) if line.starts_with("[{") || line.starts_with('{') => {
            let why = why.to_string().replace(" at line 1 column", " at column");
            Some(vec![Err(format!("it is not valid JSON, or not a whole value: {why}"))])
        }
        Err(_) => None,
    }
}

fn items(value: &Value, member: Option<&str>) -> Vec<Result<Item, String>> {
    let object = match value {
        Value::Array(values) => return values.iter().flat_map(|it| items(it, member)).collect(),
        Value::String(text) => return vec![Ok(Item::new(text))],
        Value::Object(object) => object,
        other => return vec![Ok(Item::new(&other.to_string()))],
    };
    let name = member.or_else(|| MEMBERS.into_iter().find(|&name| object.contains_key(name)));
    let Some(ids) = name.and_then(|name| object.get(name)) else {
        let name = member.unwrap_or("id");
        return vec![Err(format!("the object has no member {name:?}; name one with --column"))];
    };
    let mut found = items(ids, None);
    if let ([Ok(item)], Some("id"), true) = (&mut found[..], name, object.contains_key("sequence"))
    {
        item.time = object.get("time").and_then(Value::as_str).map(Into::into);
    }
    found
}
