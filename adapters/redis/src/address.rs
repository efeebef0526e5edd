//! The URL of a Redis. No part of one is ever echoed, as a mistyped one may have its password
//! anywhere.

use std::{borrow::Cow, fmt, path::PathBuf, time::Duration};

use tallymark_std::{Error, ErrorKind, parse_duration};

const OPTIONS: &str = "prefix, group, replicas, timeout, create, ca, cert, key, sentinel_user, \
                       sentinel_password, and db for a Unix socket";

#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub topology: Topology,
    /// The node, the cluster's seeds, or the sentinels.
    pub hosts: Vec<Host>,
    pub db: u16,
    pub login: Login,
    pub tls: Option<Tls>,
    pub replicas: u16,
    pub timeout: Duration,
    pub creates_store: bool,
    prefix: String,
    group: String,
}

#[derive(Clone, Debug)]
pub(crate) enum Topology {
    Node,
    Cluster,
    Sentinel { master: String, login: Login },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Host {
    /// Or the path of a Unix socket.
    pub name: String,
    /// `None` for a Unix socket.
    pub port: Option<u16>,
}

#[derive(Clone, Default)]
pub(crate) struct Login {
    pub user: Option<String>,
    pub password: Option<String>,
}

/// Files in PEM.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tls {
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

/// Whether the scheme has TLS, and its variant: what follows its `+`.
fn read_scheme(scheme: &str) -> Option<(bool, &str)> {
    match scheme.split_once('+').unwrap_or((scheme, "node")) {
        ("unix", "node") => Some((false, "unix")),
        ("redis" | "valkey", variant) => Some((false, variant)),
        ("rediss" | "valkeys", variant) if variant != "unix" => Some((true, variant)),
        _ => None,
    }
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, Error> {
        let schemes = "it must begin with redis://, redis+sentinel:// or redis+cluster://, or rediss \
                       for TLS; a Unix socket is like redis+unix:///run/redis.sock";
        let (scheme, rest) = url.trim().split_once("://").ok_or_else(|| invalid(schemes))?;
        let scheme = scheme.to_ascii_lowercase();
        let (has_tls, variant) = read_scheme(&scheme).ok_or_else(|| invalid(schemes))?;
        let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        if rest.contains(['@', '#']) {
            return Err(invalid("write / ? # @ in a password or an option as %2F %3F %23 %40"));
        }
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (socket, path) = match (variant, hosts) {
            ("unix", "" | "localhost") if path.len() > 1 => (Some(decoded(path)?), ""),
            _ => (None, path),
        };
        let mut path = path.split('/').filter(|segment| !segment.is_empty());
        let (topology, default_port) = match variant {
            _ if variant == "node" || socket.is_some() => (Topology::Node, 6379),
            "cluster" => (Topology::Cluster, 6379),
            "sentinel" => {
                let master = path.next().ok_or_else(|| {
                    invalid("the master's name must follow the sentinels: HOST,HOST/NAME")
                })?;
                (Topology::Sentinel { master: decoded(master)?, login: Login::default() }, 26379)
            }
            _ => return Err(invalid(schemes)),
        };
        let db = path.next().map_or(Ok(0), str::parse).ok().filter(|_| path.next().is_none());
        let mut address = Self {
            topology,
            hosts: match socket {
                Some(name) => vec![Host { name, port: None }],
                None => hosts
                    .split(',')
                    .map(|host| Host::parse(host, default_port))
                    .collect::<Result<_, _>>()?,
            },
            db: db.ok_or_else(|| invalid("its path must be a database number"))?,
            login: Login::parse(login)?,
            tls: has_tls.then(Tls::default),
            replicas: 0,
            timeout: Duration::from_secs(5),
            creates_store: true,
            prefix: "tallymark:".into(),
            group: "default".into(),
        };
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            // The option would become part of a prefix or a group, and so name an empty store.
            if value.split_once('?').is_some_and(|(_, rest)| rest.contains('=')) {
                return Err(invalid(
                    "separate options with &; to keep a ? in a prefix or group that is in use, write %3F",
                ));
            }
            address.set(name, decoded(value)?)?;
        }
        address.check().map(|()| address)
    }

    /// The group is a hash tag, which keeps its keys in one slot of a cluster.
    pub fn key(&self, name: &str) -> String {
        format!("{}{{{}}}:{name}", self.prefix, self.group)
    }

    /// Redis quotes the arguments of a command that it does not know, AUTH included.
    pub fn without_passwords(&self, text: String) -> String {
        let sentinel = match &self.topology {
            Topology::Sentinel { login, .. } => login.password.as_ref(),
            _ => None,
        };
        let passwords = self.login.password.iter().chain(sentinel);
        passwords.fold(text, |text, password| text.replace(password, "***"))
    }

