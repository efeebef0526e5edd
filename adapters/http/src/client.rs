//! Calls of the JSON API.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, StatusCode, header::CONTENT_TYPE};
use serde::de::DeserializeOwned;
use tallymark_core::{Refusal, StoreError};
use tallymark_std::{Backoff, Error, ErrorKind, outcome_unknown};
use tallymark_wire::{NoSuchRoute, Problem};

use crate::{
    address::Address,
    pool::PoolsMet,
    transport::{Reply, Transport, TransportError},
};

/// One server. Clones share its connections, which are made on demand.
#[derive(Clone, Debug)]
pub struct Client(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    transport: Transport,
    /// Until then a refused connection is more likely a wrong address than a restart.
    has_connected: AtomicBool,
    pools_met: PoolsMet,
}

/// A call that did not succeed.
#[derive(Debug)]
pub(crate) struct CallError {
    pub error: Error,
    /// It may have been applied.
    pub is_in_doubt: bool,
    /// The server itself said so, and not the network or a proxy.
    pub is_answer: bool,
    /// What the server said.
    pub problem: Option<Box<Problem>>,
}

impl Client {
    /// A token in the URL wins over `token`.
    pub fn new(url: &str, token: Option<&str>) -> Result<Self, Error> {
        let transport = Transport::new(Address::parse(url, token)?);
        Ok(Self(Arc::new(Shared {
            transport,
            has_connected: false.into(),
            pools_met: PoolsMet::default(),
        })))
    }

    /// Its URL, without the token.
    pub fn url(&self) -> &str {
        &self.transport().address.base
    }

    pub(crate) fn transport(&self) -> &Transport {
        &self.0.transport
    }

    pub(crate) fn pools_met(&self) -> &PoolsMet {
        &self.0.pools_met
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.transport().address.timeout
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        self.repeatable(Method::GET, path, None, None)
    }

    /// For a request that is safe to send again.
    pub(crate) fn repeatable<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&[u8]>,
        time_limit: Option<Duration>,
    ) -> Result<T, Error> {
        self.repeating(method, path, time_limit, |request| with_json(request, body))
    }

    /// The same, where `finish` makes each attempt anew.
    pub(crate) fn repeating<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        time_limit: Option<Duration>,
        finish: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<T, Error> {
        self.try_repeating(method, path, time_limit, finish).map_err(|failure| failure.error)
    }

    /// The same, with all that is known of a failure. It is never in doubt, as a repeat is harmless.
    pub(crate) fn try_repeating<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        time_limit: Option<Duration>,
        finish: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<T, CallError> {
        Ok(self.parse(&self.until_answered(method, path, time_limit, finish)?.body)?)
    }

    /// The same, for a reply that is not JSON.
    pub(crate) fn until_answered(
        &self,
        method: Method,
        path: &str,
        time_limit: Option<Duration>,
        finish: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Reply, CallError> {
        let (mut backoff, timeout) = (Backoff::for_network(), time_limit.unwrap_or(self.timeout()));
        // With a time limit of zero there is still the one attempt.
        let each = time_limit.filter(|given| !given.is_zero()).unwrap_or(self.timeout() * 3 / 5);
        loop {
            match self.attempt(method.clone(), path, each, &finish) {
                Ok(reply) => return Ok(reply),
                Err(failure) if self.is_worth_repeating(&failure) && backoff.wait(timeout) => {}
                Err(failure) => return Err(CallError { is_in_doubt: false, ..failure }),
            }
        }
    }

    /// Sends the request once. Any status but a success is an error.
    pub(crate) fn attempt(
        &self,
        method: Method,
        path: &str,
        time_limit: Duration,
        finish: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Reply, CallError> {
        let url = format!("{}{path}", self.url());
        let sent = self.transport().send(time_limit, |client| finish(client.request(method, url)));
        if !sent.as_ref().is_err_and(|failure| !failure.may_have_arrived) {
            self.0.has_connected.store(true, Relaxed);
        }
        let reply = sent?;
        if reply.status.is_success() { Ok(reply) } else { Err(self.refusal(&reply)) }
    }

    pub(crate) fn is_worth_repeating(&self, failure: &CallError) -> bool {
        let passes =
            matches!(failure.error.kind(), ErrorKind::Unavailable | ErrorKind::OutcomeUnknown);
        passes && !failure.is_postponed() && self.0.has_connected.load(Relaxed)
    }

    pub(crate) fn refusal(&self, reply: &Reply) -> CallError {
        let (url, status) = (self.url(), reply.status);
        let problem = serde_json::from_slice::<Problem>(&reply.body).ok();
        if let Some(problem) = problem.as_ref().filter(|it| is_conclusive(it, reply)) {
            let error = problem.to_error(url);
            return CallError {
                is_in_doubt: error.kind() == ErrorKind::OutcomeUnknown,
                error,
                is_answer: true,
                problem: Some(Box::new(problem.clone())),
            };
        }
        let is_answer = !matches!(status.as_u16(), 502..=504);
        let said = problem.map_or(status.to_string(), |it| format!("{status}: {}", it.detail));
        let error = match is_answer {
            // A rate limit passes, so it is waited out, and is no reason to fall back to a weaker scope.
            true if status == StatusCode::TOO_MANY_REQUESTS => {
                Error::new(ErrorKind::Unavailable, format!("{url} answered {said}"))
            }
            true => Error::new(ErrorKind::Other, format!("{url} answered {said}")),
            false => Error::new(ErrorKind::Unavailable, format!("cannot reach {url}: {said}")),
        };
        CallError { error, is_in_doubt: may_follow_a_change(status), is_answer, problem: None }
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T, Error> {
        serde_json::from_slice(body).map_err(|_| self.garbled())
    }

    /// Explains a route that the server does not have. `lacks` completes "an older release, which".
    pub(crate) fn if_older_release(&self, error: Error, lacks: &str) -> Error {
        if error.cause_as::<NoSuchRoute>().is_none() {
            return error;
        }
        self.older_release(lacks)
    }

    pub(crate) fn older_release(&self, lacks: &str) -> Error {
        let message = format!("{} runs an older release, which {lacks}", self.url());
        Error::new(ErrorKind::Unsupported, message)
    }

    /// The refusal or the failure of a call whose route an older release lacks.
    pub(crate) fn cause_of(&self, failure: CallError, lacks: &str) -> StoreError<Error> {
        match failure.refusal() {
            Some(refusal) => refusal.into(),
            None => StoreError::Store(self.if_older_release(failure.into_error(), lacks)),
        }
    }

    pub(crate) fn garbled(&self) -> Error {
        Error::new(
            ErrorKind::Other,
            format!("{} does not answer as a Tallymark server does", self.url()),
        )
    }
}

impl From<TransportError> for CallError {
    fn from(TransportError { error, may_have_arrived }: TransportError) -> Self {
        Self { error, is_in_doubt: may_have_arrived, is_answer: false, problem: None }
    }
}

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        Self { error, is_in_doubt: false, is_answer: false, problem: None }
    }
}

