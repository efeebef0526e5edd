//! A server's store. Every change goes as a batch, where a name is only ever text.

use std::{ops::ControlFlow, sync::Mutex};

use reqwest::Method;
use tallymark_core::{Request, StoreError};
use tallymark_std::{
    Answer, Backoff, Error, ErrorKind, Finding, Severity, Store, StoreStatus,
    backend::{Backend, LeaseProvider, Span, Table, Visit},
    os::{ProcessLocal, locked, random},
    outcome_unknown,
};
use tallymark_wire as wire;
use tallymark_wire::{MAX_BODY, header, to_json};

use crate::client::{CallError, Client, escaped, with_json};

/// Opens the store of a server. It connects at the first call.
pub fn open_store(client: Client) -> Store {
    Store::new(HttpBackend { client, session: ProcessLocal::new() })
}

#[derive(Debug)]
struct HttpBackend {
    client: Client,
    /// A random id and the number of calls, under which the server keeps the last reply for a while.
    session: ProcessLocal<Mutex<(String, u64)>>,
}

impl Backend for HttpBackend {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        let mut answers = Vec::with_capacity(requests.len());
        while answers.len() < requests.len() {
            let rest = &requests[answers.len()..];
            let (body, count) = next_part(rest);
            match rest[0].check().map(|()| self.send(&rest[..count], &body)) {
                Err(refusal) => answers.push(Err(refusal.into())),
                Ok(Ok(more)) => answers.extend(more),
                // Later requests are not sent after a failure, as they would overtake these.
                Ok(Err(error)) => answers.resize(requests.len(), Err(StoreError::Store(error))),
            }
        }
        answers
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        let route = table.name();
        let mut after = None;
        loop {
            let span = after.as_deref().map_or(span, Span::After);
            let query = match span {
                Span::After(name) => format!("after={}", escaped(name)),
                Span::Only(key) => format!("key={}", escaped(key)),
            };
            let page = self.client.get::<wire::Page>(&format!("/v1/{route}?limit=1000&{query}"));
            if let (Err(error), Span::After(name)) = (&page, span)
                && error.kind() == ErrorKind::Damaged
            {
                self.visit_sound_entries(table, name, visit);
            }
            let page = page?;
            for entry in page.entries {
                if self.visit(entry, visit)?.is_break() {
                    return Ok(());
                }
            }
            after = page.next;
            if after.is_none() {
                return Ok(());
            }
        }
    }

    fn snapshot(&self, visit: Visit<'_>) -> Result<Option<tallymark_std::Cursor>, Error> {
        let (client, url) = (&self.client, format!("{}/v1/snapshot", self.client.url()));
        let opened = client.transport().open(client.timeout(), |it| it.get(url));
        let opened = opened.map_err(|failure| failure.error)?;
        let (mut response, mut text) =
            (opened.map_err(|reply| client.refusal(&reply).error)?, Vec::new());
        while let Some((part, rest)) =
            client.transport().next_part(response).map_err(|it| it.error)?
        {
            text.extend(part);
            let whole = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
            for line in text[..whole].split_inclusive(|&byte| byte == b'\n') {
                let flow = match client.parse(line)? {
                    wire::SnapshotLine::Entry(entry) => self.visit(entry, visit)?,
                    wire::SnapshotLine::End { cursor, .. } => {
                        return Ok(cursor.and_then(|it| it.parse().ok()));
                    }
                    wire::SnapshotLine::Failed { error } => {
                        return Err(error.to_error(client.url()));
                    }
                };
                if flow.is_break() {
                    return Ok(None);
                }
            }
            text.drain(..whole);
            response = rest;
        }
        Err(Error::new(
            ErrorKind::Unavailable,
            format!("{}: the snapshot was cut off", client.url()),
        ))
    }

    fn remote_pool(&self) -> Result<Option<String>, Error> {
        let reply = self.client.get::<wire::PoolBackup>("/v1/workers/backup");
        let lacks = "cannot give all of its pool of worker ids; name the server's own store";
        Ok(reply.map_err(|error| self.client.if_older_release(error, lacks))?.text)
    }

    fn lease_provider(&self) -> Option<Box<dyn LeaseProvider>> {
        Some(Box::new(self.client.clone()))
    }

    fn inspect(&self) -> Vec<Finding> {
        let url = self.client.url();
        vec![match self.client.get::<wire::Page>("/v1/counters?limit=1") {
            Ok(_) => Finding::new(Severity::Ok, "server", format!("{url} and its store answer")),
            Err(error) => Finding::new(Severity::Fail, "server", error),
        }]
    }

    fn status(&self) -> Result<StoreStatus, Error> {
        self.client.status()
    }

    fn replace_status(&self, old: &StoreStatus, new: &StoreStatus) -> Result<bool, Error> {
        self.client.replace_status(old, new)
    }

    fn upgrade(&self) -> Result<bool, Error> {
        self.client.upgrade()
    }
}

