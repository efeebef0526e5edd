use std::{sync::Mutex, time::Duration};

use postgres::Client;
use tallymark::{
    Store,
    postgres::{InTransaction, Schema},
};
use tallymark_conformance::{DamageFixture, Fixture, TimedFixture, conformance};
use tallymark_postgres_rig::Server;

use crate::support::Caller;

/// The checks move the clock thousands of times. A sequence needs no new plans, and an open
/// transaction sees it change.
const CLOCK: &str = "CREATE SEQUENCE passed_ms MINVALUE 0;
    CREATE OR REPLACE FUNCTION tallymark.now_ms() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN
      RETURN floor(date_part('epoch', clock_timestamp()) * 1000)::bigint + last_value FROM passed_ms;
    END $$";

/// A server with the tables.
struct Timed {
    client: Mutex<Client>,
    server: Server,
}

impl Default for Timed {
    fn default() -> Self {
        let server = Server::start("");
        let mut client = server.client();
        client.batch_execute(&(Schema::default().sql() + CLOCK)).unwrap();
        Self { client: client.into(), server }
    }
}

impl Timed {
    fn pass(&self, time: Duration) {
        let ms = time.as_millis();
        let add = format!("SELECT setval('passed_ms', last_value + {ms}) FROM passed_ms");
        self.client.lock().unwrap().batch_execute(&add).unwrap();
    }
}

/// Handles have connections of their own, or are clones that share commits.
struct Handles<const CLONES: bool> {
    first: Store,
    timed: Timed,
}

impl<const CLONES: bool> Default for Handles<CLONES> {
    fn default() -> Self {
        let timed = Timed::default();
        Self { first: tallymark::open(&timed.server.url()).unwrap(), timed }
    }
}

impl<const CLONES: bool> Fixture for Handles<CLONES> {
    type Store = Store;
    const HISTORY_LEN: usize = 1200;

    fn open(&self) -> Store {
        if CLONES { self.first.clone() } else { tallymark::open(&self.timed.server.url()).unwrap() }
    }
}

impl<const CLONES: bool> TimedFixture for Handles<CLONES> {
    fn pass_time(&self, _: &mut Store, time: Duration) {
        self.timed.pass(time);
    }
}

impl Handles<false> {
    fn erase(&self, table: &str, column: &str, name: &str) {
        let erased = self.timed.server.run(&format!(
            "ALTER TABLE tallymark.{table} ALTER {column} DROP NOT NULL;
             UPDATE tallymark.{table} SET {column} = NULL WHERE name = '{name}' RETURNING name"
        ));
        assert_eq!(erased, name);
    }
}

impl DamageFixture for Handles<false> {
    fn damage_counter(&self, name: &str) {
        self.erase("counters", "value", name);
    }

    fn damage_stock(&self, name: &str) {
        self.erase("stocks", "available", name);
    }
}

conformance!(Handles<false>: basics, durable, shared, holds, batches, damage, hold_damage, pool, suspension, hold_suspension, sales, journal, devices);

mod clones {
    use super::*;

    conformance!(Handles<true>: shared, batches, devices);
}

mod within {
    use super::*;

    /// A whole check runs in one transaction.
    #[derive(Default)]
    struct Within(Timed);

    impl Fixture for Within {
        type Store = InTransaction<Caller>;
        const HISTORY_LEN: usize = 1200;

        fn open(&self) -> Self::Store {
            Schema::default().within(Caller::begin(&self.0.server))
        }
    }

    impl TimedFixture for Within {
        fn pass_time(&self, _: &mut Self::Store, time: Duration) {
            self.0.pass(time);
        }
    }

    conformance!(Within: basics, holds);
}
