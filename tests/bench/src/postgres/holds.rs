//! Holds on one stock. Creating one and completing it count as two calls.

use std::{
    cell::RefCell,
    convert::identity,
    path::Path,
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::Duration,
};

use tallymark::{CounterStore, HoldStore, Store};

use super::{
    CALLERS, database,
    plain::{Plain, best_count},
    stocked,
};
use crate::{
    callers::{in_turns, on_threads},
    report::{
        Target::{AtLeast, ReportOnly},
        row,
    },
    sqlite::{Checkout, scramble},
};

const PEER: &str = "plain SQL, 64 callers";
const TTL: Option<Duration> = Some(Duration::from_secs(600));

pub fn many_callers(_: &Path) {
    let database = database();
    let (mut stores, orders) = (vec![stocked(&database.url()); CALLERS], AtomicI64::new(0));
    let hold_then_complete = |store: &mut Store| {
        let order = orders.fetch_add(1, Relaxed);
        let key = format!("{order:020}");
        assert!(store.create_hold(&key, &[("bench", 1)], TTL).unwrap().changed);
        assert!(store.complete_hold(&key).unwrap().changed);
        order
    };
    let mut plain = Plain::callers(&database, CALLERS);
    let (count, best) = best_count(&mut plain, Plain::hold_then_complete);
    let plain = RefCell::new(plain);
    let [ours, peer, best_peer] = in_turns([
        &mut || 2.0 * on_threads(&mut stores, hold_then_complete),
        &mut || plain_rate(&mut plain.borrow_mut()),
        &mut || plain_rate(&mut plain.borrow_mut()[..count]),
    ]);
    assert_eq!(stores[0].stock("bench").unwrap().unwrap().completed(), orders.into_inner() as u64);
    row("PostgreSQL hold then complete, 64 threads", "k/s", ours, (PEER, peer), AtLeast(8.0));
    row("the same 64 threads", "k/s", ours, (&best, best_peer), ReportOnly);
}

pub fn in_batches(_: &Path) {
    let database = database();
    let checkout = |schema, key_of| {
        Checkout::new(stocked(&format!("{}?schema={schema}", database.url())), key_of)
    };
    let [mut ordered, mut random] = [checkout("ordered", identity), checkout("random", scramble)];
    let mut plain = Plain::callers(&database, CALLERS);
    let [ordered, random, peer] =
        in_turns([&mut || ordered.round(), &mut || random.round(), &mut || plain_rate(&mut plain)]);
    let work = "PostgreSQL hold then complete, in batches";
    row(&format!("{work}, time-ordered keys"), "k/s", ordered, (PEER, peer), AtLeast(25.0));
    row(&format!("{work}, random keys"), "k/s", random, (PEER, peer), ReportOnly);
}

fn plain_rate(callers: &mut [Plain]) -> f64 {
    2.0 * on_threads(callers, Plain::hold_then_complete)
}
