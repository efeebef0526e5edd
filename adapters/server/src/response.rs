//! Replies: JSON, or a problem.

use axum::{
    body::Body,
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use serde::Serialize;
use tallymark::Request;
use tallymark_core::table::OpView;
use tallymark_wire::Problem;
pub(crate) use tallymark_wire::to_json;

pub(crate) const JSON: &str = "application/json";
pub(crate) const PROBLEM: &str = "application/problem+json";
pub(crate) const TEXT: &str = "text/plain; charset=utf-8";
/// A parser's message can quote as much of the request as it likes.
const LONGEST_DETAIL: usize = 1000;

/// Why a request is not served. It goes along in the response's extensions, for the log.
#[derive(Clone, Debug)]
pub(crate) struct ApiError(pub Box<Problem>);

pub(crate) type Served = Result<Response, ApiError>;

impl ApiError {
    pub fn new(code: &str, detail: impl ToString) -> Self {
        Problem::new(code, detail).into()
    }

    pub fn bad(detail: impl ToString) -> Self {
        Self::new("bad_request", detail)
    }

    pub fn no_route() -> Self {
        Self::new("not_found", "there is no such route; see /v1/openapi.json")
    }

    pub fn wrong_method() -> Self {
        Self::new("method_not_allowed", "this route takes the methods in the Allow header")
    }

    pub fn at_operation(mut self, index: usize) -> Self {
        self.0.operation = Some(index);
        self
    }

    /// Lets clients retry after an unknown outcome.
    pub fn repeatable_if(self, is_repeatable: bool) -> Self {
        if is_repeatable { self.0.of_a_repeatable_request().into() } else { self }
    }
}

/// Whether sending it again cannot apply it twice.
pub(crate) fn is_repeatable(request: &Request<'_>) -> bool {
    let is_on_a_hold = matches!(OpView::of(request.op), OpView::Hold(_));
    request.key.is_some() || request.is_read() || is_on_a_hold
}

impl<P: Into<Problem>> From<P> for ApiError {
    fn from(problem: P) -> Self {
        let mut problem = Box::new(problem.into());
        problem.detail.truncate(problem.detail.floor_char_boundary(LONGEST_DETAIL));
        Self(problem)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = typed(PROBLEM, to_json(&self.0));
        *response.status_mut() =
            StatusCode::from_u16(self.0.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        match self.0.status {
            401 => {
                response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            429 | 503 => response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1")),
            _ => None,
        };
        response.extensions_mut().insert(self);
        response
    }
}

pub(crate) fn json(value: &impl Serialize) -> Response {
    typed(JSON, to_json(value))
}

pub(crate) fn typed(kind: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}