    fn set(&mut self, name: &str, value: String) -> Result<(), Error> {
        match (name, &mut self.topology, &mut self.tls) {
            ("db", ..) if self.hosts[0].port.is_none() => {
                self.db = value.parse().map_err(|_| invalid("db must be a database number"))?
            }
            ("prefix", ..) => self.prefix = value,
            ("group", ..) => self.group = value,
            ("replicas", ..) => {
                self.replicas =
                    value.parse().map_err(|_| invalid("replicas must be a whole number"))?
            }
            ("timeout", ..) => {
                let fits = |time: &Duration| (100..=600_000).contains(&time.as_millis());
                let timeout = parse_duration(&value).ok().filter(fits);
                self.timeout =
                    timeout.ok_or_else(|| invalid("timeout must be from 100ms to 10m"))?;
            }
            ("create", ..) => {
                self.creates_store =
                    value.parse().map_err(|_| invalid("create must be true or false"))?
            }
            ("ca", _, Some(tls)) => tls.ca = Some(value.into()),
            ("cert", _, Some(tls)) => tls.cert = Some(value.into()),
            ("key", _, Some(tls)) => tls.key = Some(value.into()),
            ("ca" | "cert" | "key", ..) => return Err(invalid("ca, cert and key need rediss://")),
            ("sentinel_user", Topology::Sentinel { login, .. }, _) => login.user = non_empty(value),
            ("sentinel_password", Topology::Sentinel { login, .. }, _) => {
                login.password = non_empty(value)
            }
            _ => {
                return Err(invalid(format!(
                    "an option is unknown or does not apply to this scheme; the options are {OPTIONS}"
                )));
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<(), Error> {
        let has_braces = |text: &str| text.contains(['{', '}']);
        Err(invalid(match (&self.topology, &self.tls) {
            (Topology::Node, _) if self.hosts.len() > 1 => {
                "several hosts need redis+cluster:// or redis+sentinel://"
            }
            (Topology::Cluster, _) if self.db != 0 => "a cluster has only database 0",
            (_, Some(_)) if !cfg!(feature = "tls") => {
                "this build has no TLS; turn on tallymark's tls feature"
            }
            (_, Some(tls)) if tls.cert.is_some() != tls.key.is_some() => {
                "cert and key must be given together"
            }
            _ if self.group.is_empty() || has_braces(&self.group) || has_braces(&self.prefix) => {
                "group must not be empty, and group and prefix must not contain braces"
            }
            _ => return Ok(()),
        }))
    }
}

impl Host {
    fn parse(text: &str, default_port: u16) -> Result<Self, Error> {
        let (name, port) = match text.rsplit_once(':') {
            Some((name, port)) if !text.ends_with(']') => (name, port.parse().ok()),
            _ => (text, Some(default_port)),
        };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        let name = match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
            Some(name) => name.parse::<std::net::Ipv6Addr>().is_ok().then_some(name),
            None => (!name.is_empty() && name.chars().all(is_plain)).then_some(name),
        };
        let host = name.zip(port).map(|(name, port)| Self { name: name.into(), port: Some(port) });
        host.ok_or_else(|| invalid("a host is like NAME, NAME:6379 or [::1]:6379"))
    }
}

impl Login {
    /// A lone word is a password, as it is to redis-cli.
    fn parse(text: &str) -> Result<Self, Error> {
        let (user, password) = text.split_once(':').unwrap_or(("", text));
        let login =
            Self { user: non_empty(decoded(user)?), password: non_empty(decoded(password)?) };
        match login {
            // The client would skip AUTH, and act as the default user.
            Self { user: Some(_), password: None } => Err(invalid("a user needs a password")),
            login => Ok(login),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = self.hosts.iter().map(Host::to_string).collect::<Vec<_>>().join(",");
        match &self.topology {
            Topology::Sentinel { master, .. } => write!(f, "Redis master {master:?} of {hosts}")?,
            _ => write!(f, "Redis at {hosts}")?,
        }
        if self.db == 0 { Ok(()) } else { write!(f, "/{}", self.db) }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { name, port: None } => f.write_str(name),
            Self { name, port: Some(port) } if name.contains(':') => write!(f, "[{name}]:{port}"),
            Self { name, port: Some(port) } => write!(f, "{name}:{port}"),
        }
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Login")
    }
}

fn non_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

fn decoded(text: &str) -> Result<String, Error> {
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8();
    decoded.map(Cow::into_owned).map_err(|_| invalid("it has a % escape that is not UTF-8"))
}

fn invalid(why: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("bad Redis URL: {why}"))
}
