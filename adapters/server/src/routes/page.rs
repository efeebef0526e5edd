//! The status page. Its files have no data, so they need no token.

use std::sync::Arc;

use axum::{Router, http::header::CONTENT_SECURITY_POLICY, routing::get};

use crate::{response::typed, service::Service};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! modules {
    ($($name:literal)*) => {
        [$((
            concat!("/page/", $name, ".js"),
            "text/javascript; charset=utf-8",
            include_str!(concat!("../../page/", $name, ".js")),
        )),*]
    };
}

pub(super) fn router() -> Router<Arc<Service>> {
    let frame = [
        ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
        ("/page/page.css", "text/css; charset=utf-8", include_str!("../../page/page.css")),
    ];
    let scripts = modules! {
        "api" "chart" "counter" "device" "dom" "explorer" "format" "health" "history" "hold"
        "id" "listing" "main" "panel" "place" "poll" "stock" "views" "widgets" "workers"
    };
    frame.into_iter().chain(scripts).fold(Router::new(), |router, (path, kind, text)| {
        router.route(
            path,
            get(async move || ([(CONTENT_SECURITY_POLICY, POLICY)], typed(kind, text))),
        )
    })
}
