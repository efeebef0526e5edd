//! One connection that follows its keys: through restarts, failovers and moves of their slot.
//!
//! The client crate's cluster and sentinel connections resend commands without telling the caller.
//! This one resends only scripts that are safe to repeat, and reports when one may already have run.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use redis::{Cmd, FromRedisValue, RedisError, cmd};
use tallymark_std::{Backoff, Error, ErrorKind, Severity};

use crate::{
    address::{Address, Host, Topology},
    connect,
    connection::{Connection, FULL},
    inspect,
    script::Script,
};

const SENTINEL_TIMEOUT: Duration = Duration::from_millis(200);
/// After a failover the old master goes on answering for some seconds, and all of that is lost.
const ASK_SENTINELS_EVERY: Duration = Duration::from_millis(500);
/// How long Redis may take to build a large reply.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(crate) struct Link {
    pub address: Arc<Address>,
    /// The URL's hosts, and the nodes that a cluster has redirected to. The likeliest is first.
    hosts: Vec<Host>,
    open: Option<OpenConnection>,
    /// Before the first connection, a refused one is more likely a wrong address than a restart.
    has_connected: bool,
}

struct OpenConnection {
    connection: Connection,
    host: Host,
    has_run_a_script: bool,
    /// It follows an `ASK` redirection, and so is used for one call only.
    is_asking: bool,
    confirmed_at: Instant,
}

pub(crate) struct Call<'a> {
    pub script: &'a Script,
    pub keys: &'a [&'a str],
    /// Whether the address's replicas must have its writes.
    pub waits_for_replicas: bool,
    /// How long to try again for.
    pub retry_for: Duration,
}

enum CallError {
    Redis(RedisError),
    TooFewReplicas(u16),
}

impl Link {
    pub fn new(address: Arc<Address>) -> Self {
        Self { hosts: address.hosts.clone(), address, open: None, has_connected: false }
    }

