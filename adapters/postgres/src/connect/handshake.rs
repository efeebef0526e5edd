//! Connecting to one host: each of its addresses, with and without TLS.

use std::{
    error::Error as _,
    io,
    time::{Duration, Instant},
};

use socket2::SockAddr;
use tokio_postgres::{Config, config::SslMode, error::SqlState, tls::MakeTlsConnect};

use super::{
    Connection,
    connection::describe,
    host::Host,
    socket::Socket,
    tls::Tls,
    transport::{Stream, Transport},
};

/// PgBouncer gives all of its errors one code.
const POOLER_REJECTIONS: [&str; 5] =
    ["authentication failed", "no such ", "unsupported startup", "SSL required", "login rejected"];

pub(super) struct Handshake<'a> {
    pub host: &'a Host,
    pub config: &'a Config,
    pub tls: &'a Tls,
    /// For all that is done at one address.
    pub timeout: Duration,
    pub wants_primary: bool,
}

/// Why a host cannot be used.
pub(super) struct Rejection {
    pub reason: String,
    /// A setting is wrong, so waiting will not help.
    pub is_permanent: bool,
    /// It might go better with TLS if there was none, or without if there was.
    may_depend_on_tls: bool,
}

impl Handshake<'_> {
    pub fn connect(&self) -> Result<Connection, Rejection> {
        let addresses = self.host.resolve().map_err(Rejection::temporary)?;
        let mut rejection = Rejection::temporary("its name has no address");
        for address in &addresses {
            match self.connect_at(address, self.wants_primary || addresses.len() > 1) {
                Ok(connection) => return Ok(connection),
                Err(permanent) if permanent.is_permanent => return Err(permanent),
                Err(temporary) => rejection = temporary,
            }
        }
        Err(rejection)
    }

    fn connect_at(&self, address: &SockAddr, wants_primary: bool) -> Result<Connection, Rejection> {
        // A timeout too long for the clock is as good as a day.
        let deadline = Instant::now() + self.timeout.min(Duration::from_secs(86_400));
        let (mode, fallback) = self.tls.attempts(self.host);
        let mut connection = match (self.log_in(address, mode, deadline), fallback) {
            (Err(first), Some(mode)) if first.may_depend_on_tls => {
                self.log_in(address, mode, deadline).map_err(|second| first.then(second))?
            }
            (outcome, _) => outcome?,
        };
        if wants_primary {
            let left = deadline.saturating_duration_since(Instant::now());
            let [read_only] = connection.pipeline(left, [("SHOW transaction_read_only", &[])]);
            if read_only.map_err(Rejection::temporary)?.as_deref() != Some("off") {
                return Err(Rejection::temporary("it is a standby, or is read-only"));
            }
        }
        Ok(connection)
    }

    fn log_in(
        &self,
        address: &SockAddr,
        mode: SslMode,
        deadline: Instant,
    ) -> Result<Connection, Rejection> {
        let mut tls = self.tls.connector(mode).map_err(|reason| Rejection {
            reason,
            is_permanent: true,
            may_depend_on_tls: false,
        })?;
        let tls = MakeTlsConnect::<Stream>::make_tls_connect(&mut tls, &self.host.name)
            .map_err(Rejection::temporary)?;
        let socket =
            Socket::connect(address, self.config, deadline).map_err(Rejection::temporary)?;
        let (mut transport, stream) = Transport::new(socket);
        // The driver takes SCRAM's nonce from this generator, whose state a forked child inherits.
        rand::rng().reseed().map_err(Rejection::temporary)?;
        let mut config = self.config.clone();
        let login = config.ssl_mode(mode).connect_raw(stream, tls);
        let (client, driver) = transport.run(deadline, login).map_err(Rejection::temporary)??;
        Ok(Connection::new(client, driver, transport))
    }
}

impl Rejection {
    fn temporary(reason: impl ToString) -> Self {
        Self { reason: reason.to_string(), is_permanent: false, may_depend_on_tls: false }
    }

    fn then(self, mut second: Self) -> Self {
        if self.reason != second.reason {
            second.reason = format!("{}; then {}", self.reason, second.reason);
        }
        second
    }
}

impl From<tokio_postgres::Error> for Rejection {
    fn from(error: tokio_postgres::Error) -> Self {
        let io_error = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
        let (is_permanent, may_depend_on_tls) = match (error.as_db_error(), io_error) {
            (Some(error), _) if *error.code() == SqlState::PROTOCOL_VIOLATION => {
                let says = |text: &str| error.message().contains(text);
                (POOLER_REJECTIONS.into_iter().any(says), says("SSL required"))
            }
            (Some(error), _) => {
                // The login, the database's name, a grant, or something in `options`.
                let is_in = |class| error.code().code().starts_with(class);
                let is_by_hba = *error.code() == SqlState::INVALID_AUTHORIZATION_SPECIFICATION;
                (["28", "3D", "42", "22"].into_iter().any(is_in), is_by_hba)
            }
            (_, Some(error)) => {
                let is_tls = error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>());
                (is_tls || error.kind() == io::ErrorKind::InvalidInput, is_tls)
            }
            // The driver's own refusals, such as a missing password or a server without TLS.
            _ => (error.source().is_some(), false),
        };
        Self { reason: describe(&error), is_permanent, may_depend_on_tls }
    }
}
