//! Real PostgreSQL servers on loopback, PgBouncer, and a proxy that loses commits.
//!
//! `TALLYMARK_TEST_POSTGRES` names the folder of the programs. Without it they are the newest in
//! `/usr/lib/postgresql`, or else those on the `PATH`.

#![expect(missing_docs, reason = "names say it")]

mod pooler;
mod programs;
mod proxy;
mod replication;
mod sandbox;
mod server;
mod template;

pub use pooler::Pooler;
pub use proxy::{Mischief, Proxy};
pub use server::Server;
pub use tallymark_redis_rig::{
    assert_distinct, assert_many_distinct, free_port, racing, wait_until,
};

/// The superuser's URL for whatever listens on these ports. It has no query.
pub fn url_of(ports: &[u16]) -> String {
    let hosts = Vec::from_iter(ports.iter().map(|port| format!("127.0.0.1:{port}")));
    format!("postgres://postgres@{}/postgres", hosts.join(","))
}
