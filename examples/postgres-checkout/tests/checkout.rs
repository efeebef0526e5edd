//! Both checkouts, on a real database.

use std::thread;

use postgres_checkout::{Order, TABLES, with_postgres, with_sqlx};
use sqlx::{Connection, PgConnection};
use tallymark::{CounterStore, HoldStore, postgres::Schema};
use tallymark_postgres_rig::Server;

/// Buys one order on a connection of its own, and gives the invoice or the error as text.
type Checkout = fn(&Server, Order<'_>) -> Result<String, String>;

#[test]
fn on_the_postgres_crate() {
    check(|database, order| {
        let sold = with_postgres::checkout(&mut database.client(), &Schema::default(), order);
        sold.map_err(|error| format!("{error:?}"))
    });
}

#[test]
fn on_sqlx() {
    fn sendable<F: Future + Send>(future: F) -> F {
        future
    }
    check(|database, order| {
        let (url, schema) = (database.url(), Schema::default());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let mut connection = runtime.block_on(PgConnection::connect(&url)).unwrap();
        let sold = runtime.block_on(sendable(with_sqlx::checkout(&mut connection, &schema, order)));
        runtime.block_on(connection.close()).unwrap();
        sold.map_err(|error| format!("{error:?}"))
    });
}

fn check(checkout: Checkout) {
    let database = Server::start("deadlock_timeout = 50ms");
    database.run(&format!("{TABLES}; INSERT INTO customers VALUES ('ada')"));
    let mut store = tallymark::open(&database.url()).unwrap();
    store.init("seats", 10, false).unwrap();
    let buy = |id, customer, seats| {
        checkout(&database, Order { id, customer, items: &[("seats", seats)] })
    };

    assert_eq!(buy("first", "ada", 2).unwrap(), "INV-000001");
    assert!(buy("greedy", "ada", 9).unwrap_err().contains("TooFewAvailable"));
    // Its row is refused after it has taken its seats and its number.
    assert!(buy("stranger", "nobody", 3).unwrap_err().contains("orders_customer_fkey"));
    assert_eq!(store.hold("stranger").unwrap(), None);
    assert_eq!(buy("second", "ada", 1).unwrap(), "INV-000002");
    assert_eq!(in_a_deadlock(&database, || buy("third", "ada", 1)).unwrap(), "INV-000003");

    let seats = store.stock("seats").unwrap().unwrap();
    assert_eq!([seats.available(), seats.reserved(), seats.completed()], [6, 0, 4]);
    assert_eq!(
        database.run("SELECT string_agg(id, ' ' ORDER BY invoice) FROM orders"),
        "first second third"
    );
}

/// A rival locks the customer, and then waits for the seats, which `buy` has locked.
fn in_a_deadlock<T: Send>(database: &Server, buy: impl FnOnce() -> T + Send) -> T {
    let wait_for_waiters = |count: u32| {
        let waiters = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
        database.wait_for(&format!("({waiters}) = {count}"));
    };
    let bought = thread::scope(|scope| {
        // It holds up the sale until the rival is waiting.
        let mut gate = database.client();
        gate.batch_execute("BEGIN; SELECT tallymark.next('INV-{N}')").unwrap();
        let buyer = scope.spawn(buy);
        wait_for_waiters(1);
        let rival = "SET deadlock_timeout = '1min'; BEGIN; SELECT 1 FROM customers FOR UPDATE";
        scope.spawn(move || {
            database.run(&format!("{rival}; SELECT 1 FROM tallymark.stocks FOR UPDATE; ROLLBACK"))
        });
        wait_for_waiters(2);
        gate.batch_execute("ROLLBACK").unwrap();
        buyer.join().unwrap()
    });
    assert!(database.log().contains("deadlock detected"));
    bought
}
