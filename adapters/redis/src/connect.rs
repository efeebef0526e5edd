//! Opens a connection to the node that an address leads to.

use std::time::Duration;

use redis::{
    Client, Connection, ConnectionAddr, ConnectionInfo, ErrorKind, IntoConnectionInfo,
    RedisConnectionInfo, RedisError, RedisResult, cmd, io::tcp::TcpSettings,
};

use crate::address::{Address, Host, Login, Tls, Topology};

/// Tries each of `hosts`, and moves those that fail to the back.
pub(crate) fn to_primary(
    address: &Address,
    hosts: &mut [Host],
    timeout: Duration,
) -> RedisResult<(Connection, Host)> {
    if let Topology::Sentinel { .. } = address.topology {
        let master = ask_sentinels(address, hosts, timeout)?;
        return Ok((to_node(address, &master, timeout)?, master));
    }
    first_that_answers(hosts, |host| Ok((to_node(address, host, timeout)?, host.clone())))
}

pub(crate) fn to_node(
    address: &Address,
    host: &Host,
    timeout: Duration,
) -> RedisResult<Connection> {
    open(host, &address.login, address.db, address.tls.as_ref(), timeout)
}

pub(crate) fn ask_sentinels(
    address: &Address,
    hosts: &mut [Host],
    timeout: Duration,
) -> RedisResult<Host> {
    let Topology::Sentinel { master, login } = &address.topology else {
        return Err((ErrorKind::InvalidClientConfig, "there are no sentinels").into());
    };
    first_that_answers(hosts, |host| {
        let mut sentinel = open(host, login, 0, address.tls.as_ref(), timeout)?;
        let found: Option<_> =
            cmd("SENTINEL").arg("get-master-addr-by-name").arg(master).query(&mut sentinel)?;
        let unknown =
            || (ErrorKind::InvalidClientConfig, "the sentinels know no such master").into();
        found.map(|(name, port)| Host { name, port }).ok_or_else(unknown)
    })
}

fn first_that_answers<T>(
    hosts: &mut [Host],
    mut ask: impl FnMut(&Host) -> RedisResult<T>,
) -> RedisResult<T> {
    let mut left = hosts.len();
    loop {
        left -= 1;
        let answer = ask(&hosts[0]).inspect_err(|_| hosts.rotate_left(1));
        if answer.is_ok() || left == 0 {
            return answer;
        }
    }
}

fn open(
    host: &Host,
    login: &Login,
    db: u16,
    tls: Option<&Tls>,
    timeout: Duration,
) -> RedisResult<Connection> {
    let settings = RedisConnectionInfo::default().set_db(db.into()).set_skip_set_lib_name();
    let settings = login.user.iter().fold(settings, RedisConnectionInfo::set_username);
    let settings = login.password.iter().fold(settings, RedisConnectionInfo::set_password);
    let (name, port) = (host.name.clone(), host.port);
    let place = match tls {
        Some(_) => ConnectionAddr::TcpTls { host: name, port, insecure: false, tls_params: None },
        None => ConnectionAddr::Tcp(name, port),
    };
    let info = place.into_connection_info()?.set_redis_settings(settings);
    let info = info.set_tcp_settings(TcpSettings::default().set_nodelay(true));
    let mut connection = client(info, tls)?.get_connection_with_timeout(timeout)?;
    connection.set_read_timeout(Some(timeout))?;
    connection.set_write_timeout(Some(timeout))?;
    // A failed handshake then cannot be taken for a change whose reply was lost.
    match cmd("PING").exec(&mut connection) {
        Err(error) if error.code() != Some("NOPERM") => Err(error),
        _ => Ok(connection),
    }
}

#[cfg(feature = "tls")]
fn client(info: ConnectionInfo, tls: Option<&Tls>) -> RedisResult<Client> {
    let Some(Tls { ca, cert, key }) = tls else { return Client::open(info) };
    // rustls panics if a program links two providers and chooses neither. A chosen one stays.
    #[allow(deprecated, reason = "ring builds quickly and anywhere, though it is not post-quantum")]
    let _already_chosen = rustls::crypto::ring::default_provider().install_default();
    let read = |option: &str, path: &Option<std::path::PathBuf>| {
        let unreadable = |cause| {
            RedisError::from((
                ErrorKind::InvalidClientConfig,
                "cannot read a file",
                format!("{option}: {cause}"),
            ))
        };
        path.as_ref().map(std::fs::read).transpose().map_err(unreadable)
    };
    let client_tls = read("cert", cert)?.zip(read("key", key)?);
    let client_tls = client_tls
        .map(|(client_cert, client_key)| redis::ClientTlsConfig { client_cert, client_key });
    Client::build_with_tls(info, redis::TlsCertificates { client_tls, root_cert: read("ca", ca)? })
}

#[cfg(not(feature = "tls"))]
fn client(info: ConnectionInfo, _tls: Option<&Tls>) -> Result<Client, RedisError> {
    Client::open(info)
}
