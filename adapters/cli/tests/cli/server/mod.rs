//! `tallymark serve` as a real process, and the clients of it.

mod api;
mod backlog;
mod client;
mod config;
mod devices;
mod faults;
pub mod http;
mod idworker;
mod inputs;
mod java;
mod journal;
mod limits;
mod metrics;
mod new_pools;
mod older;
mod original;
mod page;
mod pool;
mod pool_clock;
mod replicas;
pub mod rig;
mod roles;
mod safety;
mod sales;
mod suspension;
mod teams;
mod tls;

/// Runs a test on SQLite, PostgreSQL and Redis, given the options that name the store.
#[macro_export]
macro_rules! on_each_store {
    ($($test:ident),* $(,)?) => {
        mod on_sqlite {$(
            #[test]
            fn $test() {
                super::$test("--store sqlite:store.db");
            }
        )*}

        mod on_postgres {$(
            #[test]
            fn $test() {
                let database = tallymark_postgres_rig::Server::start("");
                super::$test(&format!("--store {}", database.url()));
            }
        )*}

        mod on_redis {$(
            #[test]
            fn $test() {
                let redis = tallymark_redis_rig::Server::start("");
                super::$test(&format!("--store {}", redis.url()));
            }
        )*}
    };
}