impl HttpBackend {
    /// A page with a damaged entry fails as a whole, but a snapshot sends the sound entries first.
    fn visit_sound_entries(&self, table: Table, after: &str, visit: Visit<'_>) {
        // The caller reports the page's damage, which says that the listing is incomplete.
        let _ =
            self.snapshot(&mut |entry| match Table::of(&entry) == table && entry.name() > after {
                true => visit(entry),
                false => ControlFlow::Continue(()),
            });
    }

    fn visit(&self, entry: wire::Entry, visit: Visit<'_>) -> Result<ControlFlow<()>, Error> {
        Ok(visit(entry.into_entry().ok_or_else(|| self.client.garbled())?))
    }

    fn send(&self, requests: &[Request<'_>], body: &[u8]) -> Result<Vec<Answer>, Error> {
        let batch: wire::Results = match requests.iter().all(Request::is_read) {
            true => self.client.repeatable(Method::POST, "/v1/batch", Some(body), None)?,
            false => self.change(requests, body)?,
        };
        let url = self.client.url();
        let answers: Option<Vec<_>> =
            batch.results.into_iter().map(|it| it.into_answer(url)).collect();
        answers
            .filter(|it| it.len() == requests.len())
            .ok_or_else(|| outcome_unknown(self.client.garbled()))
    }

    /// After a lost reply the server is asked for it. The batch itself is sent again only if that
    /// cannot apply anything twice.
    fn change(&self, requests: &[Request<'_>], body: &[u8]) -> Result<wire::Results, Error> {
        let (client, token) = (&self.client, self.next_token()?);
        let is_repeatable = matches!(requests, [only] if only.key.is_some());
        let (mut backoff, each) = (Backoff::for_network(), client.timeout() * 3 / 5);
        let mut doubt: Option<CallError> = None;
        loop {
            let kept = doubt.as_ref().map(|_| {
                client.attempt(Method::GET, &format!("/v1/batch/{token}"), each, |request| request)
            });
            let outcome = match kept {
                Some(kept) if kept.is_ok() || !is_repeatable => kept,
                _ => client.attempt(Method::POST, "/v1/batch", each, |request| {
                    with_json(request, Some(body)).header(header::RETRY_TOKEN, &token)
                }),
            };
            let failure = match outcome {
                Ok(reply) => return client.parse(&reply.body).map_err(outcome_unknown),
                Err(failure) => failure,
            };
            // Another replica may have the reply, or the request may still be on its way.
            let goes_on = doubt.is_some() || client.is_worth_repeating(&failure);
            if !(goes_on && backoff.wait(client.timeout())) {
                return Err(doubt.unwrap_or(failure).into_error());
            }
            doubt = doubt.or(Some(failure).filter(|failure| failure.is_in_doubt));
        }
    }

    fn next_token(&self) -> Result<String, Error> {
        let (id, calls) = &mut *locked(self.session.get());
        if *calls == 0 {
            *id = format!("{:016x}{:016x}", random()?, random()?);
        }
        *calls += 1;
        Ok(format!("{id}.{calls}"))
    }
}

/// The body for as many of the first requests as are sound and fit in one, and how many that is.
fn next_part(requests: &[Request<'_>]) -> (Vec<u8>, usize) {
    let (mut body, mut count) = (br#"{"operations":["#.to_vec(), 0);
    for request in requests.iter().take_while(|request| request.check().is_ok()) {
        let operation = to_json(&wire::Operation::of(request));
        if count > 0 && body.len() + operation.len() + 3 > MAX_BODY {
            break;
        }
        body.extend((count > 0).then_some(b','));
        body.extend(operation);
        count += 1;
    }
    body.extend(b"]}");
    (body, count)
}
