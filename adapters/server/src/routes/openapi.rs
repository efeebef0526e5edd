//! What every route of the OpenAPI document has in common.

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

pub(super) fn complete(document: &mut OpenApi) {
    document.info = Info::new("Tallymark", "1");
    document.info.description = Some("Numbers that are never handed out twice.".into());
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
