//! Fields put into a store and a pool in a real Redis, for the Lua to read: `store` or `pool`, the
//! field and its value, separated by `=`. In a value, `|` is a line feed. A counter steps by exactly
//! one, or fails.

use std::cell::RefCell;

use redis::{Connection, cmd};
use tallymark::{
    CounterStore, HoldStore, Layout, SystemClock, WindowRequest, WorkerIdSource,
    redis::{Pool, PoolSettings},
};
use tallymark_redis_rig::Server;

use crate::support::store::{STOCK, exercise};

thread_local! {
    static REDIS: RefCell<(Connection, Server)> = {
        let server = Server::ending_with_this_thread();
        (server.connection().unwrap(), server).into()
    };
}

pub fn check(input: &[u8]) {
    REDIS.with_borrow_mut(|(redis, server)| {
        cmd("FLUSHALL").exec(redis).unwrap();
        let (mut store, pool) =
            (tallymark::open(&server.url()).unwrap(), Pool::at(&server.url()).unwrap());
        store.next("invoice").and(store.init(STOCK, 10, false)).unwrap();
        store.create_hold("open", &[(STOCK, 2)], None).unwrap();
        pool.init(&PoolSettings::default()).unwrap();

        let mut invoice = Some(1);
        for line in String::from_utf8_lossy(input).lines().take(16) {
            let [key, field, value] = line.splitn(3, '=').collect::<Vec<_>>()[..] else { continue };
            let put = [&format!("tallymark:{{default}}:{key}"), field, &value.replace('|', "\n")];
            cmd("HSET").arg(&put).exec(redis).unwrap();
            if (key, field) == ("store", "cinvoice") {
                invoice = if value.is_empty() { Some(0) } else { value.parse::<i128>().ok() };
            }
        }
        if let Ok(value) = store.next("invoice") {
            assert_eq!(Some(i128::from(value) - 1), invoice);
        }
        exercise(&store);

        let layout = pool.info().map_or(Layout::IDWORKER, |info| info.layout);
        let (mut lease, request) =
            (pool.lease(), WindowRequest::new(layout, SystemClock::read(), 10));
        if let (Ok(one), Ok(other)) = (lease.acquire(&request), lease.acquire(&request)) {
            assert_ne!(one.worker, other.worker);
            let _ = lease.release(&one, one.window.from);
        }
    });
}
