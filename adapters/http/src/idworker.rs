//! idworker's four routes. Ours adds headers to their replies; the original has none, and sends
//! its errors with status 200.

use std::{collections::BTreeMap, str::FromStr, time::Duration};

use reqwest::Method;
use tallymark_core::{Layout, UnixMillis};
use tallymark_file::Ownership;
use tallymark_std::{Error, ErrorKind};
use tallymark_wire::{header, owner::twin};

use crate::{
    client::{CallError, Client, escaped},
    naming::Names,
    transport::Reply,
};

/// A server that has answered `/see`.
pub(crate) struct Idworker<'a> {
    client: &'a Client,
    kind: ServerKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ServerKind {
    /// It never changes or forgets an owner.
    Original,
    /// An earlier release of ours, to which an owner's two names are two owners.
    WithoutTwins,
    Current,
}

impl Client {
    /// Whether it answers idworker's protocol in this layout, and is the original server.
    pub fn is_original(&self, layout: Layout) -> Result<bool, Error> {
        let greeted = Idworker::greet(self, layout, self.timeout());
        greeted.map(|server| server.is_original()).map_err(|failure| failure.error)
    }
}

impl<'a> Idworker<'a> {
    /// Learns whose server it is before anything is changed.
    pub fn greet(
        client: &'a Client,
        layout: Layout,
        time_limit: Duration,
    ) -> Result<Self, CallError> {
        let reply = client.attempt(Method::GET, "/see", time_limit, |request| request)?;
        let kind =
            match [header::LAYOUT, header::TWIN_SUFFIX].map(|it| reply.headers.contains_key(it)) {
                [false, _] => ServerKind::Original,
                [true, false] => ServerKind::WithoutTwins,
                [true, true] => ServerKind::Current,
            };
        let server = Self { client, kind };
        server.one_worker(&reply)?;
        let theirs = server.header(&reply, header::LAYOUT)?.unwrap_or(Layout::IDWORKER);
        // The original knows no layout, only that worker ids have ten bits.
        if theirs != layout && !(server.is_original() && layout.max_worker() >= theirs.max_worker())
        {
            let message = format!("{}: its layout is {theirs}, not {layout}", client.url());
            return Err(answer(Error::new(ErrorKind::InvalidInput, message)));
        }
        Ok(server)
    }

    pub fn kind(&self) -> ServerKind {
        self.kind
    }

    pub fn is_original(&self) -> bool {
        self.kind == ServerKind::Original
    }

    pub fn allocate(&self, owner: &str) -> Result<(u32, Ownership), CallError> {
        let reply = self.get(&format!("/inc?ipu={}", escaped(owner))).map_err(|mut failure| {
            if self.is_original() && failure.is_answer && failure.is_in_doubt {
                let message = format!("{}, as it does when no worker id is free", failure.error);
                failure.error = Error::new(ErrorKind::NoWorkerId, message);
            }
            failure
        })?;
        Ok((self.one_worker(&reply)?, self.sole(owner, &reply)?))
    }

    pub fn workers_of(&self, owner: &str) -> Result<Vec<u32>, CallError> {
        self.workers(self.text(&self.get(&format!("/list?ipu={}", escaped(owner)))?)?)
    }

    /// Reports these worker ids, and gives the ownership of those that the server can speak for.
    pub fn sync(
        &self,
        by_names: BTreeMap<Names, Vec<u32>>,
    ) -> Result<BTreeMap<u32, Ownership>, CallError> {
        let mut ownerships = BTreeMap::new();
        for (Names { owner, former }, workers) in by_names {
            let ids = workers.iter().map(|worker| format!("{worker:04}")).collect::<Vec<_>>();
            let was = former.map(|former| format!("&was={}", escaped(&former))).unwrap_or_default();
            let reply =
                self.get(&format!("/sync?ipu={}&ids={}{was}", escaped(&owner), ids.join(",")))?;
            let (recorded, sole) = (self.workers(self.text(&reply)?)?, self.sole(&owner, &reply)?);
            let (own, contested) = match self.header::<String>(&reply, header::CONTESTED)? {
                Some(contested) => (recorded, self.workers(&contested)?),
                None => self.own_and_others(&owner)?,
            };
            for worker in workers {
                if contested.contains(&worker) {
                    ownerships.insert(worker, Ownership::Contested);
                } else if own.contains(&worker) {
                    ownerships.insert(worker, sole.clone());
                }
            }
        }
        Ok(ownerships)
    }

    /// From `U1:0010,0320;U2:0110`. The twin name is no other owner: Java reports our lock files under it.
    fn own_and_others(&self, owner: &str) -> Result<(Vec<u32>, Vec<u32>), CallError> {
        let (reply, mut own, mut others) = (self.get("/list")?, Vec::new(), Vec::new());
        for entry in self.text(&reply)?.split_terminator(';') {
            let (name, workers) = entry.rsplit_once(':').ok_or_else(|| self.unexpected(entry))?;
            if name == owner {
                own.extend(self.workers(workers)?);
            } else if name != twin(owner) {
                others.extend(self.workers(workers)?);
            }
        }
        Ok((own, others))
    }

    fn get(&self, path: &str) -> Result<Reply, CallError> {
        self.client.attempt(Method::GET, path, self.client.timeout(), |request| request)
    }

    fn sole(&self, owner: &str, reply: &Reply) -> Result<Ownership, CallError> {
        let not_before = UnixMillis(self.header(reply, header::NOT_BEFORE)?.unwrap_or(0));
        Ok(Ownership::Sole { owner: owner.into(), not_before })
    }

    fn header<T: FromStr>(&self, reply: &Reply, name: &str) -> Result<Option<T>, CallError> {
        let read = |value: &reqwest::header::HeaderValue| {
            value
                .to_str()
                .ok()
                .and_then(|text| text.parse().ok())
                .ok_or_else(|| self.unexpected(name))
        };
        reply.headers.get(name).map(read).transpose()
    }

    fn text<'r>(&self, reply: &'r Reply) -> Result<&'r str, CallError> {
        str::from_utf8(&reply.body).map(str::trim).map_err(|_| self.unexpected("no text"))
    }

    fn one_worker(&self, reply: &Reply) -> Result<u32, CallError> {
        let text = self.text(reply)?;
        match self.workers(text)?[..] {
            [worker] => Ok(worker),
            _ => Err(self.unexpected(text)),
        }
    }

    fn workers(&self, text: &str) -> Result<Vec<u32>, CallError> {
        let worker = |digits: &str| {
            let is_one = digits.len() >= 4 && digits.bytes().all(|byte| byte.is_ascii_digit());
            digits.parse().ok().filter(|_| is_one).ok_or_else(|| self.unexpected(text))
        };
        text.split_terminator(',').map(worker).collect()
    }

    fn unexpected(&self, text: &str) -> CallError {
        let (url, start) = (self.client.url(), &text[..text.floor_char_boundary(60)]);
        answer(Error::new(
            ErrorKind::Other,
            format!("{url} answered {start:?}, which is not a worker id"),
        ))
    }
}

pub(crate) fn answer(error: Error) -> CallError {
    CallError { error, is_in_doubt: false, is_answer: true, problem: None }
}
