//! The parts of a request, each refused with a problem if it is not as it should be.

use std::{fmt::Display, str::FromStr, sync::Arc, time::Duration};

use axum::{
    body::HttpBody,
    extract::{FromRequest, FromRequestParts, Path, Request},
    http::request::Parts,
};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tallymark_wire::{MAX_BODY, with_whole_numbers};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::{
    response::ApiError,
    service::{STORE_TIMEOUT, Service},
    socket::SLOW_SECONDS,
};

/// Only a few bodies longer than this are read at once, which bounds the server's memory.
const SMALL_BODY: usize = 16 << 10;

/// A body shorter than this needs no permit, as it takes less memory than its connection.
const TINY_BODY: usize = 256;

/// The variable parts of the path, decoded.
pub(crate) struct InPath<T = String>(pub T);

pub(crate) struct Query<T>(pub T);

/// The body as JSON, whatever its stated type; none, or `null`, counts as `{}`. The request must have no query.
pub(crate) struct Json<T>(pub T, pub Permits);

/// The permits for a body. Hold them for as long as its memory is in use.
#[derive(Default)]
pub(crate) struct Permits {
    bytes: usize,
    held: [Option<OwnedSemaphorePermit>; 2],
}

/// Refuses a body on a route that takes a query, since its settings would be ignored.
pub(crate) struct NoBody;

impl Permits {
    /// Takes permits of `semaphore`, one for each byte but at least `least`, in place of those that it
    /// has. False if there are too few now.
    pub fn move_to(&mut self, semaphore: &Arc<Semaphore>, least: usize) -> bool {
        if self.held.iter().flatten().any(|permit| Arc::ptr_eq(permit.semaphore(), semaphore)) {
            return true;
        }
        let taken = semaphore.clone().try_acquire_many_owned(self.bytes.max(least) as u32);
        taken.map(|permit| self.held = [Some(permit), None]).is_ok()
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for InPath<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(value)| Self(value)).map_err(|why| ApiError::bad(why.body_text()))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or("").as_bytes());
        let query = serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs));
        query.map(Self).map_err(|why| ApiError::bad(format!("in the query: {why}")))
    }
}

impl<T: DeserializeOwned> FromRequest<Arc<Service>> for Json<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self, ApiError> {
        if request.uri().query().is_some_and(|query| !query.is_empty()) {
            return Err(ApiError::bad("this route takes a JSON body, and does not accept a query"));
        }
        let (bytes, permit) = read(request, service).await?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        let bytes = if is_no_body(bytes) { b"{}" } else { bytes };
        // serde would take an array for the members in their order.
        if !bytes.starts_with(b"{") {
            return Err(ApiError::bad("the request body must be a JSON object"));
        }
        let bad = |why: &dyn Display| ApiError::bad(format!("in the body: {why}"));
        with_whole_numbers(bytes, |bytes| {
            let mut reader = serde_json::Deserializer::from_slice(bytes);
            let value = serde_path_to_error::deserialize(&mut reader).map_err(|why| bad(&why))?;
            reader.end().map(|()| value).map_err(|why| bad(&why))
        })
        .map(|value| Self(value, permit))
    }
}

impl FromRequest<Arc<Service>> for NoBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self, ApiError> {
        let is_empty = request.body().is_end_stream()
            || is_no_body(Box::pin(read(request, service)).await?.0.trim_ascii());
        is_empty
            .then_some(Self)
            .ok_or_else(|| ApiError::bad("this route takes a query, and does not accept a body"))
    }
}

/// For the parameter `name` of a query, which counts something.
pub(crate) fn check_count<T>(name: &str, count: T, most: T) -> Result<(), ApiError>
where
    T: Copy + Display + From<u8> + PartialOrd,
{
    let bad = || ApiError::bad(format!("in the query: {name} must be from 1 to {most}"));
    (T::from(1)..=most).contains(&count).then_some(()).ok_or_else(bad)
}

/// Some clients send `{}` with every POST, and some serialize their lack of a body.
fn is_no_body(bytes: &[u8]) -> bool {
    matches!(bytes, b"" | b"{}" | b"null")
}

/// In a query `+` means a space, but people write `+08:00` as it is. So a value that `read` refuses
/// is read again, with a plus for its last space before a digit.
pub(crate) fn with_plus<T, E>(text: &str, read: impl Fn(&str) -> Result<T, E>) -> Result<T, E> {
    read(text).or_else(|error| match text.trim_end().rsplit_once(' ') {
        Some((before, after)) if after.starts_with(|c: char| c.is_ascii_digit()) => {
            read(&format!("{before}+{after}"))
        }
        _ => Err(error),
    })
}

/// The optional parameter `name` of a query, [with a plus](with_plus).
pub(crate) fn parsed_with_plus<T: FromStr<Err: Display>>(
    name: &str,
    text: Option<&str>,
) -> Result<Option<T>, ApiError> {
    let parsed = text.map(|text| with_plus(text, str::parse)).transpose();
    parsed.map_err(|why| ApiError::bad(format!("in the query: {name}: {why}")))
}

async fn read(request: Request, service: &Service) -> Result<(Vec<u8>, Permits), ApiError> {
    let (mut body, mut bytes, mut permit) = (request.into_body(), Vec::new(), None);
    let mut left = Duration::from_secs(SLOW_SECONDS.into());
    while !body.is_end_stream() {
        let length =
            bytes.len().saturating_add(body.size_hint().lower().try_into().unwrap_or(usize::MAX));
        if length > MAX_BODY {
            return Err(too_large());
        } else if bytes.len() > SMALL_BODY && permit.is_none() {
            permit = Some(take_permits(&service.large_requests, 1).await?);
        }
        let (started, frame) = (std::time::Instant::now(), timeout(left, body.frame()).await);
        left = left.saturating_sub(started.elapsed());
        let slow = |_| {
            ApiError::new(
                "too_slow",
                format!("the request body must arrive within {SLOW_SECONDS} s"),
            )
        };
        let Some(frame) = frame.map_err(slow)? else { break };
        let frame = frame.map_err(|why| ApiError::bad(format!("cannot read the body: {why}")))?;
        bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
    }
    let at_work = match bytes.len() {
        ..TINY_BODY => None,
        length @ ..=MAX_BODY => Some(take_permits(&service.bytes_at_work, length as u32).await?),
        _ => return Err(too_large()),
    };
    let permits = Permits { bytes: bytes.len(), held: [permit, at_work] };
    Ok((bytes, permits))
}

async fn take_permits(
    semaphore: &Arc<Semaphore>,
    count: u32,
) -> Result<OwnedSemaphorePermit, ApiError> {
    let waited = timeout(STORE_TIMEOUT, semaphore.clone().acquire_many_owned(count)).await;
    waited
        .ok()
        .and_then(Result::ok)
        .ok_or_else(|| ApiError::new("busy", "too many large requests are under way"))
}

fn too_large() -> ApiError {
    ApiError::new("too_large", format!("the request body must have at most {MAX_BODY} bytes"))
}
