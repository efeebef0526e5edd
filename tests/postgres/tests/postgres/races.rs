//! Handles and callers that meet on a row which does not exist yet, or on one counter.

use std::sync::Barrier;

use postgres::error::SqlState;
use tallymark::{CounterStore, HoldStore, Refusal, StoreError, postgres::Schema};
use tallymark_postgres_rig::{Server, racing};

use crate::support::*;

const RACERS: usize = 6;
const ROUNDS: usize = 8;

/// Half of the racers are handles, and half are callers. Gives each round's answers, sorted.
fn race<T: Ord + Send>(
    server: &Server,
    work: impl Fn(&mut tallymark::Store, &str, usize) -> T + Sync,
) -> Vec<Vec<T>> {
    let mut rounds = Vec::new();
    let handles = Vec::from_iter((0..RACERS / 2).map(|_| open(&server.url(), PATIENT)));
    for round in 0..ROUNDS {
        let (name, ready) = (format!("round {round}"), Barrier::new(RACERS));
        let mut answers = racing(RACERS, |at| {
            let caller = Shared::begin(server);
            let mut store = match handles.get(at) {
                Some(handle) => handle.clone(),
                None => Schema::default().store_within(caller.clone()),
            };
            ready.wait();
            let answer = work(&mut store, &name, at);
            caller.0.lock().unwrap().run("COMMIT");
            answer
        });
        answers.sort_unstable();
        rounds.push(answers);
    }
    rounds
}

fn is_deadlock(error: &tallymark::Error) -> bool {
    let state = error.cause_as::<postgres::Error>().and_then(postgres::Error::code);
    state == Some(&SqlState::T_R_DEADLOCK_DETECTED)
}

#[test]
fn racing_creates_of_a_counter_each_get_a_value() {
    let (server, _) = started();
    let rounds = race(&server, |store, name, _| store.next(name).unwrap());
    assert_eq!(rounds, [[1, 2, 3, 4, 5, 6]; ROUNDS]);
}

#[test]
fn of_racing_creates_of_a_stock_one_wins() {
    let (server, _) = started();
    let rounds = race(&server, |store, name, _| match store.init(name, 5, false) {
        Err(StoreError::Refused(Refusal::StockExists)) => false,
        other => other.map(|_| true).unwrap(),
    });
    assert_eq!(rounds, [[false, false, false, false, false, true]; ROUNDS]);
}

#[test]
fn of_racing_creates_of_a_hold_on_stocks_that_differ_one_wins() {
    let server = Server::start("deadlock_timeout = 50ms");
    let mut store = open(&server.url(), "");
    let stocks = ["0", "1", "2", "3", "4", "5"];
    for name in stocks {
        store.init(name, 100, false).unwrap();
    }
    let rounds =
        race(&server, |store, key, at| match store.create_hold(key, &[(stocks[at], 1)], None) {
            Err(StoreError::Refused(Refusal::OtherItems)) => false,
            // Callers that lost have their own stocks, and then need the winner's in any order.
            Err(StoreError::Store(error)) if is_deadlock(&error) => false,
            other => other.unwrap().changed,
        });
    assert_eq!(rounds, [[false, false, false, false, false, true]; ROUNDS]);
    assert_eq!(stocks.map(|name| figures(&mut store, name)[1]).iter().sum::<u64>(), ROUNDS as u64);
}

#[test]
fn racing_repeats_of_a_key_get_one_answer() {
    let (server, _) = started();
    let rounds = race(&server, |store, key, _| store.with_key(key).next("n").unwrap());
    assert_eq!(rounds, Vec::from_iter((1..=ROUNDS as i64).map(|value| [value; RACERS])));
}

#[test]
fn racing_repeats_of_a_key_that_creates_its_counter_get_one_answer() {
    let (server, _) = started();
    let rounds = race(&server, |store, name, _| store.with_key(name).next(name).unwrap());
    assert_eq!(rounds, [[1; RACERS]; ROUNDS]);
}

#[test]
fn racing_repeats_that_take_the_last_unit_all_succeed() {
    let (server, mut store) = started();
    for name in (0..ROUNDS).flat_map(|round| ["", " held"].map(|end| format!("round {round}{end}")))
    {
        store.init(&name, 1, false).unwrap();
    }
    let rounds = race(&server, |store, name, _| store.with_key(name).reserve(name, 1).unwrap());
    assert_eq!(rounds, [[1; RACERS]; ROUNDS]);
    let rounds = race(&server, |store, key, _| {
        store.create_hold(key, &[(&format!("{key} held"), 1)], None).unwrap().changed
    });
    assert_eq!(rounds, [[false, false, false, false, false, true]; ROUNDS]);
}

