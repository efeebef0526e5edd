//! Opens a connection to the node that an address leads to.

use std::time::Duration;

use redis::{ErrorKind, RedisResult, cmd};

use crate::{
    address::{Address, Host, Topology},
    connection::Connection,
};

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
    Connection::open(host, &address.login, address.db, address.tls.as_ref(), timeout)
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
        let mut sentinel = Connection::open(host, login, 0, address.tls.as_ref(), timeout)?;
        let found: Option<_> =
            sentinel.query(cmd("SENTINEL").arg("get-master-addr-by-name").arg(master))?;
        let unknown =
            || (ErrorKind::InvalidClientConfig, "the sentinels know no such master").into();
        found.map(|(name, port)| Host { name, port: Some(port) }).ok_or_else(unknown)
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
