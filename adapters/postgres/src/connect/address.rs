//! What a URL says: where the database is, how to log in, and the store's own options.

use std::{
    env,
    error::Error as _,
    fmt,
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use tallymark_std::{Error, ErrorKind, os::while_in_a_library, parse_duration};
use tokio_postgres::Config;

use super::{
    Connection,
    handshake::{Handshake, Rejection},
    host::Host,
    parameters::{Parameters, invalid},
    password_file,
    tls::Tls,
};

/// What tokio-postgres reads as libpq does.
const FOR_THE_DRIVER: [&str; 13] = [
    "hostaddr",
    "port",
    "password",
    "options",
    "connect_timeout",
    "load_balance_hosts",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_count",
    "tcp_user_timeout",
    "channel_binding",
    "sslnegotiation",
];

pub(crate) struct Address {
    pub schema: Option<String>,
    pub creates: bool,
    /// How long to wait for a reply.
    pub timeout: Duration,
    pub lock_timeout: Duration,
    pub max_connections: usize,
    location: String,
    hosts: Vec<Host>,
    /// The index of the host that was last connected to.
    last_host: AtomicUsize,
    wants_primary: bool,
    config: Config,
    password_file: Option<PathBuf>,
    tls: Tls,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, Error> {
        Self::new(&Parameters::read(url, |name| env::var(name).ok())?)
    }

    /// Has no password.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// Tries each host once. Of several, only one that takes writes will do.
    pub fn connect(&self) -> Result<Connection, Error> {
        let (first, count) = (self.last_host.load(Relaxed), self.hosts.len());
        let (mut kind, mut reasons) = (ErrorKind::Unavailable, Vec::new());
        for index in (first..count).chain(0..first) {
            let host = &self.hosts[index];
            match self.connect_to(host) {
                Ok(connection) => {
                    self.last_host.store(index, Relaxed);
                    return Ok(connection);
                }
                Err(Rejection { is_permanent, reason, .. }) => {
                    if is_permanent {
                        kind = ErrorKind::InvalidInput;
                    }
                    reasons.push(if count > 1 { format!("{host}: {reason}") } else { reason });
                }
            }
        }
        Err(Error::new(
            kind,
            format!("cannot connect to {}: {}", self.location, reasons.join("; ")),
        ))
    }

    fn connect_to(&self, host: &Host) -> Result<Connection, Rejection> {
        let mut config = self.config.clone();
        let mut unused_file = None;
        if let (None, Some(path)) = (config.get_password(), &self.password_file) {
            match password_file::find(path, host, &config) {
                Ok(Some(password)) => _ = config.password(password),
                Ok(None) => {}
                Err(why) => unused_file = Some(why),
            }
        }
        let handshake = Handshake {
            host,
            config: &config,
            tls: &self.tls,
            timeout: config.get_connect_timeout().copied().unwrap_or(self.timeout),
            wants_primary: self.wants_primary,
        };
        handshake.connect().map_err(|mut rejection| {
            if let Some(why) = unused_file.filter(|_| rejection.is_permanent) {
                rejection.reason += &format!(" ({why})");
            }
            rejection
        })
    }

    fn new(parameters: &Parameters) -> Result<Self, Error> {
        parameters.choice("gssencmode", &["disable", "prefer"])?;
        parameters.choice("client_encoding", &["UTF8", "utf8", "UTF-8", "utf-8", "auto"])?;
        // The other values ask for a standby, which takes no writes.
        let target =
            parameters.choice("target_session_attrs", &["any", "read-write", "primary"])?;
        let config = driver_config(parameters)?;
        let hosts = Host::list(parameters, &config)?;
        let names = hosts.iter().map(Host::to_string).collect::<Vec<_>>().join(",");
        let home = {
            let _no_fork = while_in_a_library();
            env::home_dir()
        };
        let max_connections = parameters.given("max_connections").map_or(Ok(8), str::parse);
        Ok(Self {
            schema: parameters.given("schema").map(String::from),
            creates: (parameters.given("create").map_or(Ok(true), str::parse))
                .map_err(|_| invalid("create must be true or false"))?,
            timeout: timeout(parameters, "timeout")?,
            lock_timeout: timeout(parameters, "lock_timeout")?,
            max_connections: (max_connections.ok().filter(|count| (2..=1000).contains(count)))
                .ok_or_else(|| invalid("max_connections must be from 2 to 1000"))?,
            location: format!("PostgreSQL at {names}/{}", config.get_dbname().unwrap_or_default()),
            last_host: AtomicUsize::new(0),
            wants_primary: hosts.len() > 1 || target.is_some_and(|target| target != "any"),
            password_file: (parameters.path("passfile"))
                .or_else(|| Some(home.as_ref()?.join(".pgpass"))),
            tls: Tls::new(parameters, home)?,
            hosts,
            config,
        })
    }
}

fn driver_config(parameters: &Parameters) -> Result<Config, Error> {
    let pairs = FOR_THE_DRIVER.into_iter().filter_map(|name| {
        let value = parameters.get(name)?.replace('\\', r"\\").replace('\'', r"\'");
        Some(format!("{}='{value}' ", name.replace("_count", "_retries")))
    });
    // Its errors name the parameter, and never the value.
    let mut config: Config =
        pairs.collect::<String>().parse().map_err(|error: tokio_postgres::Error| {
            invalid(error.source().unwrap_or(&error).to_string().replace("_retries", "_count"))
        })?;
    let user = match parameters.get("user") {
        Some(user) => user.into(),
        None => {
            let _no_fork = while_in_a_library();
            whoami::username()
                .map_err(|_| invalid("it must name a user, as this process has none"))?
        }
    };
    let name = parameters.get("application_name").or(parameters.get("fallback_application_name"));
    config.application_name(name.unwrap_or("tallymark"));
    config.dbname(parameters.get("dbname").unwrap_or(&user)).user(user);
    Ok(config)
}

fn timeout(parameters: &Parameters, name: &str) -> Result<Duration, Error> {
    let fits = |time: &Duration| (100..=600_000).contains(&time.as_millis());
    let time = parse_duration(parameters.given(name).unwrap_or("5s")).ok().filter(fits);
    time.ok_or_else(|| invalid(format!("{name} must be a time with its unit, from 100ms to 10m")))
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.location)
    }
}

#[cfg(test)]
mod tests;