    /// Runs a script. `arguments` learns whether it is the first on its connection. `may_have_run`
    /// is set if it was sent and no final reply came.
    pub fn call<T: FromRedisValue>(
        &mut self,
        call: &Call<'_>,
        may_have_run: &mut bool,
        arguments: impl Fn(&mut Cmd, bool),
    ) -> Result<T, Error> {
        let mut backoff = Backoff::for_network();
        loop {
            let outcome = self.attempt(call, may_have_run, &arguments);
            self.open.take_if(|open| open.is_asking);
            let failure = match outcome {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            if !self.recover(&failure) || !backoff.wait(call.retry_for) {
                return Err(self.too_old(&failure).unwrap_or_else(|| self.error(failure)));
            }
        }
    }

    /// An old Redis fails in the middle of a script, with an error that does not say why.
    fn too_old(&mut self, failure: &CallError) -> Option<Error> {
        if !matches!(failure, CallError::Redis(error) if code(error) == Some("ERR")) {
            return None;
        }
        let info: String = self
            .open
            .as_mut()?
            .connection
            .query(cmd("INFO").arg("server"))
            .inspect_err(|_| self.open = None)
            .ok()?;
        let version = info.lines().find_map(|line| line.strip_prefix("redis_version:"))?;
        let (severity, message) = inspect::version(&self.address, version);
        (severity == Severity::Fail).then(|| Error::new(ErrorKind::Other, message))
    }

    /// Sends one command to the node of the last script, or else to any.
    pub fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T, Error> {
        let mut backoff = Backoff::for_network();
        loop {
            let error = match self.connected().and_then(|open| open.connection.query(command)) {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let is_full = code(&error) == Some("FULL");
            self.open.take_if(|_| is_full || error.code().is_none());
            if !(is_full && backoff.wait(self.address.timeout)) {
                return Err(self.error(CallError::Redis(error)));
            }
        }
    }

    /// Sends one command to the node of the last script, and visits the pairs of its reply as they
    /// arrive. It uses up the link, since a part of the reply may be left unread.
    pub fn stream_pairs(
        mut self,
        command: &Cmd,
        mut visit: impl FnMut(Vec<u8>, Vec<u8>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let patience = self.address.timeout.max(LONGEST_PAUSE);
        let streamed = self.connected().and_then(|OpenConnection { connection, .. }| {
            for _ in 0..connection.query_array(command, patience)? / 2 {
                if let Err(error) = visit(connection.next_element()?, connection.next_element()?) {
                    return Ok(Err(error));
                }
            }
            Ok(Ok(()))
        });
        streamed.map_err(|error| self.error(CallError::Redis(error)))?
    }

    fn attempt<T: FromRedisValue>(
        &mut self,
        call: &Call<'_>,
        may_have_run: &mut bool,
        arguments: &impl Fn(&mut Cmd, bool),
    ) -> Result<T, CallError> {
        let replicas = if call.waits_for_replicas { self.address.replicas } else { 0 };
        let wait_ms = (self.attempt_timeout() / 2).as_millis() as u64;
        let open = self.connected().map_err(CallError::Redis)?;
        let mut run = |verb: &str, script: &str| {
            if open.is_asking {
                open.connection.query::<()>(&cmd("ASKING"))?;
            }
            let mut command = Cmd::with_capacity(16, 256);
            command.arg(verb).arg(script).arg(call.keys.len()).arg(call.keys);
            // A node that lacks the script may be another one, behind a proxy.
            arguments(&mut command, !open.has_run_a_script || verb == "EVAL");
            open.connection.query(&command)
        };
        let reply = match run("EVALSHA", &call.script.sha) {
            Err(error) if error.code() == Some("NOSCRIPT") => run("EVAL", call.script.source),
            reply => reply,
        };
        let reply = reply.map_err(|error| {
            *may_have_run |= error.code().is_none();
            CallError::Redis(error)
        })?;
        open.has_run_a_script = true;
        if replicas > 0 {
            let reached = open.connection.query::<u16>(cmd("WAIT").arg(replicas).arg(wait_ms));
            if !reached.as_ref().is_ok_and(|&reached| reached >= replicas) {
                *may_have_run = true;
                return Err(reached.map_or_else(CallError::Redis, CallError::TooFewReplicas));
            }
        }
        Ok(reply)
    }

    fn connected(&mut self) -> Result<&mut OpenConnection, RedisError> {
        let timeout = self.attempt_timeout();
        if let (Topology::Sentinel { .. }, Some(open)) = (&self.address.topology, &mut self.open)
            && open.confirmed_at.elapsed() > ASK_SENTINELS_EVERY
        {
            let master = connect::ask_sentinels(
                &self.address,
                &mut self.hosts,
                timeout.min(SENTINEL_TIMEOUT),
            );
            open.confirmed_at = Instant::now();
            self.open.take_if(|open| master.is_ok_and(|master| master != open.host));
        }
        match &mut self.open {
            Some(open) => Ok(open),
            none => {
                let (connection, host) =
                    connect::to_primary(&self.address, &mut self.hosts, timeout)?;
                self.has_connected = true;
                Ok(none.insert(OpenConnection::new(connection, host)))
            }
        }
    }

    /// Leaves time to try again after a reply that never comes.
    fn attempt_timeout(&self) -> Duration {
        self.address.timeout * 2 / 5
    }

    /// Prepares another attempt, and says whether one could help.
    fn recover(&mut self, failure: &CallError) -> bool {
        let CallError::Redis(error) = failure else { return true };
        match code(error) {
            Some(code @ ("MOVED" | "ASK")) => {
                let here = self.open.take().map(|open| open.host);
                let Some(there) = redirection(error, here) else { return false };
                if code == "MOVED" {
                    self.hosts.retain(|host| *host != there);
                    self.hosts.insert(0, there);
                } else if let Ok(connection) =
                    connect::to_node(&self.address, &there, self.attempt_timeout())
                {
                    self.open = Some(OpenConnection {
                        is_asking: true,
                        ..OpenConnection::new(connection, there)
                    });
                }
                true
            }
            Some("TRYAGAIN" | "LOADING" | "BUSY" | "NOREPLICAS") => true,
            Some("READONLY" | "MASTERDOWN" | "CLUSTERDOWN" | "UNBLOCKED" | "FULL") => {
                self.open = None;
                self.hosts.rotate_left(1);
                true
            }
            Some(_) => false,
            None => {
                self.open = None;
                self.has_connected && error.is_io_error()
            }
        }
    }

    fn error(&self, failure: CallError) -> Error {
        let address = &self.address;
        let error = match failure {
            CallError::Redis(error) => error,
            CallError::TooFewReplicas(reached) => {
                let message =
                    format!("{address}: {reached} of {} replicas acknowledged", address.replicas);
                return Error::new(ErrorKind::Unavailable, message);
            }
        };
        let text = match error.code().zip(error.detail()) {
            Some((code, detail)) => format!("{code} {detail}"),
            None if error.is_timeout() => "it did not answer in time".into(),
            None => error.to_string(),
        };
        let text = address.without_passwords(text);
        let (kind, text) = match (code(&error), error.kind()) {
            (Some("DAMAGED"), _) => {
                let what = text.split_once(DAMAGED).map_or("", |(_, what)| what);
                let what = what.split(" script: ").next().unwrap_or(what);
                (ErrorKind::Damaged, format!("{what} is damaged; restore a backup"))
            }
            (Some("WRONGTYPE"), _) => (
                ErrorKind::Damaged,
                "one of Tallymark's keys holds something else; use another prefix".into(),
            ),
            (Some("NOAUTH" | "WRONGPASS"), _) | (_, redis::ErrorKind::AuthenticationFailed) => {
                (ErrorKind::InvalidInput, "the user or password is missing or wrong".into())
            }
            (Some("CROSSSLOT"), _) => {
                (ErrorKind::InvalidInput, "Icicle's keys do not work on a cluster".into())
            }
            (Some("NOPERM"), _) | (_, redis::ErrorKind::InvalidClientConfig) => {
                (ErrorKind::InvalidInput, text)
            }
            (Some("ERR"), _) => (ErrorKind::Other, text),
            _ => (ErrorKind::Unavailable, text),
        };
        let (message, whole) = (format!("{address}: {text}"), format!("{error} {error:?}"));
        // A source is printed too, so one that quotes a password is left out.
        match address.without_passwords(whole.clone()) == whole {
            true => Error::with_source(kind, message, error),
            false => Error::new(kind, message),
        }
    }
}

impl OpenConnection {
    fn new(connection: Connection, host: Host) -> Self {
        Self {
            connection,
            host,
            has_run_a_script: false,
            is_asking: false,
            confirmed_at: Instant::now(),
        }
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.address)
    }
}

const DAMAGED: &str = "tallymark damaged: ";

/// Redis 6 wraps the errors of a script's commands in one of its own.
fn code(error: &RedisError) -> Option<&str> {
    match error.code().zip(error.detail()) {
        Some((_, detail)) if detail.contains(DAMAGED) => Some("DAMAGED"),
        Some(("ERR", detail)) if detail.contains(FULL) => Some("FULL"),
        Some(("ERR", detail)) => {
            let inner = ["READONLY", "WRONGTYPE", "NOREPLICAS", "OOM", "MISCONF"];
            inner.into_iter().find(|code| detail.contains(code)).or(Some("ERR"))
        }
        _ => error.code(),
    }
}

/// `SLOT HOST:PORT`, where no host means the one that replied.
fn redirection(error: &RedisError, here: Option<Host>) -> Option<Host> {
    let (name, port) = error.detail()?.split(' ').nth(1)?.rsplit_once(':')?;
    let name = if name.is_empty() { here?.name } else { name.trim_matches(['[', ']']).into() };
    Some(Host { name, port: Some(port.parse().ok()?) })
}
