//! What a shop would write by hand, as prepared statements.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use postgres::{Client, NoTls, Statement};
use tallymark_postgres_rig::Server;

use super::CALLERS;
use crate::{callers::on_threads, report::median};

const TABLES: &str = "
    CREATE TABLE counters (name text PRIMARY KEY, value bigint NOT NULL);
    CREATE TABLE stocks (name text PRIMARY KEY, available bigint NOT NULL, held bigint NOT NULL,
                         sold bigint NOT NULL);
    CREATE TABLE holds (key text PRIMARY KEY, stock text NOT NULL, units bigint NOT NULL,
                        is_open boolean NOT NULL, expires timestamptz NOT NULL);
    CREATE INDEX ON holds (expires) WHERE is_open;
    INSERT INTO counters VALUES ('bench', 0);
    INSERT INTO stocks VALUES ('bench', 1e15, 0, 0)";

const STATEMENTS: [&str; 5] = [
    "UPDATE counters SET value = value + 1 WHERE name = $1 RETURNING value",
    "INSERT INTO holds VALUES ($1, $2, $3, true, now() + '10 minutes')",
    "UPDATE stocks SET available = available - $2, held = held + $2
     WHERE name = $1 AND available >= $2",
    "UPDATE holds SET is_open = false WHERE key = $1 AND is_open AND expires > now()
     RETURNING stock, units",
    "UPDATE stocks SET held = held - $2, sold = sold + $2 WHERE name = $1",
];

static ORDERS: AtomicI64 = AtomicI64::new(0);

/// One connection, over TCP as the store's are.
pub struct Plain {
    client: Client,
    statements: [Statement; 5],
}

impl Plain {
    /// Creates the tables, and connects that many callers.
    pub fn callers(database: &Server, count: usize) -> Vec<Self> {
        database.run(TABLES);
        let connect = |_| {
            let mut client = Client::connect(&database.url(), NoTls).unwrap();
            Self { statements: STATEMENTS.map(|sql| client.prepare(sql).unwrap()), client }
        };
        (0..count).map(connect).collect()
    }

    pub fn next(&mut self) -> i64 {
        let [next, ..] = &self.statements;
        self.client.query_one(next, &[&"bench"]).unwrap().get(0)
    }

    pub fn next_in_a_transaction(&mut self) -> i64 {
        let ([next, ..], mut transaction) = (&self.statements, self.client.transaction().unwrap());
        let value = transaction.query_one(next, &[&"bench"]).unwrap().get(0);
        transaction.commit().unwrap();
        value
    }

    /// Gives the order's number. Each transaction locks the contended row last.
    pub fn hold_then_complete(&mut self) -> i64 {
        let [_, insert, take, close, sell] = &self.statements;
        let order = ORDERS.fetch_add(1, Relaxed);
        let key = format!("{order:020}");

        let mut transaction = self.client.transaction().unwrap();
        transaction.execute(insert, &[&key, &"bench", &1_i64]).unwrap();
        assert_eq!(transaction.execute(take, &[&"bench", &1_i64]).unwrap(), 1);
        transaction.commit().unwrap();

        let mut transaction = self.client.transaction().unwrap();
        let hold = transaction.query_one(close, &[&key]).unwrap();
        let (stock, units): (&str, i64) = (hold.get(0), hold.get(1));
        assert_eq!(transaction.execute(sell, &[&stock, &units]).unwrap(), 1);
        transaction.commit().unwrap();
        order
    }
}

/// The number of callers that does `work` fastest in a short trial, and its name for the table.
pub fn best_count(callers: &mut [Plain], work: fn(&mut Plain) -> i64) -> (usize, String) {
    let counts = [1, 2, 4, 8, 16, CALLERS];
    let trials = [(); 3].map(|()| counts.map(|count| on_threads(&mut callers[..count], work)));
    let rate = |at: usize| median(trials.iter().map(|trial| trial[at]).collect());
    let best = (0..counts.len()).max_by(|&a, &b| rate(a).total_cmp(&rate(b))).unwrap();
    (counts[best], format!("plain SQL at its best, {} at a time", counts[best]))
}
