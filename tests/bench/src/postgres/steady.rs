//! The size of the tables under a steady load, with autovacuum's defaults and no server.

use std::{
    path::Path,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use tallymark::{Day, HoldOp, HoldStore, JournalKeep, Request, Store, Transaction};

use super::{CALLERS, database, stocked};
use crate::report::{
    Target::{AtLeast, AtMost, ReportOnly},
    row,
};

const ORDERS_A_SECOND: u32 = 500;
/// Autovacuum comes by once a minute.
const SECONDS: u32 = 360;
const SECONDS_APART: u32 = 20;
const RETENTION: Duration = Duration::from_secs(10);
const TTL: Option<Duration> = Some(Duration::from_secs(10));
const JOURNAL: JournalKeep = JournalKeep::Count(10_000);

/// Megabytes with the indexes: of all tables, and in words of those that have one or more.
const SIZES: &str = "
    SELECT sum(size), coalesce(string_agg(format('%s %s', relname, round(size)), ', ' ORDER BY relname)
                               FILTER (WHERE size >= 1), 'all small')
    FROM (SELECT relname, pg_total_relation_size(relid) / 1e6::float8 AS size
          FROM pg_stat_user_tables) AS tables";

pub fn run(_: &Path) {
    let database = database();
    let (store, mut client) = (stocked(&database.url()), database.client());
    store.set_retention(Some(RETENTION)).unwrap();
    store.keep_journal(JOURNAL).unwrap();

    let (orders, started, mut sizes) = (AtomicU32::new(0), Instant::now(), Vec::new());
    let wait_until = |due: Duration| thread::sleep(due.saturating_sub(started.elapsed()));
    let buy = |mut store: Store| {
        while started.elapsed().as_secs() < SECONDS.into() {
            let order = orders.fetch_add(1, Relaxed);
            wait_until(Duration::from_secs(order.into()) / ORDERS_A_SECOND);
            place(&mut store, order);
        }
    };
    thread::scope(|scope| {
        for store in vec![store; CALLERS] {
            scope.spawn(|| buy(store));
        }
        for second in (0..=SECONDS).step_by(SECONDS_APART as usize) {
            wait_until(Duration::from_secs(second.into()));
            let sample = client.query_one(SIZES, &[]).unwrap();
            let (size, tables): (f64, &str) = (sample.get(0), sample.get(1));
            if let Some(&before) = sizes.last() {
                let work = format!("the tables after {second} s ({tables})");
                row(&work, "MB", size, ("before", before), ReportOnly);
            }
            sizes.push(size);
        }
    });

    let rate = f64::from(orders.into_inner()) / started.elapsed().as_secs_f64();
    row("the steady load", "orders/s", rate, ("asked for", ORDERS_A_SECOND.into()), AtLeast(0.95));
    let peak = |sizes: &[f64]| sizes.iter().copied().fold(0.0, f64::max);
    let (earlier, last) = sizes.split_at(sizes.len() - sizes.len() / 3);
    let work = "PostgreSQL's tables under that load, the peak of its last third";
    row(work, "MB", peak(last), ("the peak before", peak(earlier)), AtMost(1.1));
}

/// One order in ten is left to expire. The others are sold with a number and a request key.
fn place(store: &mut Store, order: u32) {
    let hold = format!("order-{order:010}");
    assert!(store.create_hold(&hold, &[("bench", 1)], TTL).unwrap().changed);
    if !order.is_multiple_of(10) {
        let sale =
            [Request::hold(&hold, HoldOp::Complete), Request::number("INV-{N:6}", Day::Today)];
        store.transaction(Transaction::new(&sale).with_key(&format!("{hold}/pay"))).unwrap();
    }
}
