//! idworker's four routes. Ours adds headers to their replies; the original has none, and sends
//! its errors with status 200.

use std::{collections::BTreeMap, str::FromStr, time::Duration};

use reqwest::Method;
use tallymark_core::{Layout, UnixMillis};
use tallymark_std::{
    Error, ErrorKind,
    adapter::{Claimed, Standing},
};

use crate::{
    client::{Client, Setback, escaped},
    transport::Reply,
    wire::header,
};

/// A server that has answered `/see`.
pub(crate) struct Idworker<'a> {
    client: &'a Client,
    is_original: bool,
}

impl Client {
    /// Whether it answers idworker's protocol in this layout, and is the original server.
    pub fn is_original(&self, layout: Layout) -> Result<bool, Error> {
        let greeted = Idworker::greet(self, layout, self.timeout());
        greeted.map(|server| server.is_original).map_err(|setback| setback.error)
    }
}

impl<'a> Idworker<'a> {
    /// Learns whose server it is before anything is changed.
    pub fn greet(client: &'a Client, layout: Layout, patience: Duration) -> Result<Self, Setback> {
        let reply = client.attempt(Method::GET, "/see", patience, |request| request)?;
        let server = Self { client, is_original: !reply.headers.contains_key(header::LAYOUT) };
        server.one_worker(&reply)?;
        let theirs = server.header(&reply, header::LAYOUT)?.unwrap_or(Layout::IDWORKER);
        // The original knows no layout, only that worker ids have ten bits.
        if theirs != layout && !(server.is_original && layout.max_worker() >= theirs.max_worker()) {
            let message = format!("{}: its layout is {theirs}, not {layout}", client.url());
            return Err(answer(Error::new(ErrorKind::InvalidInput, message)));
        }
        Ok(server)
    }

    pub fn is_original(&self) -> bool {
        self.is_original
    }

    /// The name under which `owner` is given worker ids.
    pub fn name_for(&self, owner: &str) -> String {
        // The original forgets the worker ids of any other user name, and gives them out again.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let is_unfit = |c: char| {
            if self.is_original { !is_plain(c) } else { c.is_control() || ";:,".contains(c) }
        };
        let user_at = owner.match_indices('.').nth(3).map_or(0, |(at, _)| at + 1);
        let (address, user) = owner.split_at(user_at);
        // Short enough for the worker file.
        format!("{address}{}", user[..user.floor_char_boundary(100)].replace(is_unfit, "_"))
    }

    pub fn allocate(&self, owner: &str) -> Result<(u32, Standing), Setback> {
        let reply = self.get(&format!("/inc?ipu={}", escaped(owner))).map_err(|mut setback| {
            if self.is_original && setback.is_answer && setback.is_in_doubt {
                let message = format!("{}, as it does when no worker id is free", setback.error);
                setback.error = Error::new(ErrorKind::NoWorkerId, message);
            }
            setback
        })?;
        Ok((self.one_worker(&reply)?, self.sole(owner, &reply)?))
    }

    pub fn workers_of(&self, owner: &str) -> Result<Vec<u32>, Setback> {
        self.workers(self.text(&self.get(&format!("/list?ipu={}", escaped(owner)))?)?)
    }

    /// Reports the claims, and gives the standing of those that the server can speak for.
    pub fn sync(&self, claims: &[Claimed]) -> Result<BTreeMap<u32, Standing>, Setback> {
        let (mut by_owner, mut standings) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        for Claimed { worker, owner, former, .. } in claims {
            // The original cannot change an owner, and has Java's files under their own names.
            let names = match self.is_original {
                true => (former.as_ref().unwrap_or(owner).clone(), None),
                false => (self.name_for(owner), former.as_deref()),
            };
            by_owner.entry(names).or_default().push(*worker);
        }
        for ((owner, former), workers) in by_owner {
            let ids = workers.iter().map(|worker| format!("{worker:04}")).collect::<Vec<_>>();
            let was = former.map(|former| format!("&was={}", escaped(former))).unwrap_or_default();
            let reply =
                self.get(&format!("/sync?ipu={}&ids={}{was}", escaped(&owner), ids.join(",")))?;
            let (recorded, sole) = (self.workers(self.text(&reply)?)?, self.sole(&owner, &reply)?);
            let (own, contested) = match self.header::<String>(&reply, header::CONTESTED)? {
                Some(contested) => (recorded, self.workers(&contested)?),
                None => self.own_and_others(&owner)?,
            };
            for worker in workers {
                if contested.contains(&worker) {
                    standings.insert(worker, Standing::Contested);
                } else if own.contains(&worker) {
                    standings.insert(worker, sole.clone());
                }
            }
        }
        Ok(standings)
    }

    /// From `U1:0010,0320;U2:0110`.
    fn own_and_others(&self, owner: &str) -> Result<(Vec<u32>, Vec<u32>), Setback> {
        let (reply, mut own, mut others) = (self.get("/list")?, Vec::new(), Vec::new());
        for entry in self.text(&reply)?.split_terminator(';') {
            let (name, workers) = entry.rsplit_once(':').ok_or_else(|| self.unexpected(entry))?;
            (if name == owner { &mut own } else { &mut others }).extend(self.workers(workers)?);
        }
        Ok((own, others))
    }

    fn get(&self, path: &str) -> Result<Reply, Setback> {
        self.client.attempt(Method::GET, path, self.client.timeout(), |request| request)
    }

    fn sole(&self, owner: &str, reply: &Reply) -> Result<Standing, Setback> {
        let not_before = UnixMillis(self.header(reply, header::NOT_BEFORE)?.unwrap_or(0));
        Ok(Standing::Sole { owner: owner.into(), not_before })
    }

    fn header<T: FromStr>(&self, reply: &Reply, name: &str) -> Result<Option<T>, Setback> {
        let read = |value: &reqwest::header::HeaderValue| {
            value
                .to_str()
                .ok()
                .and_then(|text| text.parse().ok())
                .ok_or_else(|| self.unexpected(name))
        };
        reply.headers.get(name).map(read).transpose()
    }

    fn text<'r>(&self, reply: &'r Reply) -> Result<&'r str, Setback> {
        str::from_utf8(&reply.body).map(str::trim).map_err(|_| self.unexpected("no text"))
    }

    fn one_worker(&self, reply: &Reply) -> Result<u32, Setback> {
        let text = self.text(reply)?;
        match self.workers(text)?[..] {
            [worker] => Ok(worker),
            _ => Err(self.unexpected(text)),
        }
    }

    fn workers(&self, text: &str) -> Result<Vec<u32>, Setback> {
        let worker = |digits: &str| {
            let is_one = digits.len() >= 4 && digits.bytes().all(|byte| byte.is_ascii_digit());
            digits.parse().ok().filter(|_| is_one).ok_or_else(|| self.unexpected(text))
        };
        text.split_terminator(',').map(worker).collect()
    }

    fn unexpected(&self, text: &str) -> Setback {
        let (url, start) = (self.client.url(), &text[..text.floor_char_boundary(60)]);
        answer(Error::new(
            ErrorKind::Other,
            format!("{url} answered {start:?}, which is no worker id"),
        ))
    }
}

pub(crate) fn answer(error: Error) -> Setback {
    Setback { error, is_in_doubt: false, is_answer: true }
}
