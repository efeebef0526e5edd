//! One connection to one host. The client crate packs the commands and parses the replies.
//!
//! Its own connection fails when a signal arrives, raises SIGPIPE over TLS, and takes any error in
//! place of `AUTH`'s reply for a wrong password.

use std::{
    io::{Read, Write},
    time::{Duration, Instant},
};

use redis::{Cmd, ErrorKind, FromRedisValue, Parser, RedisError, RedisResult, cmd};

use crate::{
    address::{Host, Login, Tls},
    socket::Socket,
};

/// Part of what Redis tells a client over its limit, just before it closes the connection.
pub(crate) const FULL: &str = "max number of clients";

/// Drop it after an error that is not a reply, since the reply may still come.
pub(crate) struct Connection {
    stream: Box<dyn Stream>,
    parser: Parser,
}

trait Stream: Read + Write + Send + Sync {}

impl<T: Read + Write + Send + Sync> Stream for T {}

impl Connection {
    pub fn open(
        host: &Host,
        login: &Login,
        db: u16,
        tls: Option<&Tls>,
        timeout: Duration,
    ) -> RedisResult<Self> {
        if host.name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_unspecified()) {
            let why = "cannot connect to a wildcard address; name the host";
            return Err((ErrorKind::InvalidClientConfig, why).into());
        }
        let stream: Box<dyn Stream> = match tls {
            #[cfg(feature = "tls")]
            Some(tls) => Box::new(crate::tls::connect(host, tls, timeout)?),
            #[cfg(not(feature = "tls"))]
            Some(_) => return Err((ErrorKind::InvalidClientConfig, "this build has no TLS").into()),
            None => Box::new(Socket::connect(host, timeout)?),
        };
        let mut connection = Self { stream, parser: Parser::new() };
        connection.log_in(login)?;
        if db != 0 {
            connection.query::<()>(cmd("SELECT").arg(db))?;
        }
        // A failed handshake then cannot be taken for a change whose reply was lost.
        let is_denied =
            |error: &RedisError| error.code() == Some("NOPERM") || says(error, "unknown command");
        match connection.query::<()>(&cmd("PING")) {
            Err(error) if !is_denied(&error) => Err(error),
            _ => Ok(connection),
        }
    }

    pub fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        self.stream.write_all(&command.get_packed_command())?;
        self.stream.flush()?;
        let reply = self.parser.parse_value(&mut self.stream)?;
        Ok(T::from_redis_value(reply.extract_error()?)?)
    }

    /// Sends a command whose reply is an array too large to keep, and returns its length. Each
    /// element must then be taken with [`next_element`](Self::next_element).
    ///
    /// Redis builds all of it before it sends any, so this waits for `patience`.
    pub fn query_array(&mut self, command: &Cmd, patience: Duration) -> RedisResult<u64> {
        self.stream.write_all(&command.get_packed_command())?;
        self.stream.flush()?;
        let (started, mut mark) = (Instant::now(), [0]);
        while let Err(error) = self.stream.read_exact(&mut mark) {
            let error = RedisError::from(error);
            if !error.is_timeout() || started.elapsed() > patience {
                return Err(error);
            }
        }
        // The rest of an array's first line reads as an integer. Anything else is an error reply.
        let mark = if mark == *b"*" { *b":" } else { mark };
        let reply = self.parser.parse_value(mark.as_slice().chain(&mut self.stream))?;
        Ok(u64::from_redis_value(reply.extract_error()?)?)
    }

    pub fn next_element(&mut self) -> RedisResult<Vec<u8>> {
        Ok(Vec::from_redis_value(self.parser.parse_value(&mut self.stream)?)?)
    }

    fn log_in(&mut self, login: &Login) -> RedisResult<()> {
        let Some(password) = &login.password else { return Ok(()) };
        let reply = match self.query(cmd("AUTH").arg(&login.user).arg(password)) {
            // Some proxies know no users.
            Err(error) if login.user.is_some() && says(&error, "wrong number of arguments") => {
                self.query(cmd("AUTH").arg(password))
            }
            reply => reply,
        };
        reply.map_err(|error| match error.code() {
            Some("ERR") if !says(&error, FULL) => {
                (ErrorKind::AuthenticationFailed, "AUTH was refused").into()
            }
            _ => error,
        })
    }
}

fn says(error: &RedisError, words: &str) -> bool {
    error.detail().is_some_and(|detail| detail.contains(words))
}
