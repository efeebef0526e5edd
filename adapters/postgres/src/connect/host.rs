//! The servers that a URL lists.

use std::{
    fmt, io,
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    path::Path,
};

use socket2::SockAddr;
use tallymark_std::{Error, os::while_in_a_library};
use tokio_postgres::Config;

use super::parameters::{Parameters, invalid};

pub(super) struct Host {
    /// A name, an IP address, the folder of a Unix socket, or `@` and an abstract socket's name.
    pub name: String,
    pub port: u16,
    /// From `hostaddr`, which spares the lookup.
    ip: Option<IpAddr>,
}

impl Host {
    pub fn list(parameters: &Parameters, config: &Config) -> Result<Vec<Self>, Error> {
        let (ips, ports) = (config.get_hostaddrs(), config.get_ports());
        let names: Vec<_> = match parameters.get("host") {
            Some(names) => names.split(',').collect(),
            None => vec![""; ips.len().max(1)],
        };
        if !ips.is_empty() && ips.len() != names.len() {
            return Err(invalid("give one hostaddr for each host"));
        }
        if ports.len() > 1 && ports.len() != names.len() {
            return Err(invalid("give one port, or one for each host"));
        }
        if ports.contains(&0) {
            return Err(invalid("a port is from 1 to 65535"));
        }
        let hosts = names.into_iter().enumerate().map(|(index, name)| {
            let ip = ips.get(index).copied();
            let name = match name {
                "" => ip.map_or_else(|| default_name().into(), |ip| ip.to_string()),
                name => name.into(),
            };
            Self { name, port: *ports.get(index).or(ports.first()).unwrap_or(&5432), ip }
        });
        Ok(hosts.collect())
    }

    pub fn is_unix_socket(&self) -> bool {
        self.ip.is_none() && self.name.starts_with(['/', '@'])
    }

    pub fn name_in_password_file(&self) -> &str {
        if self.name == default_name() { "localhost" } else { &self.name }
    }

    pub fn resolve(&self) -> io::Result<Vec<SockAddr>> {
        if self.is_unix_socket() {
            let path = format!("{}/.s.PGSQL.{}", self.name, self.port);
            let path = path.strip_prefix('@').map(|name| format!("\0{name}")).unwrap_or(path);
            return Ok(vec![SockAddr::unix(path)?]);
        }
        if let Some(ip) = self.ip.or_else(|| self.name.parse().ok()) {
            return Ok(vec![SocketAddr::new(ip, self.port).into()]);
        }
        // A child would inherit the resolver's locks.
        let _no_fork = while_in_a_library();
        Ok((&*self.name, self.port).to_socket_addrs()?.map(SockAddr::from).collect())
    }
}

/// libpq has this compiled in: the first by Linux distributions, `/tmp` by PostgreSQL itself.
fn default_name() -> &'static str {
    match "/var/run/postgresql" {
        _ if cfg!(windows) => "localhost",
        folder if Path::new(folder).is_dir() => folder,
        _ => "/tmp",
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, port, .. } = self;
        if name.contains(':') { write!(f, "[{name}]:{port}") } else { write!(f, "{name}:{port}") }
    }
}
