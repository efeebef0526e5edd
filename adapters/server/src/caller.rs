//! What a request to the store brings beside its operations.

use std::sync::{Arc, Mutex};

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::{HeaderMap, request::Parts},
};
use serde::de::DeserializeOwned;
use tallymark::Refusal;
use tallymark_std::os::locked;
use tallymark_wire::{MAX_BODY, header};

use crate::{
    access::Identity,
    input::{Json, Permits},
    replies::RetryToken,
    response::ApiError,
    service::{Service, most_waiting},
};

/// The body of a change, as [`Json`], and the rest of its request.
pub(crate) struct Change<T>(pub T, pub Caller);

/// Keep it for as long as the body's memory is in use.
pub(crate) struct Caller {
    pub identity: Identity,
    /// `Idempotency-Key`, without its quotes.
    pub key: Option<String>,
    pub note: Option<String>,
    /// An error only for the routes that keep replies.
    pub retry_token: Option<Result<RetryToken, ApiError>>,
    /// It makes a postponed call again by itself.
    pub is_impatient: bool,
    permits: Mutex<Permits>,
}

impl Caller {
    pub fn with_note(self, note: Option<String>) -> Self {
        Self { note, ..self }
    }

    /// Gives up the permits that ordinary calls need, for those of calls that wait for holds to expire
    /// or for a locked row. False if too many wait.
    pub fn step_aside(&self, service: &Service) -> bool {
        let least = MAX_BODY / most_waiting(&service.settings);
        locked(&self.permits).move_to(&service.bytes_waiting, least)
    }
}

/// For a read, which brings nothing but its token.
impl<S: Send + Sync> FromRequestParts<S> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let (identity, permits) = (Identity::of(&parts.extensions)?, Mutex::default());
        Ok(Self {
            identity,
            key: None,
            note: None,
            retry_token: None,
            is_impatient: false,
            permits,
        })
    }
}

impl<T: DeserializeOwned> FromRequest<Arc<Service>> for Change<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self, ApiError> {
        let (identity, headers) = (Identity::of(request.extensions())?, request.headers());
        let key = request_key(headers)?;
        let retry_token = headers
            .get(header::RETRY_TOKEN)
            .map(|token| RetryToken::parse(token.as_bytes(), &identity));
        // The first release's client has only the token, and after a few seconds would be left in doubt.
        let is_impatient = retry_token.is_some()
            || headers.get(header::PREFER).is_some_and(|it| it == header::NO_WAIT);
        let Json(body, permits) = Json::from_request(request, service).await?;
        Ok(Self(
            body,
            Caller {
                identity,
                key,
                note: None,
                retry_token,
                is_impatient,
                permits: permits.into(),
            },
        ))
    }
}

fn request_key(headers: &HeaderMap) -> Result<Option<String>, Refusal> {
    let mut values = headers.get_all("idempotency-key").iter();
    let Some(value) = values.next() else { return Ok(None) };
    let text = str::from_utf8(value.as_bytes()).ok().filter(|_| values.next().is_none());
    let text = text.ok_or(Refusal::BadKey)?;
    // A structured field: a quoted string, and perhaps parameters, which are no part of the key.
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
    let quoted = strings.next().and_then(Result::ok);
    let is_whole = matches!(text.as_bytes().get(strings.byte_offset()), None | Some(b';'));
    let key = quoted.filter(|_| is_whole).unwrap_or_else(|| text.to_owned());
    tallymark::Name::new(&key).map_err(|_| Refusal::BadKey)?;
    Ok(Some(key))
}
