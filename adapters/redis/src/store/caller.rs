//! Calls the store's script, at most once for each change.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use redis::Cmd;
use tallymark_core::UnixMillis;
use tallymark_std::{
    Error, ErrorKind, StoreStatus, SuspendReason, SystemClock, os::random, outcome_unknown,
};

use super::{
    options::{CallKind, CallOptions, Sweep},
    proof::Proof,
    status::Suspension,
    wire::{garbled, reply_text},
};
use crate::{
    address::Address,
    link::{Call, Link},
    script::{self, Script},
};

pub(super) enum Reply {
    /// The reply's lines after the first.
    Answered(String),
    /// None of the requests was applied.
    Refused(Suspension),
}

/// What the attempts at one call have found out so far.
#[derive(Default)]
struct Attempts {
    may_have_run: bool,
    /// The lines for sweep.lua, once it has asked for them.
    callers: String,
    sweep_cursor: String,
    /// What the node said, when it last refused the time that we had reckoned with.
    node_time: Option<UnixMillis>,
    /// The script asked for it. Otherwise it is left out, as a missing key stalls a slot's migration.
    names_pool: bool,
    suspends_if_emptied: bool,
}

#[derive(Debug)]
pub(super) struct Caller {
    pub link: Link,
    script: Script,
    keys: [String; 3],
    retention_ms: u64,
    pub proof: Proof,
    /// A caller was just postponed, so the script is going to ask what the next ones need.
    pub expects_backlog: bool,
    session: Option<Session>,
    /// The node's clock minus ours. It is 0 until the node refuses a session or a date.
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
            keys: ["store", "index", "pool"].map(|name| address.key(name)),
            link: Link::new(address),
            retention_ms: retention.as_millis() as u64,
            proof: Proof::default(),
            expects_backlog: false,
            session: None,
            skew_ms: 0,
        }
    }

    /// Gives the reply's lines after the first. For a call that has no part which could pass alone.
    pub fn call(&mut self, options: CallOptions<'_>, request: &[&str]) -> Result<String, Error> {
        if options.kind.is_about_entries()
            && let Some(refusal) = self.refusal_of_this_handle()?.filter(|it| it.refuses_reads)
        {
            return Err(refusal.error);
        }
        match self.try_call(options, |command, _| _ = command.arg(request))? {
            Reply::Answered(lines) => Ok(lines),
            Reply::Refused(refusal) => Err(refusal.error),
        }
    }

    /// `requests` gets the node's time if the call is dated.
    pub fn try_call(
        &mut self,
        options: CallOptions<'_>,
        requests: impl Fn(&mut Cmd, UnixMillis),
    ) -> Result<Reply, Error> {
        let mut attempts = Attempts::default();
        if let (true, Sweep::Needed(callers)) = (self.expects_backlog, options.sweep) {
            attempts.callers = callers();
        }
        let reply = self.call_until_answered(options, &mut attempts, &requests);
        let is_in_doubt = attempts.may_have_run && options.kind.needs_session();
        let as_told = |error: Error| match is_in_doubt && error.kind() != ErrorKind::RolledBack {
            true => outcome_unknown(error),
            false => error,
        };
        match reply.map_err(as_told)? {
            Reply::Refused(it) => Ok(Reply::Refused(Suspension { error: as_told(it.error), ..it })),
            answered => {
                self.proof.has_repaired |= options.kind == CallKind::Repair;
                Ok(answered)
            }
        }
    }

    fn call_until_answered(
        &mut self,
        options: CallOptions<'_>,
        attempts: &mut Attempts,
        requests: &impl Fn(&mut Cmd, UnixMillis),
    ) -> Result<Reply, Error> {
        let (mut sessions_refused, mut times_refused) = (0, 0);
        // Every attempt has the same number, so that Redis recognises a late copy.
        if options.kind.needs_session() {
            self.number_the_call()?;
        }
        loop {
            let mut reply = self.send(options, attempts, requests)?;
            let first_len = reply.find('\n').unwrap_or(reply.len());
            let mut words = reply[..first_len].split(' ');
            let (word, number) = (
                words.next().unwrap_or(""),
                words.next().and_then(|word| word.parse::<u64>().ok()),
            );
            match (word, number) {
                ("ok" | "more" | "suspended", Some(version)) => {
                    let address = &self.link.address;
                    let learned = self.proof.learn(version, address.replicas == 0, words);
                    learned.ok_or_else(|| garbled(address))?;
                    let (is_answered, is_suspended) = (word == "ok", word == "suspended");
                    reply.drain(..reply.len().min(first_len + 1));
                    if is_answered {
                        return Ok(Reply::Answered(reply));
                    } else if is_suspended {
                        return self.suspension(&reply).map(Reply::Refused);
                    } else if reply == attempts.sweep_cursor {
                        // A cursor that does not move would make the call loop.
                        return Err(garbled(&self.link.address));
                    }
                    attempts.sweep_cursor = reply;
                }
                ("session", Some(time)) if !attempts.may_have_run && sessions_refused < 3 => {
                    attempts.node_time = Some(self.learn_time(time));
                    (self.session, sessions_refused) = (None, sessions_refused + 1);
                    self.number_the_call()?;
                }
                ("clock", Some(time)) if times_refused < 5 => {
                    attempts.node_time = Some(self.learn_time(time));
                    times_refused += 1;
                }
                ("backlog", _) if attempts.callers.is_empty() => match options.sweep {
                    Sweep::Needed(callers) => attempts.callers = callers(),
                    Sweep::Never | Sweep::Oldest => return Err(self.failure(word)),
                },
                ("pool", _) if !attempts.names_pool => attempts.names_pool = true,
                // With create=false, the operator has said that nobody empties this store.
                ("emptied", _)
                    if !attempts.suspends_if_emptied && !self.link.address.creates_store =>
                {
                    attempts.suspends_if_emptied = true;
                }
                ("emptied", _) if !self.proof.origin.is_empty() => {
                    self.proof.orphan();
                    if matches!(options.kind, CallKind::Read | CallKind::Change) {
                        return Ok(Reply::Refused(self.orphaned()));
                    }
                }
                _ => return Err(self.failure(word)),
            }
        }
    }

    fn learn_time(&mut self, time: u64) -> UnixMillis {
        self.skew_ms = time.cast_signed() - SystemClock::read().0.cast_signed();
        UnixMillis(time)
    }

    fn reckon_time(&self) -> UnixMillis {
        UnixMillis(SystemClock::read().0.saturating_add_signed(self.skew_ms))
    }

    fn suspension(&mut self, text: &str) -> Result<Suspension, Error> {
        let (address, status) = (&self.link.address, text.parse::<StoreStatus>()?);
        if status.has(SuspendReason::Moved) {
            self.proof.moved = Some(status.clone());
        }
        let cause = status.check_open().err().ok_or_else(|| garbled(address))?;
        let error = Error::new(cause.kind(), format!("{address}: {cause}"));
        Ok(Suspension { status, error, refuses_reads: false })
    }

    fn send(
        &mut self,
        CallOptions { kind, sweep, is_dated }: CallOptions<'_>,
        attempts: &mut Attempts,
        requests: &impl Fn(&mut Cmd, UnixMillis),
    ) -> Result<String, Error> {
        let now = is_dated.then(|| attempts.node_time.unwrap_or_else(|| self.reckon_time()));
        let (address, proof) = (&self.link.address, &self.proof);
        let waits = kind.needs_session() && address.replicas > 0;
        let must_exist =
            !address.creates_store && proof.origin.is_empty() && kind != CallKind::Status;
        let keys = self.keys.each_ref().map(String::as_str);
        let call = Call {
            script: &self.script,
            keys: &keys[..if attempts.names_pool || kind == CallKind::Admin { 3 } else { 2 }],
            waits_for_replicas: waits,
            retry_for: address.timeout,
        };
        let reply = self.link.call(&call, &mut attempts.may_have_run, |command, is_first| {
            command.arg(&proof.term).arg(proof.version);
            match self.session.as_ref().filter(|_| kind.needs_session()) {
                Some(session) => command.arg(&session.field).arg(session.calls),
                None => command.arg("").arg(""),
            };
            let flags = [
                (is_first, 'n'),
                (matches!(sweep, Sweep::Needed(_)), 's'),
                (matches!(sweep, Sweep::Oldest), 'l'),
                (waits, 'w'),
                (must_exist, 'e'),
                (attempts.suspends_if_emptied, 'x'),
                (kind == CallKind::Repair, 'r'),
                (!kind.is_about_entries(), 'a'),
            ];
            let mut flags: String =
                flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect();
            flags.extend(now.map(|now| (now.0 / 60_000).to_string()));
            if !(attempts.callers.is_empty() && attempts.sweep_cursor.is_empty()) {
                flags.extend([" ", &attempts.callers, &attempts.sweep_cursor]);
            }
            let known = format!("{} {} {}", self.retention_ms, proof.resumed_ms, proof.origin);
            requests(command.arg(flags).arg(known), now.unwrap_or(UnixMillis(0)));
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
        let (address, [data, index, _]) = (&self.link.address, &self.keys);
        let (kind, why) = match status {
            "evicted" => (
                ErrorKind::RolledBack,
                format!(
                    "one of {data} and {index} was evicted or deleted; restore a backup, or delete the other to start from nothing"
                ),
            ),
            "missing" => {
                (ErrorKind::RolledBack, format!("{data} is missing, and the URL says create=false"))
            }
            "newer" => (
                ErrorKind::NewerFormat,
                format!("{data} is from a newer release; upgrade Tallymark"),
            ),
            "session" | "clock" => {
                self.session = None;
                (ErrorKind::Unavailable, "its clock jumped, or the call took too long".into())
            }
            _ => return garbled(address),
        };
        Error::new(kind, format!("{address}: {why}"))
    }
}