impl CallError {
    /// Whether the server has applied nothing, because holds must expire first.
    pub fn is_postponed(&self) -> bool {
        !self.is_in_doubt && self.problem.as_ref().is_some_and(|it| it.postponed == Some(true))
    }

    /// Whether the server has applied nothing, because the token may not ask for all of it.
    pub fn is_forbidden(&self) -> bool {
        !self.is_in_doubt && self.problem.as_ref().is_some_and(|it| it.code == "forbidden")
    }

    /// The refusal, if the store's rules gave one.
    pub fn refusal(&self) -> Option<Refusal> {
        self.error.cause_as().copied()
    }

    /// The error of a change that is given up.
    pub fn into_error(self) -> Error {
        if self.is_in_doubt { outcome_unknown(self.error) } else { self.error }
    }
}

/// Whether a gateway can answer so after it has passed the request on.
fn may_follow_a_change(status: StatusCode) -> bool {
    status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT
}

/// Whether `problem` says what became of the request. A gateway's own JSON can have the same fields,
/// and the code of a later release may mean anything.
fn is_conclusive(problem: &Problem, reply: &Reply) -> bool {
    let kind = reply.headers.get(CONTENT_TYPE).map_or(&[][..], |kind| kind.as_bytes());
    let is_the_servers = kind.starts_with(b"application/problem+json")
        && reply.status == problem.status
        && matches!(problem.status, 408 | 500 | 501 | 503)
        && Problem::codes().any(|code| code == problem.code);
    is_the_servers || !may_follow_a_change(reply.status)
}

pub(crate) fn with_json(request: RequestBuilder, body: Option<&[u8]>) -> RequestBuilder {
    match body {
        Some(body) => request.header(CONTENT_TYPE, "application/json").body(body.to_vec()),
        None => request,
    }
}

/// Text as a segment of a path, or a value in a query.
pub(crate) fn escaped(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}
