//! Sends changes so that none is applied twice, even if its reply is lost.

use std::sync::Mutex;

use reqwest::Method;
use serde::de::DeserializeOwned;
use tallymark_std::{
    Backoff, Error,
    os::{ProcessLocal, locked, random},
    outcome_unknown,
};
use tallymark_wire::{header, to_json};

use crate::client::{CallError, Client, with_json};

/// The sessions that have no call under way. A server keeps the last reply of each for a while, so
/// calls that overlap need one each.
#[derive(Debug)]
pub(crate) struct Sessions(ProcessLocal<Mutex<Vec<Session>>>);

#[derive(Debug)]
struct Session {
    /// Random.
    id: String,
    calls: u64,
}

/// A request with a body.
pub(crate) struct Post<'a> {
    pub path: &'a str,
    pub body: &'a [u8],
    pub key: Option<&'a str>,
    pub effect: Effect,
}

/// What sending a request a second time would do.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    Reads,
    /// It has a request key.
    AppliesOnce,
    AppliesAgain,
}

impl Sessions {
    pub fn new() -> Self {
        Self(ProcessLocal::new())
    }

    pub fn post<T: DeserializeOwned>(
        &self,
        client: &Client,
        post: &Post<'_>,
    ) -> Result<T, CallError> {
        if post.effect == Effect::Reads {
            return client
                .try_repeating(Method::POST, post.path, None, |request| post.finish(request));
        }
        let idle = locked(self.0.get()).pop();
        let mut session = idle.map_or_else(Session::new, Ok)?;
        session.calls += 1;
        let sent = change(client, post, &format!("{}.{}", session.id, session.calls));
        locked(self.0.get()).push(session);
        Ok(client.parse(&sent?).map_err(outcome_unknown)?)
    }
}

impl Session {
    fn new() -> Result<Self, Error> {
        Ok(Self { id: format!("{:016x}{:016x}", random()?, random()?), calls: 0 })
    }
}

impl Post<'_> {
    fn finish(&self, request: reqwest::RequestBuilder) -> reqwest::RequestBuilder {
        let request = with_json(request, Some(self.body)).header(header::PREFER, header::NO_WAIT);
        match self.key {
            // In quotes, or a key would lose its own, and the spaces around it.
            Some(key) => request.header("idempotency-key", to_json(&key)),
            None => request,
        }
    }
}

/// After a lost reply the server is asked for it. The change itself is sent again only if that cannot
/// apply anything twice.
fn change(client: &Client, post: &Post<'_>, token: &str) -> Result<Vec<u8>, CallError> {
    let is_repeatable = post.effect == Effect::AppliesOnce;
    let (mut backoff, each) = (Backoff::for_network(), client.timeout() * 3 / 5);
    let mut doubt: Option<CallError> = None;
    loop {
        let kept = doubt.as_ref().map(|_| {
            client.attempt(Method::GET, &format!("/v1/batch/{token}"), each, |request| request)
        });
        let outcome = match kept {
            Some(kept)
                if !is_repeatable
                    || kept.as_ref().map_or_else(|it| it.refusal().is_some(), |_| true) =>
            {
                kept
            }
            _ => client.attempt(Method::POST, post.path, each, |request| {
                post.finish(request).header(header::RETRY_TOKEN, token)
            }),
        };
        let failure = match outcome {
            Ok(reply) => return Ok(reply.body),
            Err(failure) => failure,
        };
        // These would have ended an earlier attempt, so they answer the one that was in doubt. After a
        // second copy has been sent, only a refusal says that the key had not been used.
        if failure.refusal().is_some()
            || failure.is_postponed() && !(is_repeatable && doubt.is_some())
        {
            return Err(failure);
        }
        // Another replica may have the reply, or the request may still be on its way.
        let goes_on = doubt.is_some() || client.is_worth_repeating(&failure);
        if !(goes_on && backoff.wait(client.timeout())) {
            return Err(doubt.unwrap_or(failure));
        }
        doubt = doubt.or(Some(failure).filter(|failure| failure.is_in_doubt));
    }
}
