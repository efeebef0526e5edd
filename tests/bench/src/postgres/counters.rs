//! One counter, on the store's connections and inside the caller's transaction.

use std::path::Path;

use postgres::{Client, NoTls};
use tallymark::{CounterStore, Store, postgres::Schema};

use super::{
    CALLERS, database,
    plain::{Plain, best_count},
    stocked,
};
use crate::{
    callers::{in_turns, on_threads},
    report::{Target::AtLeast, row},
};

pub fn one_caller(_: &Path) {
    let database = database();
    let (mut store, mut plain) = ([stocked(&database.url())], Plain::callers(&database, 1));
    let [ours, peer] = in_turns([&mut || on_threads(&mut store, next), &mut || {
        on_threads(&mut plain, Plain::next)
    }]);
    row("PostgreSQL counter, 1 caller", "k/s", ours, ("plain SQL", peer), AtLeast(0.6));
}

pub fn many_callers(_: &Path) {
    let database = database();
    let mut stores = vec![stocked(&database.url()); CALLERS];
    let mut plain = Plain::callers(&database, CALLERS);
    let (count, best) = best_count(&mut plain, Plain::next);
    let [ours, peer] = in_turns([&mut || on_threads(&mut stores, next), &mut || {
        on_threads(&mut plain[..count], Plain::next)
    }]);
    row("PostgreSQL counter, 64 threads", "k/s", ours, (&best, peer), AtLeast(10.0));
}

pub fn in_a_transaction(_: &Path) {
    let database = database();
    drop(stocked(&database.url()));
    let (schema, mut plain) = (Schema::default(), Plain::callers(&database, 1));
    let [mut in_rust, mut in_sql] =
        [(); 2].map(|()| [Client::connect(&database.url(), NoTls).unwrap()]);
    let select = in_sql[0].prepare("SELECT tallymark.next($1)").unwrap();
    let by_library = |client: &mut Client| {
        let mut transaction = client.transaction().unwrap();
        let value = schema.within(&mut transaction).next("bench").unwrap();
        transaction.commit().unwrap();
        value
    };
    let by_function = |client: &mut Client| {
        let mut transaction = client.transaction().unwrap();
        let value = transaction.query_one(&select, &[&"bench"]).unwrap().get(0);
        transaction.commit().unwrap();
        value
    };
    let [library, function, peer] = in_turns([
        &mut || on_threads(&mut in_rust, by_library),
        &mut || on_threads(&mut in_sql, by_function),
        &mut || on_threads(&mut plain, Plain::next_in_a_transaction),
    ]);
    for (work, ours) in [
        ("a number inside the caller's transaction", library),
        ("the same by `SELECT tallymark.next`", function),
    ] {
        row(work, "k/s", ours, ("`BEGIN`, `UPDATE`, `COMMIT`", peer), AtLeast(0.5));
    }
}

fn next(store: &mut Store) -> i64 {
    store.next("bench").unwrap()
}
