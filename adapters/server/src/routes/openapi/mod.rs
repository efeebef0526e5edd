//! Finishes the OpenAPI document that the handlers' attributes and the types of `wire` begin.

mod digits;
mod flat;
mod limits;
mod operations;

use serde_json::{Map, Value, json};
use tallymark_wire::Problem;
use utoipa::{
    PartialSchema,
    openapi::{
        ContentBuilder, Info, Object, OpenApi, Ref, RefOr, Required, ResponseBuilder, Schema, Type,
        path::{Operation, ParameterBuilder, ParameterIn},
        security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
    },
};

use super::Area;
use crate::response::PROBLEM;

const SCHEMAS: &str = "#/components/schemas/";

pub(super) fn finish(mut document: OpenApi) -> Value {
    add_common_parts(&mut document);
    let mut document = json!(document);
    let (mut paths, mut schemas) =
        (document["paths"].take(), document["components"]["schemas"].take());
    flat::flatten(&mut paths, &mut schemas);
    operations::add_rules(&mut schemas);
    // A hold is created with at least one unit of each item, and may change to none.
    schemas["ItemToHold"] = schemas["Item"].clone();
    for (name, schema) in members(&mut schemas) {
        for (member, schema) in schema.get_mut("properties").into_iter().flat_map(members) {
            limits::narrow(name, member, schema);
        }
    }
    limits::enums().into_iter().for_each(|(name, schema)| schemas[name] = schema);
    for (path, route) in members(&mut paths) {
        members(route).for_each(|(_, operation)| narrow_request(path, operation));
    }
    document["components"]["schemas"] = in_use(&mut paths, &mut schemas).into();
    document["paths"] = paths;
    document
}

fn narrow_request(path: &str, operation: &mut Value) {
    // A body that may be left out is not `required`, which says enough.
    if let Some(body) = operation.pointer_mut("/requestBody/content/application~1json/schema")
        && let Some(name) = body["oneOf"].as_array().and_then(|it| it.iter().find_map(referent))
    {
        *body = reference(name);
    }
    let is_enrolment = operation["operationId"] == "workers_enrol";
    let Some(Value::Array(parameters)) = operation.get_mut("parameters") else { return };
    let is_for_holds =
        |it: &Value| it["in"] == "query" && (it["name"] == "key" || it["name"] == "state");
    parameters.retain(|it| path == "/v1/holds" || !is_for_holds(it));
    for parameter in parameters {
        let [place, name] =
            ["in", "name"].map(|it| parameter[it].as_str().unwrap_or("").to_owned());
        let owner = match path {
            "/v1/journal" if name != "name" => "journal",
            _ if is_enrolment => "enrolment",
            _ => &place,
        };
        limits::narrow(owner, &name, &mut parameter["schema"]);
        if path == "/v1/batch" && name == "Idempotency-Key" {
            parameter["schema"]["maxLength"] = super::batch::LONGEST_KEY.into();
        }
    }
}

/// The schemas that the routes refer to, directly or through others.
fn in_use(paths: &mut Value, schemas: &mut Value) -> Map<String, Value> {
    let (mut used, mut wanted) = (Map::new(), Vec::new());
    each_object(paths, &mut |it| wanted.extend(referent(it).map(String::from)));
    while let Some(name) = wanted.pop() {
        if let Some(mut schema) = schemas.as_object_mut().and_then(|all| all.remove(&name)) {
            each_object(&mut schema, &mut |it| wanted.extend(referent(it).map(String::from)));
            used.insert(name, schema);
        }
    }
    used
}

fn members(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flatten()
}

fn each_object(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    if let Value::Array(items) = value {
        items.iter_mut().for_each(|it| each_object(it, visit));
    } else if value.is_object() {
        visit(value);
        members(value).for_each(|(_, it)| each_object(it, visit));
    }
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("{SCHEMAS}{name}")})
}

fn referent(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.strip_prefix(SCHEMAS)
}

fn add_common_parts(document: &mut OpenApi) {
    document.info = Info::new("Tallymark", "1");
    document.info.description = Some(
        "Numbers that are never handed out twice. Replies may gain members. Ids and counter values \
         are 64-bit integers in strings. The limit of a name, a key or a note counts bytes of UTF-8."
            .into(),
    );
    let components = document.components.get_or_insert_default();
    components
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.schemas.insert("Problem".into(), problem());
    let token = SecurityRequirement::new::<_, _, String>("token", []);
    document.security = Some(vec![token, SecurityRequirement::default()]);

    for (path, item) in &mut document.paths.paths {
        let area = Area::of(path);
        let takes_key = matches!(
            area,
            Area::Counters
                | Area::Stocks
                | Area::Holds
                | Area::Numbers
                | Area::Batch
                | Area::Transactions
        );
        item.get.iter_mut().for_each(|operation| complete_operation(operation, false));
        let changes = [&mut item.put, &mut item.post, &mut item.patch, &mut item.delete];
        for operation in changes.into_iter().flatten() {
            complete_operation(operation, takes_key);
        }
    }
}

fn complete_operation(operation: &mut Operation, takes_key: bool) {
    // A handler's module and name.
    let module = operation.tags.iter().flatten().next().map_or("", |tag| tag.as_str());
    operation.operation_id = operation.operation_id.take().map(|name| format!("{module}_{name}"));
    if let Some(RefOr::T(success)) = operation.responses.responses.get_mut("200") {
        success.description = "Done".into();
    }
    let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let problem = ResponseBuilder::new().description("A problem").content(PROBLEM, content);
    operation.responses.responses.insert("default".into(), problem.into());
    if takes_key {
        let key = ParameterBuilder::new().name("Idempotency-Key").parameter_in(ParameterIn::Header);
        let key = key.description(Some("The request key: the change is applied at most once"));
        let key = key.required(Required::False).schema(Some(Object::with_type(Type::String)));
        operation.parameters.get_or_insert_default().push(key.build().into());
    }
}

/// The codes are examples and not an enumeration, as later releases add to them.
fn problem() -> RefOr<Schema> {
    let mut schema = Problem::schema();
    if let RefOr::T(Schema::Object(problem)) = &mut schema
        && let Some(RefOr::T(Schema::Object(code))) = problem.properties.get_mut("code")
    {
        code.examples = Problem::codes().map(Into::into).collect();
    }
    schema
}
