//! Calls the store's script, at most once for each change, and remembers the store's version.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use redis::Cmd;
use tallymark_std::{Error, ErrorKind, SystemClock, os::random, outcome_unknown};

use super::wire::{garbled, reply_text};
use crate::{
    address::Address,
    link::{Call, Link},
    script::{self, Script},
};

#[derive(Clone, Copy)]
pub(super) struct CallOptions {
    /// It may change something, so it must not be applied twice.
    pub session: bool,
    /// Its answer depends on holds having expired.
    pub sweep: bool,
}

#[derive(Debug)]
pub(super) struct Caller {
    pub link: Link,
    script: Script,
    keys: [String; 2],
    retention_ms: u64,
    /// The term and the version of the last reply.
    pub seen: (String, u64),
    session: Option<Session>,
    /// The node's clock minus ours. It is 0 until the node refuses a session.
    skew_ms: i64,
}

/// Numbers a client's calls. Redis keeps the last call's answers, and repeats them if it is resent.
#[derive(Debug)]
struct Session {
    field: String,
    began: Instant,
    calls: u64,
}

impl Caller {
    pub fn new(address: Arc<Address>, retention: Duration) -> Self {
        Self {
            script: Script::new(script::STORE),
            keys: ["store", "index"].map(|name| address.key(name)),
            link: Link::new(address),
            retention_ms: retention.as_millis() as u64,
            seen: (String::new(), 0),
            session: None,
            skew_ms: 0,
        }
    }

    /// Gives the reply's lines after the first.
    pub fn call(
        &mut self,
        options: CallOptions,
        requests: impl Fn(&mut Cmd),
    ) -> Result<String, Error> {
        let mut may_have_run = false;
        self.call_until_answered(options, &mut may_have_run, &requests).map_err(|error| {
            if !(may_have_run && options.session) || error.kind() == ErrorKind::RolledBack {
                return error;
            }
            outcome_unknown(error)
        })
    }

    fn call_until_answered(
        &mut self,
        options: CallOptions,
        may_have_run: &mut bool,
        requests: &impl Fn(&mut Cmd),
    ) -> Result<String, Error> {
        let (mut sessions_refused, mut sweep_cursor) = (0, String::new());
        // Every attempt has the same number, so that Redis recognises a late copy.
        if options.session {
            self.number_the_call()?;
        }
        loop {
            let mut reply = self.send(options, &sweep_cursor, may_have_run, requests)?;
            let first_len = reply.find('\n').unwrap_or(reply.len());
            let mut words = reply[..first_len].split(' ');
            let (status, number) = (
                words.next().unwrap_or(""),
                words.next().and_then(|word| word.parse::<u64>().ok()),
            );
            match (status, number) {
                ("ok" | "more", Some(version)) => {
                    self.seen.1 = version;
                    words.next().inspect(|&term| self.seen.0 = term.into());
                    let is_answered = status == "ok";
                    reply.drain(..reply.len().min(first_len + 1));
                    if is_answered {
                        return Ok(reply);
                    } else if reply <= sweep_cursor {
                        // A cursor that does not rise would make the call loop.
                        return Err(garbled(&self.link.address));
                    }
                    sweep_cursor = reply;
                }
                ("session", Some(time)) if !*may_have_run && sessions_refused < 3 => {
                    self.skew_ms = time.cast_signed() - SystemClock::read().0.cast_signed();
                    (self.session, sessions_refused) = (None, sessions_refused + 1);
                    self.number_the_call()?;
                }
                _ => return Err(self.failure(status)),
            }
        }
    }

    fn send(
        &mut self,
        options: CallOptions,
        sweep_cursor: &str,
        may_have_run: &mut bool,
        requests: &impl Fn(&mut Cmd),
    ) -> Result<String, Error> {
        let address = &self.link.address;
        let (waits, must_exist) = (options.session && address.replicas > 0, !address.creates_store);
        let keys = self.keys.each_ref().map(String::as_str);
        let call = Call {
            script: &self.script,
            keys: &keys,
            waits_for_replicas: waits,
            retry_for: address.timeout,
        };
        let reply = self.link.call(&call, may_have_run, |command, is_first| {
            command.arg(&self.seen.0).arg(self.seen.1);
            match self.session.as_ref().filter(|_| options.session) {
                Some(session) => command.arg(&session.field).arg(session.calls),
                None => command.arg("").arg(""),
            };
            // WAIT covers only this connection's writes, so a repeat has to make one.
            let flags = [
                (is_first, 'n'),
                (options.sweep, 's'),
                (waits, 'w'),
                (must_exist && self.seen.0.is_empty(), 'e'),
            ];
            let mut flags: String =
                flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect();
            if !sweep_cursor.is_empty() {
                flags.extend([" ", sweep_cursor]);
            }
            requests(command.arg(flags).arg(self.retention_ms));
        });
        reply.map(reply_text)
    }

    fn number_the_call(&mut self) -> Result<(), Error> {
        let timeout = self.link.address.timeout;
        match &mut self.session {
            Some(session) if session.began.elapsed() < timeout => session.calls += 1,
            stale => {
                // Calls begin during one timeout, and two more let the last of them time out.
                let lifetime = (timeout * 3).as_millis() as u64;
                let ends = SystemClock::read().0.saturating_add_signed(self.skew_ms) + lifetime;
                let field = format!("t{ends:016} {lifetime} {:016x}", random()?);
                *stale = Some(Session { field, began: Instant::now(), calls: 1 });
            }
        }
        Ok(())
    }

    fn failure(&mut self, status: &str) -> Error {
        let (address, [data, index]) = (&self.link.address, &self.keys);
        let (kind, why) = match status {
            "rollback" => (
                ErrorKind::RolledBack,
                "it has lost changes that this client saw, by a rollback, an eviction or a flush; correct the \
                 counters and stock, then open the store again"
                    .into(),
            ),
            "evicted" => (
                ErrorKind::RolledBack,
                format!("one of {data} and {index} was evicted or deleted; restore a backup, or delete the other to start from nothing"),
            ),
            "missing" => (ErrorKind::RolledBack, format!("{data} is missing, and the URL says create=false")),
            "newer" => (ErrorKind::NewerFormat, format!("{data} is from a newer release; upgrade Tallymark")),
            "session" => {
                self.session = None;
                (ErrorKind::Unavailable, "its clock jumped, or the call took too long".into())
            }
            _ => return garbled(address),
        };
        Error::new(kind, format!("{address}: {why}"))
    }
}
