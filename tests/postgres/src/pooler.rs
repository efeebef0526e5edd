use std::net::{TcpStream, UdpSocket};

use crate::{
    Server, free_port, programs,
    sandbox::{Sandbox, unprivileged},
    url_of,
};

/// PgBouncer in transaction mode. It hands out its connections in turn, so that whoever relies on
/// a session's state is found out.
pub struct Pooler {
    pub port: u16,
    sandbox: Sandbox,
    _claim: UdpSocket,
}

impl Pooler {
    /// `settings` are lines of its section `[pgbouncer]`.
    pub fn before(server: &Server, settings: &str) -> Self {
        let ((port, _claim), mut sandbox) = (free_port(), Sandbox::new());
        let configuration = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = trust\nauth_file = users\n\
             pool_mode = transaction\nserver_round_robin = 1\n{settings}\n",
            server.port
        );
        sandbox.write("pgbouncer.ini", configuration.as_bytes());
        sandbox.write("users", b"\"postgres\" \"\"\n");
        let mut pgbouncer = unprivileged(programs::pgbouncer().expect("PgBouncer is installed"));
        let is_ready = || TcpStream::connect(("127.0.0.1", port)).is_ok();
        sandbox.start(pgbouncer.arg("pgbouncer.ini"), is_ready);
        Self { port, sandbox, _claim }
    }

    pub fn url(&self) -> String {
        url_of(&[self.port])
    }

    pub fn log(&self) -> String {
        self.sandbox.log()
    }
}
