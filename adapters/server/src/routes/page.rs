//! The status page. Its files have no data, so they need no token.

use std::sync::Arc;

use axum::{Router, http::header::CONTENT_SECURITY_POLICY, routing::get};

use crate::{response::typed, service::Service};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const FILES: [(&str, &str, &str); 3] = [
    ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/status.js", "text/javascript; charset=utf-8", include_str!("../../page/status.js")),
    ("/status.css", "text/css; charset=utf-8", include_str!("../../page/status.css")),
];

pub(super) fn router() -> Router<Arc<Service>> {
    FILES.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        router.route(
            path,
            get(async move || ([(CONTENT_SECURITY_POLICY, POLICY)], typed(kind, text))),
        )
    })
}