#[test]
fn a_repeat_that_waited_for_the_stock_finds_the_hold_or_key_that_took_its_last_unit() {
    let (server, mut store) = started();
    let calls: [fn(&mut tallymark::Store, &str) -> bool; 2] = [
        |store, name| store.with_key(name).reserve(name, 1).unwrap() == 1,
        |store, name| store.create_hold(name, &[(name, 1)], None).is_ok(),
    ];
    for (at, call) in calls.into_iter().enumerate() {
        for is_handle in [true, false] {
            let name = format!("{at} {is_handle}");
            store.init(&name, 1, false).unwrap();
            let first = Shared::begin(&server);
            assert!(call(&mut Schema::default().store_within(first.clone()), &name));
            let second = match is_handle {
                true => store.clone(),
                false => Schema::default().store_within(Shared::begin(&server)),
            };
            let repeat = spawn(&second, move |store| call(store, &name));
            assert_waits(&server, &repeat);
            first.0.lock().unwrap().commit();
            assert!(repeat.join().unwrap(), "call {at}, by a handle: {is_handle}");
        }
    }
}

#[test]
fn of_racing_uses_of_a_key_on_names_that_differ_one_wins() {
    let (server, _) = started();
    let rounds = race(&server, |store, key, at| match store.with_key(key).next(&at.to_string()) {
        Err(StoreError::Refused(Refusal::KeyReused)) => false,
        other => other.map(|_| true).unwrap(),
    });
    assert_eq!(rounds, [[false, false, false, false, false, true]; ROUNDS]);
}

#[test]
fn whoever_waits_behind_a_create_gets_the_first_value_if_it_is_rolled_back() {
    let (server, _) = started();
    let ways = WAYS.into_iter().flat_map(|first| WAYS.map(|second| (first, second)));
    for ((first_way, second_way), end, value) in
        ways.flat_map(|ways| [(ways, "ROLLBACK", 1), (ways, "COMMIT", 2)])
    {
        let name = format!("{first_way:?} {second_way:?} {end}");
        let [mut first, mut second] = [(); 2].map(|()| Caller::begin(&server));
        assert_eq!(first.next(first_way, &name).unwrap(), 1);
        let waiter = std::thread::spawn(move || second.next(second_way, &name).unwrap());
        assert_waits(&server, &waiter);
        first.run(end);
        assert_eq!(waiter.join().unwrap(), value);
    }
}

#[test]
fn sixty_four_callers_of_whom_a_third_roll_back_get_exactly_1_to_n() {
    const EACH: usize = 6;
    let (server, mut store) = started();
    server.run("CREATE TABLE invoices (number bigint PRIMARY KEY)");
    let (schema, mut cursor) = (Schema::default(), journal_end(&store));
    let record = |number: i64| format!("INSERT INTO invoices VALUES ({number})");
    let by_library = |commits: &dyn Fn(usize) -> bool| {
        let mut client = server.client();
        for round in 0..EACH {
            let mut transaction = client.transaction().unwrap();
            let number = schema.within(&mut transaction).next("invoice").unwrap();
            transaction.batch_execute(&record(number)).unwrap();
            if commits(round) { transaction.commit() } else { transaction.rollback() }.unwrap();
        }
    };
    let by_task = async |commits: &dyn Fn(usize) -> bool| {
        use tallymark::asynch::CounterStore;
        let (mut client, connection) =
            tokio_postgres::connect(&server.url(), postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        for round in 0..EACH {
            let mut transaction = client.transaction().await.unwrap();
            let number = schema.within_async(&mut transaction).next("invoice").await.unwrap();
            transaction.batch_execute(&record(number)).await.unwrap();
            if commits(round) {
                transaction.commit().await.unwrap();
            }
        }
    };
    let by_function = |commits: &dyn Fn(usize) -> bool| {
        let mut caller = Caller::in_autocommit(&server);
        for round in 0..EACH {
            caller.run("BEGIN; INSERT INTO invoices SELECT tallymark.next('invoice')");
            caller.run(if commits(round) { "COMMIT" } else { "ROLLBACK" });
        }
    };
    let by_handle = || {
        let mut store = store.clone();
        for _ in 0..EACH {
            server.run(&record(store.next("invoice").unwrap()));
        }
    };
    racing(64 + 4, |at| {
        let commits = &|round| (at / 3 + round) % 3 != 0;
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
        match at % 3 {
            _ if at >= 64 => by_handle(),
            0 => by_library(commits),
            1 => runtime().unwrap().block_on(by_task(commits)),
            _ => by_function(commits),
        }
    });

    let n = (64 * EACH * 2 / 3 + 4 * EACH) as i64;
    let summary = "SELECT concat_ws(' ', min(number), max(number), count(*)) FROM invoices";
    assert_eq!(server.run(summary), format!("1 {n} {n}"));
    assert_eq!(store.counter("invoice").unwrap(), Some(n));
    let entries = read_on(&store, &mut cursor);
    assert!(entries.iter().map(|entry| entry.counter().unwrap().1.unwrap()).eq(1..=n));
}
