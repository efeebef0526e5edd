//! Who may call each route. A route that has no row here cannot be reached.

use axum::{
    http::{HeaderValue, Method, header::ALLOW},
    response::{IntoResponse, Response},
};

use super::{
    Need::{self, Grant},
    Role,
    identity::{BACKUP, PERMANENT_WORKERS},
};
use crate::response::ApiError;

const METRICS: Need = Need::Role(Role::Metrics);
const READ: Need = Need::Role(Role::Read);
const USE: Need = Need::Role(Role::Use);
const WHOLE_STORE: Need = Need::WholeStore;

/// The first row that fits counts. The page's files and the probes need no token, and no row.
const ROUTES: &[(&str, Need)] = &[
    ("POST /v1/id", USE),
    ("POST /v1/ids", USE),
    ("GET /v1/decode", READ),
    // Each operation of these has a need of its own too, in operations.rs.
    ("POST /v1/batch", READ),
    ("POST /v1/transactions", READ),
    ("POST /v1/counters/{name}/next", USE),
    ("GET /v1/counters/{name}", READ),
    ("PUT /v1/counters/{name}", USE),
    ("DELETE /v1/counters/{name}", USE),
    ("POST /v1/numbers/next", USE),
    ("GET /v1/stocks/{name}", READ),
    ("PUT /v1/stocks/{name}", USE),
    ("DELETE /v1/stocks/{name}", USE),
    ("POST /v1/stocks/{name}/reserve", USE),
    ("POST /v1/stocks/{name}/complete", USE),
    ("POST /v1/stocks/{name}/release", USE),
    ("POST /v1/stocks/{name}/restock", USE),
    ("POST /v1/stocks/{name}/withdraw", USE),
    ("POST /v1/stocks/{name}/count", USE),
    ("PUT /v1/holds/{key}", USE),
    ("POST /v1/holds/{key}/change", USE),
    ("POST /v1/holds/{key}/complete", USE),
    ("POST /v1/holds/{key}/release", USE),
    ("POST /v1/holds/{key}/extend", USE),
    // These show only what the caller may see, as in views.rs.
    ("GET /v1/holds/{key}", READ),
    ("GET /v1/batch/{token}", READ),
    ("GET /v1/counters", READ),
    ("GET /v1/stocks", READ),
    ("GET /v1/holds", READ),
    ("GET /v1/keys", READ),
    ("GET /v1/journal", READ),
    ("GET /v1/devices", READ),
    ("GET /v1/devices/{serial}", READ),
    ("GET /v1/health/devices", READ),
    ("GET /v1/workers", READ),
    ("GET /list", READ),
    ("GET /metrics", METRICS),
    // Only the holder of a lease knows its token, which renewing and releasing need.
    ("POST /v1/leases", USE),
    ("POST /v1/leases/renew", USE),
    ("POST /v1/leases/release", USE),
    ("PUT /v1/sid-offset", USE),
    ("POST /v1/expire", USE),
    ("GET /v1/info", READ),
    ("GET /v1/health", READ),
    ("GET /v1/status", READ),
    ("GET /v1/settings", READ),
    ("GET /see", READ),
    ("GET /inc", Grant(PERMANENT_WORKERS)),
    ("GET /sync", Grant(PERMANENT_WORKERS)),
    // A repeat gives out a worker id that a device may be using.
    ("PUT /v1/devices/{serial}", Grant("device_enrol")),
    ("POST /v1/devices", Grant("device_add")),
    ("POST /v1/devices/{serial}/allot", Grant("device_allot")),
    ("POST /v1/devices/{serial}/revoke", Grant("device_revoke")),
    ("POST /v1/devices/{serial}/write-off", Grant("device_write_off")),
    // A report authenticates itself.
    ("POST /v1/devices/sync", Need::Nothing),
    ("GET /v1/snapshot", Grant(BACKUP)),
    ("GET /v1/workers/backup", Grant(BACKUP)),
    ("POST /v1/workers/repair", WHOLE_STORE),
    ("POST /v1/workers/{worker}/retire", WHOLE_STORE),
    ("POST /v1/workers/{worker}/free", WHOLE_STORE),
    ("POST /v1/journal/restore", WHOLE_STORE),
    ("PATCH /v1/settings", WHOLE_STORE),
    ("PUT /v1/status", WHOLE_STORE),
    ("POST /v1/resume", WHOLE_STORE),
    ("POST /v1/upgrade", WHOLE_STORE),
];

pub(crate) fn need_of(method: &Method, path: &str) -> Option<Need> {
    let method = if method == Method::HEAD { "GET" } else { method.as_str() };
    let is_it = |route: &str| {
        let template = route.strip_prefix(method).and_then(|rest| rest.strip_prefix(' '));
        template.is_some_and(|template| fits(template, path))
    };
    ROUTES.iter().find(|(route, _)| is_it(route)).map(|&(_, need)| need)
}

/// The reply to a request that fits no row.
pub(crate) fn no_route(path: &str) -> Response {
    let routes = ROUTES.iter().filter_map(|(route, _)| route.split_once(' '));
    let methods = routes.filter(|(_, template)| fits(template, path));
    let methods = methods.map(|(method, _)| if method == "GET" { "GET,HEAD" } else { method });
    match methods.collect::<Vec<_>>().join(",") {
        none if none.is_empty() => ApiError::no_route().into_response(),
        methods => {
            let allow = HeaderValue::try_from(methods).expect("letters and commas");
            ([(ALLOW, allow)], ApiError::wrong_method()).into_response()
        }
    }
}

pub(super) fn grants() -> impl Iterator<Item = &'static str> {
    ROUTES.iter().filter_map(|(_, need)| need.grant())
}

fn fits(template: &str, path: &str) -> bool {
    let mut given = path.split('/');
    let is_next = |part: &str| {
        given.next().is_some_and(|it| it == part || part.starts_with('{') && !it.is_empty())
    };
    template == path || template.split('/').all(is_next) && given.next().is_none()
}
