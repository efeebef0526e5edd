//! Errors, and their stable codes.

use std::fmt;

use tallymark_core::{
    HoldState, Refusal, StoreError,
    lending::MessageError,
    table::{RefusalClass, RefusalDetails},
};
use tallymark_pool::OwnerLimit;
use tallymark_std::{Error, ErrorKind};

wire! {
    /// An error, as in RFC 9457.
    #[derive(Default)]
    pub struct Problem {
        pub status: u16,
        /// Never changes, unlike `detail`.
        pub code: String,
        #[serde(default)]
        pub title: String,
        pub detail: String,
        /// Which of a hold's items it is about, from 0.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub item: Option<u16>,
        /// How many units there are, where there are too few.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub units: Option<u64>,
        /// How the hold ended.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub state: Option<String>,
        /// The revision that the hold has.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub revision: Option<u32>,
        /// Which of the operations it is about, from 0.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub operation: Option<usize>,
        /// True if nothing was applied because a stock that it needs still has many holds to expire.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub postponed: Option<bool>,
    }
}

/// The cause of the error from a server that is older than a route.
#[derive(Debug)]
pub struct NoSuchRoute;

impl fmt::Display for NoSuchRoute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("there is no such route")
    }
}

impl std::error::Error for NoSuchRoute {}

/// The first row of a kind is the one that the server uses for it.
const KINDS: &[(ErrorKind, u16, &str)] = &[
    (ErrorKind::InvalidInput, 400, "bad_request"),
    (ErrorKind::InvalidInput, 401, "unauthorized"),
    (ErrorKind::InvalidInput, 403, "forbidden"),
    (ErrorKind::InvalidInput, 413, "too_large"),
    (ErrorKind::InvalidInput, 400, "message_too_short"),
    (ErrorKind::InvalidInput, 413, "message_too_long"),
    (ErrorKind::InvalidInput, 400, "message_wrong_kind"),
    (ErrorKind::InvalidInput, 400, "message_unknown_version"),
    (ErrorKind::InvalidInput, 403, "message_not_authentic"),
    (ErrorKind::InvalidInput, 400, "message_malformed"),
    (ErrorKind::Unsupported, 400, "unsupported"),
    (ErrorKind::Refused, 409, "refused"),
    (ErrorKind::NoWorkerId, 409, "pool_full"),
    (ErrorKind::NoWorkerId, 409, "owner_limit"),
    (ErrorKind::Clock, 409, "clock"),
    (ErrorKind::Damaged, 500, "damaged"),
    (ErrorKind::NewerFormat, 503, "newer_format"),
    (ErrorKind::Io, 503, "store_failed"),
    (ErrorKind::Other, 503, "failed"),
    (ErrorKind::Unavailable, 503, "unavailable"),
    (ErrorKind::Unavailable, 408, "too_slow"),
    (ErrorKind::Unavailable, 429, "busy"),
    // curl, gateways and many libraries repeat a request after 500 and 502 to 504, but not 501.
    (ErrorKind::OutcomeUnknown, 501, "outcome_unknown"),
    (ErrorKind::RolledBack, 503, "rolled_back"),
    (ErrorKind::Suspended, 503, "suspended"),
    (ErrorKind::Other, 404, "not_found"),
    (ErrorKind::Other, 405, "method_not_allowed"),
];

impl Problem {
    /// A problem that is not a refusal by the rules.
    pub fn new(code: &str, detail: impl ToString) -> Self {
        let status = KINDS.iter().find(|row| row.2 == code).map_or(500, |row| row.1);
        Self::with_status(status, code, detail)
    }

    /// For a call that is to be made again, once more holds have expired.
    pub fn postponed() -> Self {
        let detail =
            "a stock that this needs still has many holds to expire; nothing changed, so try again";
        Self { postponed: Some(true), ..Self::new("unavailable", detail) }
    }

    /// Every code that there is.
    pub fn codes() -> impl Iterator<Item = &'static str> {
        KINDS.iter().map(|row| row.2).chain(RefusalDetails::CODES.iter().copied())
    }

    /// For a request that is safe to repeat, where an unknown outcome may invite a retry.
    pub fn of_a_repeatable_request(self) -> Self {
        match &*self.code {
            "outcome_unknown" => Self::with_status(503, &self.code, &self.detail),
            _ => self,
        }
    }

    fn with_status(status: u16, code: &str, detail: impl ToString) -> Self {
        let title = http::StatusCode::from_u16(status).ok().and_then(|it| it.canonical_reason());
        let (title, detail) = (title.unwrap_or_default().into(), detail.to_string());
        Self { status, code: code.into(), title, detail, ..Self::default() }
    }

    /// For a client of the server at `url`.
    pub fn to_store_error(&self, url: &str) -> StoreError<Error> {
        let state = self.state.as_deref().and_then(HoldState::from_name);
        // The routes for a single stock leave the item out.
        let details = RefusalDetails {
            item: self.item.or(Some(0)),
            units: self.units.or(Some(0)),
            state: state.or(Some(HoldState::Open)),
            revision: self.revision,
        };
        if let Some(refusal) = details.into_refusal(&self.code) {
            return refusal.into();
        }
        let kind =
            KINDS.iter().find(|row| row.2 == self.code).map_or(ErrorKind::Other, |row| row.0);
        let message = format!("{url}: {}", self.detail);
        StoreError::Store(match self.code.as_str() {
            "not_found" => Error::with_source(kind, message, NoSuchRoute),
            _ => Error::new(kind, message),
        })
    }

    /// What the server found wrong with the bytes of `report`, if that is the problem.
    pub fn to_message_error(&self, report: &[u8]) -> Option<MessageError> {
        use MessageError::*;
        let unknown = UnknownVersion { version: report.get(1).copied().unwrap_or(0) };
        let errors = [TooShort, TooLong, OtherKind, unknown, NotAuthentic, Malformed];
        errors.into_iter().find(|error| message_code(error) == self.code)
    }

    /// As [`to_store_error`](Self::to_store_error), but a plain error.
    pub fn to_error(&self, url: &str) -> Error {
        self.to_store_error(url).into()
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let RefusalDetails { item, units, state, revision } = RefusalDetails::of(refusal);
        let status = match RefusalClass::of(refusal) {
            RefusalClass::BadInput => 400,
            RefusalClass::NotFound => 404,
            RefusalClass::Conflict => 409,
            RefusalClass::KeyReused => 422,
        };
        let state = state.map(|state| state.name().into());
        Self { item, units, state, revision, ..Self::with_status(status, refusal.code(), refusal) }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let code = match (error.cause_as::<OwnerLimit>(), error.cause_as()) {
            (Some(_), _) => "owner_limit",
            (_, Some(cause)) => message_code(cause),
            _ => KINDS.iter().find(|row| row.0 == error.kind()).map_or("failed", |row| row.2),
        };
        Self::new(code, error)
    }
}

impl From<StoreError<Error>> for Problem {
    fn from(error: StoreError<Error>) -> Self {
        match error {
            StoreError::Refused(refusal) => refusal.into(),
            StoreError::Store(error) => error.into(),
        }
    }
}

fn message_code(error: &MessageError) -> &'static str {
    match error {
        MessageError::TooShort => "message_too_short",
        MessageError::TooLong => "message_too_long",
        MessageError::OtherKind => "message_wrong_kind",
        MessageError::UnknownVersion { .. } => "message_unknown_version",
        MessageError::NotAuthentic => "message_not_authentic",
        _ => "message_malformed",
    }
}
