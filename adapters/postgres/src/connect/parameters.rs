//! The parameters of a connection, from a URL and the environment, by libpq's rules.
//!
//! tokio-postgres reads URLs differently: it refuses parameters that libpq knows, and adds a host
//! or port where libpq replaces it. No value is ever echoed, as a mistyped URL may have its password
//! anywhere.

use std::{borrow::Cow, collections::BTreeMap, fmt, path::PathBuf};

use tallymark_std::{Error, ErrorKind};

/// Each parameter, and the variable that stands in for it.
const KNOWN: [(&str, Option<&str>); 37] = [
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("port", Some("PGPORT")),
    ("dbname", Some("PGDATABASE")),
    ("user", Some("PGUSER")),
    ("password", Some("PGPASSWORD")),
    ("passfile", Some("PGPASSFILE")),
    ("options", Some("PGOPTIONS")),
    ("application_name", Some("PGAPPNAME")),
    ("fallback_application_name", None),
    ("client_encoding", None),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("keepalives", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("keepalives_count", None),
    ("tcp_user_timeout", None),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslsni", Some("PGSSLSNI")),
    ("sslcompression", None),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("requiressl", Some("PGREQUIRESSL")),
    ("schema", None),
    ("create", None),
    ("timeout", None),
    ("lock_timeout", None),
    ("max_connections", None),
];

/// To ignore one of these would connect to another database, or with fewer checks than were asked for.
const UNSUPPORTED: [(&str, &str); 5] = [
    ("service", "PGSERVICE"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslcertmode", "PGSSLCERTMODE"),
];

const ESCAPES: &str = "write @ / ? & = % in a password or another value as %40 %2F %3F %26 %3D %25";

pub(super) struct Parameters(BTreeMap<String, String>);

impl Parameters {
    pub fn read(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let mut parameters = Self::of_url(url.trim())?;
        for (name, variable_name) in UNSUPPORTED {
            if variable(variable_name).is_some_and(|value| !value.is_empty()) {
                return Err(invalid(format!("{name} is not supported; unset {variable_name}")));
            }
        }
        for (name, variable_name) in KNOWN {
            if let Some(value) = variable_name.and_then(&variable) {
                parameters.0.entry(name.into()).or_insert(value);
            }
        }
        Ok(parameters)
    }

    /// An empty value asks for the default.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.given(name).filter(|value| !value.is_empty())
    }

    pub fn given(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from)
    }

    /// The value, which must be one of `allowed`.
    pub fn choice(&self, name: &str, allowed: &[&str]) -> Result<Option<&str>, Error> {
        match self.get(name) {
            Some(value) if !allowed.contains(&value) => {
                Err(invalid(format!("{name} must be one of: {}", allowed.join(", "))))
            }
            value => Ok(value),
        }
    }

    fn of_url(url: &str) -> Result<Self, Error> {
        let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
        let rest =
            rest.ok_or_else(|| invalid("it must begin with postgres:// or postgresql://"))?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        // These would put a piece of a password where errors show it.
        if database.contains(['@', '=']) || hosts.contains('=') {
            return Err(invalid(ESCAPES));
        }
        let hosts = hosts.split(',').map(host_and_port).collect::<Result<Vec<_>, _>>()?;
        let (hosts, ports): (Vec<_>, Vec<_>) = hosts.into_iter().unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        let mut parameters = Self(BTreeMap::new());
        let names = ["user", "password", "host", "port", "dbname"];
        for (name, value) in names.into_iter().zip([user, password, &hosts, &ports, database]) {
            if !value.is_empty() {
                parameters.0.insert(name.into(), decoded(value)?);
            }
        }
        parameters.add_query(query).map(|()| parameters)
    }

    fn add_query(&mut self, query: &str) -> Result<(), Error> {
        let mut may_be_password = query.contains('@');
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = (pair.split_once('='))
                .filter(|(_, value)| !value.contains('='))
                .ok_or_else(|| invalid(format!("parameters are like ?a=1&b=2; {ESCAPES}")))?;
            let (name, value) = match (decoded(name)?, decoded(value)?) {
                // JDBC's spelling, which libpq takes too.
                (name, value) if name == "ssl" && value == "true" => {
                    ("sslmode".into(), "require".into())
                }
                pair => pair,
            };
            if !KNOWN.iter().any(|(known, _)| *known == name) {
                let is_a_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                return Err(invalid(match is_a_word && !may_be_password {
                    true => format!("the parameter {name} is unknown or not supported"),
                    false => format!("a parameter is unknown or not supported; {ESCAPES}"),
                }));
            }
            may_be_password |= name == "password";
            self.0.insert(name, value);
        }
        Ok(())
    }
}

fn host_and_port(text: &str) -> Result<(&str, &str), Error> {
    let Some(bracketed) = text.strip_prefix('[') else {
        return Ok(text.split_once(':').unwrap_or((text, "")));
    };
    let parts = bracketed.split_once("]:").or_else(|| Some((bracketed.strip_suffix(']')?, "")));
    parts
        .filter(|(host, _)| !host.is_empty())
        .ok_or_else(|| invalid("an IPv6 host is like [::1] or [::1]:5432"))
}

fn decoded(text: &str) -> Result<String, Error> {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        return Err(invalid(ESCAPES));
    }
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8().map(Cow::into_owned);
    (decoded.ok().filter(|text| !text.contains('\0')))
        .ok_or_else(|| invalid("it has a % escape that is zero or is not UTF-8"))
}

pub(super) fn invalid(why: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("bad PostgreSQL URL or PG variable: {why}"))
}
