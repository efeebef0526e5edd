//! Takes each request through authorization to its route, and counts and logs it.

use std::{
    net::IpAddr,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use arc_swap::ArcSwap;
use axum::{
    Router,
    http::{HeaderValue, Method, Request, Uri, header},
    response::{IntoResponse, Response},
};
use hyper::body::{Body, Incoming};
use tallymark::Format;
use tower_service::Service as _;

use crate::{
    access::{self, Identity, Need},
    auth::Auth,
    response::ApiError,
    routes::{self, Area},
    service::Service,
};

pub(crate) struct Dispatcher {
    pub auth: Arc<ArcSwap<Auth>>,
    pub service: Arc<Service>,
    router: Router,
}

/// Where a request goes once it is let in.
enum Destination {
    /// The commonest request, which costs less than finding its route would.
    PlainId,
    Router,
    Nowhere,
}

impl Dispatcher {
    pub fn new(auth: Arc<ArcSwap<Auth>>, service: Arc<Service>) -> Self {
        Self { auth, router: routes::router(service.clone()), service }
    }

    fn admit(
        &self,
        request: &mut Request<Incoming>,
        area: Area,
        peer: IpAddr,
    ) -> Result<Destination, ApiError> {
        let (method, path, auth) = (request.method(), request.uri().path(), self.auth.load());
        let need = match area {
            Area::Page | Area::Health => Some(Need::Nothing),
            _ if routes::devices::enrols_itself(request) => Some(Need::Nothing),
            _ => access::need_of(method, path),
        };
        // Only a caller with some token learns that there is no such route.
        let rights = auth.identify(request, area, need != Some(Need::Nothing), peer)?;
        let Some(need) = need else { return Ok(Destination::Nowhere) };
        let Some(rights) = rights else { return Ok(Destination::Router) };
        let (verdict, token) = (rights.check(need), rights.name());
        if verdict.is_ok() && asks_for_a_plain_id(request) {
            return Ok(Destination::PlainId);
        }
        // Java's clients have no token, and sync whenever they start.
        let is_routine = area == Area::Idworker && token.is_none();
        if verdict.is_ok() && need.is_administration() && !is_routine {
            tracing::info!(token, %peer, action = format!("{method} {path}"), "administration");
        }
        request.extensions_mut().insert(Identity { rights: rights.clone(), peer });
        verdict.map(|()| Destination::Router)
    }

    pub async fn answer(&self, mut request: Request<Incoming>, peer: IpAddr) -> Response {
        let (started, area) = (Instant::now(), Area::of(request.uri().path()));
        let is_a_read = request.method().is_safe();
        let destination = self.admit(&mut request, area, peer);
        let who = request.extensions().get::<Identity>().cloned();
        let is_logged =
            who.is_some() || area == Area::Idworker || tracing::enabled!(tracing::Level::DEBUG);
        let logged = is_logged.then(|| (request.method().clone(), request.uri().clone()));
        let mut response = match destination {
            Ok(Destination::PlainId) => {
                routes::new_id(&self.service, Format::default()).await.into_response()
            }
            Ok(Destination::Router) => {
                let Ok(response) = self.router.clone().call(request).await;
                response
            }
            Ok(Destination::Nowhere) => access::no_route(request.uri().path()),
            Err(problem) => problem.into_response(),
        };
        // No other reply is cached, or reaches a browser.
        if is_a_read {
            let headers = response.headers_mut();
            headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
            headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        }
        // A client that is told to leave cannot lose a request when the connection is closed later.
        if self.service.is_draining.load(Relaxed) {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        let (status, problem) =
            (response.status().as_u16(), response.extensions().get::<ApiError>());
        self.service.metrics.count_request(area, status, started.elapsed());
        problem.inspect(|problem| self.service.metrics.count_refusal(&problem.0.code));
        let token = who.as_ref().and_then(|who| who.name());
        match (problem, logged) {
            // Java's client ignores the error, and falls back to a worker id from its address.
            (Some(ApiError(problem)), Some((_, uri))) if area == Area::Idworker => {
                let (path, ipu, code, reason) =
                    (uri.path(), ipu(&uri), &problem.code, &problem.detail);
                tracing::warn!(token, %peer, path, ipu, status, code, reason, "idworker client refused");
            }
            (Some(ApiError(problem)), Some((method, uri)))
                if who.is_some() && problem.code == "forbidden" =>
            {
                let action = format!("{method} {}", uri.path());
                tracing::info!(token, %peer, action, reason = problem.detail, "forbidden");
            }
            (Some(ApiError(problem)), _)
                if matches!(&*problem.code, "damaged" | "store_failed" | "outcome_unknown") =>
            {
                tracing::error!(%peer, status, code = problem.code, reason = problem.detail, "request failed");
            }
            (_, Some((method, uri))) => {
                tracing::debug!(token, %peer, %method, path = uri.path(), status, "request")
            }
            _ => {}
        }
        response
    }
}

fn asks_for_a_plain_id(request: &Request<Incoming>) -> bool {
    let (method, uri) = (request.method(), request.uri());
    method == Method::POST
        && uri.path() == "/v1/id"
        && uri.query().is_none()
        && request.body().is_end_stream()
}

fn ipu(uri: &Uri) -> Option<String> {
    let mut pairs = form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(name, _)| name == "ipu").map(|(_, ipu)| ipu.chars().take(200).collect())
}
